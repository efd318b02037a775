"""The order and the numbers of frames, from the names of their files."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from natsort import natsort_keygen, ns

from cocolot.errors import CocolotError
from cocolot.media.read.images import IMAGE_SUFFIXES

# A larger gap between file numbers is taken for a jump in time, not for missing files.
MAX_MISSING_COUNT = 100_000
# Names that spell out a date or a time, whose later fields restart as earlier ones advance.
DATE_OR_TIME = re.compile(r"(?<!\d)(\d\d[-_.:h]\d\d[-_.:m]\d\d(?!\d)|(19|20)\d\d([-_.]?[01]\d)[-_.]?[0-3]\d|\d{10})")
YEAR_LAST_DATE = re.compile(r"(?<![\d])(?<!\d[-_.])(\d\d?)[-_.](\d\d?)[-_.]((?:19|20)\d\d)(?!\d)")
CLOCK_TIME = re.compile(r"(\d{8})?([01]\d|2[0-3])([0-5]\d)([0-5]\d)")
MINUS_SIGN = re.compile(r"(?<![^_= (])-(?=\d)")
type Numbers = tuple[float, ...]


def list_image_files(directory: str | os.PathLike[str]) -> list[Path]:
    """Return the images in `directory`, unordered, less hidden files and, among numbered images, unnumbered ones."""
    with os.scandir(directory) as entries:
        paths = [
            Path(directory, entry.name)
            for entry in entries
            if entry.name.lower().endswith(IMAGE_SUFFIXES) and not entry.name.startswith(".") and not entry.is_dir()
        ]
    numbered_paths = [path for path in paths if re.search(r"\d", path.stem)]
    return numbered_paths if 2 * len(numbered_paths) > len(paths) else paths


def sort_frame_files(paths: Sequence[Path]) -> list[Path]:
    """Return `paths` in natural order. Raises if their names are not those of one series."""
    paths = sorted(paths, key=lambda path: path.name)
    keys = _parse_stems(paths)
    order = sorted(range(len(paths)), key=keys.__getitem__)
    paths, keys = [paths[index] for index in order], [keys[index] for index in order]
    for index, (first_key, second_key) in enumerate(pairwise(keys)):
        if first_key == second_key:
            raise _create_series_error(paths[index], paths[index + 1], "have the same number")
    if all(len(key) > 1 for key in keys):
        _check_single_series(paths, keys)
    return [*paths]


def number_frame_files(paths: Sequence[Path]) -> tuple[list[int], bool]:
    """Return the frame index of each of the sorted `paths`, and whether their numbers are evenly spaced.

    Where the names count in equal steps, a missing file leaves a gap in the indices. Other numbers, such as irregular
    timestamps, only give the order.
    """
    positions = list(range(len(paths)))
    keys = _parse_stems(paths)
    columns = [column for column in zip(*(key[1::2] for key in keys), strict=False) if len(set(column)) > 1]
    if not columns or len(set(columns[0])) < len(paths):
        return positions, True
    values = _convert_clock_times(paths, columns[0]) or columns[0]
    intervals = [second - first for first, second in pairwise(values)]
    ratios = [interval / min(intervals) for interval in intervals]
    if max(ratios) < 1.5:
        return positions, True
    indices = [round((value - values[0]) / min(intervals)) for value in values]
    is_counter = all(abs(ratio - round(ratio)) < 1e-6 for ratio in ratios)
    return (indices if is_counter and indices[-1] - len(paths) < MAX_MISSING_COUNT else positions), False


def _parse_stems(paths: Sequence[Path]) -> list[tuple]:
    """Return each stem as alternating text and numbers, which are decimal or signed only if the names need it."""
    stems = [path.stem.casefold() for path in paths]
    fractions = [fraction for stem in stems for fraction in re.findall(r"\d[.,](\d+)", stem)]
    # In "1.9, 1.10" the point separates two integers: a fraction of varying length has no trailing zero.
    has_trailing_zero = any(fraction.endswith("0") and fraction != "0" for fraction in fractions)
    is_decimal = bool(fractions) and not (has_trailing_zero and len(set(map(len, fractions))) > 1)
    is_signed = 0 < sum(bool(MINUS_SIGN.search(stem)) for stem in stems) < len(stems)
    algorithm = (ns.FLOAT | ns.NOEXP if is_decimal else ns.INT) | (ns.SIGNED if is_signed else ns.DEFAULT)
    if is_decimal:
        stems = [re.sub(r"(?<!\d)\.", "_", re.sub(r"(?<=\d),(?=\d)", ".", stem)) for stem in stems]
    if is_signed:
        stems = [re.sub(r"(?<=[^_= (])-", "_", stem) for stem in stems]
    return list(map(natsort_keygen(alg=algorithm), stems))


def _check_single_series(paths: list[Path], keys: list[tuple]) -> None:
    patterns = [(len(key), *key[::2]) for key in keys]
    usual_index = patterns.index(Counter(patterns).most_common(1)[0][0]) if paths else 0
    for path, pattern in zip(paths, patterns, strict=True):
        if pattern != patterns[usual_index]:
            raise _create_series_error(paths[usual_index], path, "are named differently")
    dates = {match.groups() for path in paths if (match := YEAR_LAST_DATE.search(path.stem))}
    if sum(len(set(field)) > 1 for field in zip(*dates, strict=True)) > 1:
        raise CocolotError(
            f"The names in {paths[0].parent}, such as {paths[0].name}, hold dates whose day and month cannot be told "
            "apart. Rename the files with the year first, or number them."
        )
    columns = [column for column in zip(*(key[1::2] for key in keys), strict=True) if len(set(column)) > 1]
    has_counter = any(all(first < second for first, second in pairwise(column)) for column in columns)
    if columns and not has_counter and not _differ_only_in_time(paths):
        other_index = next(index for index, value in enumerate(columns[0]) if value != columns[0][0])
        raise _create_series_error(paths[0], paths[other_index], "differ in one of several numbers that repeat")


def _differ_only_in_time(paths: list[Path]) -> bool:
    """Return whether all names hold a date or time, with the same text before it, unlike "cam1_…" and "cam2_…"."""
    matches = [DATE_OR_TIME.search(path.stem) for path in paths]
    return all(matches) and len({match.string[: match.start()] for match in matches if match}) == 1


def _convert_clock_times(paths: Sequence[Path], values: Numbers) -> Numbers | None:
    """Return `values` in seconds if all can be HHMMSS on one day, where 120059 is followed by 120100."""
    matches = [CLOCK_TIME.fullmatch(f"{value:06.0f}") for value in values]
    times = [match for match in matches if match]
    if len(times) < len(values) or not re.search(r"\d{6}", paths[0].stem) or len({time[1] for time in times}) > 1:
        return None
    seconds = tuple(int(time[2]) * 3600 + int(time[3]) * 60 + int(time[4]) for time in times)
    # A counter such as 000010, 000020, 000100 is also a valid time, so times must be evenly spaced.
    return seconds if len({second - first for first, second in pairwise(seconds)}) == 1 else None


def _create_series_error(first_path: Path, second_path: Path, difference: str) -> CocolotError:
    return CocolotError(
        f"{first_path.parent} holds more than one series of images: {first_path.name} and {second_path.name} "
        f"{difference}. Keep one series in the directory, or number the files in one sequence."
    )
