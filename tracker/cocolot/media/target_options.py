"""The form of annotations on the command line: [NAME=]VALUE[@FRAME]."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from cocolot.errors import CocolotError
from cocolot.geometry.box import Box
from cocolot.media.frames import Source
from cocolot.media.read.address import describe_url, is_url_like
from cocolot.media.read.table import parse_number, split_cells
from cocolot.media.targets import Annotation, check_pixel_units
from cocolot.media.times import parse_frame_index


def parse_options(options: Mapping[str, Sequence[str]], start: int, source: Source) -> list[Annotation]:
    """Parse the values of each option, such as "--box". `start` is the default frame."""
    return [parse_option(option, text, start, source) for option, texts in options.items() for text in texts]


def parse_option(option: str, text: str, start: int, source: Source) -> Annotation:
    location = f"{option} {text!r}"
    if option in ("--absent", "--ends"):
        name, _, frame_text = text.rpartition("@")
        frame_index = parse_frame_index(frame_text, location, source)
        return Annotation(name.strip(), frame_index, mark="end" if option == "--ends" else "absent", location=location)
    is_file_option = option in ("--mask-file", "--find")
    name, value, optional_frame_text = _split_file_option(text) if is_file_option else _split_number_option(text)
    frame_index = start if optional_frame_text is None else parse_frame_index(optional_frame_text, location, source)
    if is_file_option:
        if not (path := Path(value).expanduser()).is_file():
            raise CocolotError(f"{location}: there is no file named {value!r}. Write FILE or NAME=FILE@FRAME.")
        if option == "--find":
            return Annotation(name, frame_index, target_path=path, location=location)
        return Annotation(name, frame_index, mask_path=path, location=location)
    cells = split_cells(" ".join(value.split()).rstrip(",;"))
    cell_count, count_word, form = (4, "four", "X,Y,W,H") if option == "--box" else (2, "two", "X,Y")
    if len(cells) != cell_count or not all(cells) or "=" in name:
        raise CocolotError(f"{location} is not {count_word} numbers. Write {form}, or in full NAME={form}@FRAME.")
    numbers = [parse_number(cell, location) for cell in cells]
    if option == "--box":
        check_pixel_units(Box(*numbers), location)
        return Annotation(name, frame_index, Box(*numbers), location=location)
    points = ((numbers[0], numbers[1]),)
    if option == "--point":
        return Annotation(name, frame_index, points=points, location=location)
    return Annotation(name, frame_index, negative_points=points, location=location)


def join_split_boxes(boxes: Sequence[str], extra_arguments: Sequence[str]) -> list[str]:
    """Join boxes that were typed with spaces and no quotes, which the shell has split."""
    remainder, joined_boxes = list(extra_arguments), []
    for text in boxes:
        if len(remainder) >= 3 and len(split_cells(text.rpartition("=")[2].rstrip(",;"))) == 1:
            text, remainder = " ".join([text, *remainder[:3]]), remainder[3:]
        joined_boxes.append(text)
    if remainder:
        argument = describe_url(remainder[0]) if is_url_like(remainder[0]) else repr(remainder[0])
        raise CocolotError(
            f"{argument} is one argument too many. Give one input, such as a directory and not its files, "
            "and put quotes around anything with a space."
        )
    return joined_boxes


def _split_number_option(text: str) -> tuple[str, str, str | None]:
    name, _, remainder = text.rpartition("=")
    value, separator, frame_text = remainder.partition("@")
    return name.strip(), value, frame_text if separator else None


def _split_file_option(text: str) -> tuple[str, str, str | None]:
    """A path may hold = and @, so the first split that names a file is returned."""
    name, _, remainder = text.partition("=") if "=" in text else ("", "", text)
    splits: list[tuple[str, str, str | None]] = []
    for split_name, value in (("", text), (name.strip(), remainder)):
        path_text, separator, frame_text = value.rpartition("@")
        splits += [(split_name, value, None), *([(split_name, path_text, frame_text)] if separator else [])]
    return next((split for split in splits if Path(split[1]).expanduser().is_file()), splits[-1])
