"""Deterministic subsets of a data set: cross-validation folds, two halves, and a quick subset."""

import json
import zlib
from collections import Counter
from collections.abc import Iterable
from fnmatch import fnmatchcase
from itertools import chain, zip_longest
from pathlib import Path

from cocolot.data.sequence import Sequence
from cocolot.errors import CocolotError, abridge
from cocolot.media.write.atomic import write_atomically

FOLD_COUNT = 5
FOLDS_FILE = "folds.json"
# With three starts this is under 10,000 frames: 17 core-minutes at 0.1 core-seconds per frame.
QUICK_FRAME_BUDGET = 3400
QUICK_SEQUENCE_LENGTH = 200


def select_part(sequences: list[Sequence], part: str) -> list[Sequence]:
    """`part` is all, quick, tune or confirm. A sequence's half depends on its name alone."""
    if part == "quick":
        return _select_quick(sequences)
    return [sequence for sequence in sequences if part == "all" or hash_name(sequence) % 2 == (part == "confirm")]


def cluster_by_footage(sequences: list[Sequence], same_footage: Iterable[str] = ()) -> list[list[Sequence]]:
    """Group the sequences that share footage: those of one directory, and those that match one glob pattern."""
    cluster_ids = [str(sequence.directory) for sequence in sequences]
    for pattern in same_footage:
        matched = {
            cluster_id
            for cluster_id, sequence in zip(cluster_ids, sequences, strict=True)
            if fnmatchcase(sequence.labels.name, pattern)
        }
        cluster_ids = [min(matched) if cluster_id in matched else cluster_id for cluster_id in cluster_ids]
    clusters: dict[str, list[Sequence]] = {}
    for cluster_id, sequence in zip(cluster_ids, sequences, strict=True):
        clusters.setdefault(cluster_id, []).append(sequence)
    return list(clusters.values())


def check_patterns(sequences: list[Sequence], same_footage: Iterable[str]) -> None:
    """A misspelt pattern would silently put shared footage on both sides of a split."""
    for pattern in same_footage:
        if not any(fnmatchcase(sequence.labels.name, pattern) for sequence in sequences):
            raise CocolotError(f"--same-footage {pattern!r} matches no sequence. Correct it, and put it in quotes.")


def assign_folds(
    sequences: list[Sequence], same_footage: Iterable[str] = (), fold_count: int = FOLD_COUNT
) -> dict[str, int]:
    """Map each `labels.name` to a fold from 0, whatever the order of `sequences`. Shared footage is in one fold.

    The largest cluster goes first, to the fold with the fewest sequences of its group, then the fewest frames.
    """
    check_patterns(sequences, same_footage := list(same_footage))
    clusters = cluster_by_footage(sorted(sequences, key=lambda sequence: sequence.labels.name), same_footage)
    if len(clusters) < fold_count:
        raise CocolotError(f"{fold_count} folds need as many independent sequences, got {len(clusters)}. Add more.")
    sequence_counts: Counter[tuple[str, int]] = Counter()
    frame_counts = [0] * fold_count
    folds = {}
    for cluster in sorted(clusters, key=lambda cluster: (-len(cluster), -sum(map(len, cluster)))):
        loads = [
            (sum(sequence_counts[s.group, fold] for s in cluster), frame_counts[fold]) for fold in range(fold_count)
        ]
        fold = loads.index(min(loads))
        for sequence in cluster:
            folds[sequence.labels.name] = fold
            sequence_counts[sequence.group, fold] += 1
            frame_counts[fold] += len(sequence)
    return dict(sorted(folds.items()))


def write_folds(directory: Path, folds: dict[str, int]) -> None:
    with write_atomically(directory / FOLDS_FILE) as path:
        path.write_text(json.dumps(folds, indent=1) + "\n", "utf-8")


def get_parameter_path(directory: Path, fold: int) -> Path:
    """The parameters that were fitted without the sequences of `fold`."""
    return directory / f"fold-{fold}.json"


def locate_fold_parameters(directory: Path, names: list[str]) -> dict[str, Path]:
    """Return the absolute path of the out-of-fold parameters for each of the sequences `names`."""
    path = directory / FOLDS_FILE
    try:
        folds = {name: int(fold) for name, fold in json.loads(path.read_text("utf-8-sig")).items()}
    except (OSError, AttributeError, TypeError, ValueError) as error:
        raise CocolotError(f"{path} must be a JSON object that maps sequence names to fold numbers: {error}.") from None
    if unassigned := [name for name in names if name not in folds]:
        raise CocolotError(f"{path} has no fold for {abridge(unassigned)}. Give the data that was used for fitting.")
    paths = {name: get_parameter_path(directory.resolve(), folds[name]) for name in names}
    if missing := [str(path) for path in paths.values() if not path.is_file()]:
        raise CocolotError(f"These parameter files are missing: {abridge(missing)}. Fit the folds again.")
    return paths


def _select_quick(sequences: list[Sequence]) -> list[Sequence]:
    """Take the first frames of sequences in hash order, from each group in turn, until the budget is spent."""
    groups: dict[str, list[Sequence]] = {}
    for sequence in sorted(sequences, key=hash_name):
        groups.setdefault(sequence.group, []).append(sequence)
    selected, frame_count = {}, 0
    for sequence in filter(None, chain.from_iterable(zip_longest(*groups.values()))):
        length = min(len(sequence), QUICK_SEQUENCE_LENGTH)
        if (frame_count := frame_count + length) > QUICK_FRAME_BUDGET:
            break
        selected[sequence] = sequence.select_frames(range(length))
    return [selected[sequence] for sequence in sequences if sequence in selected]


def hash_name(sequence: Sequence) -> int:
    return zlib.crc32(sequence.labels.name.encode())
