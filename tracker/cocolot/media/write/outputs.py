"""The outputs of `cocolot track`: checked before any is created, then written together."""

import os
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO

from cocolot.errors import CocolotError
from cocolot.media.frame_result import FrameResult
from cocolot.media.read.address import ANY_SCHEME
from cocolot.media.read.images import IMAGE_SUFFIXES
from cocolot.media.write import rows
from cocolot.media.write.encoder import VIDEO_FORMATS, VideoSettings
from cocolot.media.write.guard import check_output, claim_outputs, name_write_errors, resolve_output
from cocolot.media.write.masks import MaskWriter, get_mask_directory
from cocolot.media.write.overlay import OverlayWriter
from cocolot.media.write.writer import Writer

STANDARD_OUTPUT = Path("-")
DIRECTORY_OPTIONS = ("--masks", "--save-targets")
TEXT_FORMATS = {"--out": "CSV", "--mot": "MOTChallenge text", "--log": "JSON Lines"}
# Suffixes that promise another format, and how to get it.
FORMAT_HINTS = {
    **dict.fromkeys((*VIDEO_FORMATS, ".gif", ".m4v", ".mpg", ".wmv"), "--overlay makes a video"),
    **dict.fromkeys(IMAGE_SUFFIXES, "--masks makes images"),
    **dict.fromkeys((".jsonl", ".ndjson"), "--log writes JSON Lines"),
    **dict.fromkeys((".xlsx", ".xls", ".ods"), "a spreadsheet program opens the CSV and saves that format"),
    **dict.fromkeys((".gz", ".bz2", ".xz", ".zst", ".zip"), "compress the file afterwards"),
    **dict.fromkeys(
        (".yaml", ".yml", ".toml", ".npy", ".npz", ".mat", ".pkl", ".h5", ".db", ".sqlite", ".pdf", ".tsv"),
        "convert the CSV afterwards",
    ),
    **{
        f".{name}": f"pandas.read_csv(...).to_{name}(...) converts the CSV"
        for name in ("xml", "html", "parquet", "feather")
    },
    ".json": "--log F.jsonl writes JSON Lines, and pandas.read_csv(...).to_json(...) converts the CSV",
}


@dataclass(frozen=True)
class Outputs:
    """Each path is named after its option. "-" is standard output."""

    out: Path | None = None
    mot: Path | None = None
    log: Path | None = None
    overlay: Path | None = None
    masks: Path | None = None
    save_targets: Path | None = None
    overwrite: bool = False

    @property
    def paths(self) -> dict[str, Path]:
        return {f"--{name.replace('_', '-')}": path for name, path in vars(self).items() if isinstance(path, Path)}

    @property
    def file_paths(self) -> dict[str, Path]:
        return {option: path for option, path in self.paths.items() if option not in DIRECTORY_OPTIONS}

    def get_target_paths(self, names: Sequence[str]) -> dict[str, Path]:
        """Return the file of each target under `save_targets`."""
        directory = self.save_targets
        return {name: get_mask_directory(directory, f"{name}.safetensors") for name in names if directory}

    def check_paths(self, inputs: Sequence[Path], names: Sequence[str]) -> None:
        """Raise for a path that cannot be written or would lose data. Creates nothing."""
        for option, path in self.paths.items():
            if ANY_SCHEME.match(str(path)) and not path.parent.exists():
                raise CocolotError(f"{option} takes a local path, not a URL.")
        if self.overlay and self.overlay.suffix.lower() not in VIDEO_FORMATS:
            suffixes = ", ".join(VIDEO_FORMATS)
            raise CocolotError(f"--overlay {self.overlay} is not a video's name. End it in one of {suffixes}.")
        for option in DIRECTORY_OPTIONS:
            if self.paths.get(option) == STANDARD_OUTPUT:
                raise CocolotError(f"{option} cannot write to standard output. Give it a directory.")
        outputs = list(self.file_paths.items())
        outputs += [("--save-targets", path) for path in self.get_target_paths(names).values()]
        outputs += [("--masks", get_mask_directory(self.masks, name)) for name in names if self.masks]
        options_by_identity: dict[object, str] = {}
        for option, path in outputs:
            identity = _identify_file(path)
            if identity in options_by_identity and identity != _identify_file(Path(os.devnull)):
                raise CocolotError(f"{options_by_identity[identity]} and {option} both name {path}. Give each its own.")
            options_by_identity[identity] = option
            if path == STANDARD_OUTPUT:
                if any(identity == _identify_file(input_path.absolute()) for input_path in inputs):
                    raise CocolotError("Standard output would write over the input. Redirect it to another file.")
                continue
            check_output(path, option, inputs, overwrite=self.overwrite, is_directory=option == "--masks")
        for option, path in outputs:
            _check_suffix(option, path)


class OutputWriters:
    """Writes each frame to all of `outputs`, and records what each one has saved."""

    def __init__(self, outputs: Outputs) -> None:
        self._outputs = outputs
        self._writers: list[tuple[str, Writer]] = []
        self._first_index = 0
        self._frame_count = 0

    def open(self, stack: ExitStack, names: Sequence[str], settings: VideoSettings) -> None:
        """Create the outputs. `stack` closes each one, even if another fails."""
        outputs = self._outputs
        file_paths = {option: path for option, path in outputs.file_paths.items() if path != STANDARD_OUTPUT}
        directories = {name: get_mask_directory(outputs.masks, name) for name in names if outputs.masks}
        claim = claim_outputs([*file_paths.values()], [*directories.values()], overwrite=outputs.overwrite)
        files = dict(zip(file_paths, stack.enter_context(claim), strict=True))
        for option, path in outputs.paths.items():
            if option == "--save-targets":
                continue
            label = "Standard output" if path == STANDARD_OUTPUT else str(path)
            with name_write_errors(label):
                if option == "--masks":
                    writer: Writer = MaskWriter({name: resolve_output(value) for name, value in directories.items()})
                else:
                    file = files.get(option) or stack.enter_context(os.fdopen(os.dup(sys.stdout.fileno()), "wb", 0))
                    writer = _create_file_writer(option, file, path, names, settings)
            self._writers.append((label, writer))
            stack.callback(name_write_errors(label)(writer.close))

    def write_frame(self, frame_result: FrameResult) -> None:
        if not self._frame_count:
            self._first_index = frame_result.frame_index
        self._frame_count += 1
        for label, writer in self._writers:
            with name_write_errors(label):
                writer.write_frame(frame_result)

    def describe_saved_frames(self) -> str:
        """Return a sentence for each group of closed outputs that end on the same frame."""
        labels_by_index: dict[int | None, list[str]] = {}
        for label, writer in self._writers:
            labels_by_index.setdefault(writer.last_saved_index, []).append(label.replace("Standard o", "standard o"))
        sentences = []
        for last_index, labels in labels_by_index.items():
            if last_index is None:
                subject = "No frame is"
            elif last_index - self._first_index >= self._frame_count:
                subject = f"The tracked frames from {self._first_index} to {last_index} are"
            else:
                subject = f"Frames {self._first_index} to {last_index} are"
            sentences.append(f"{subject} written to {', '.join(labels)}.")
        return " ".join(sentences)


def _create_file_writer(
    option: str, file: BinaryIO, path: Path, names: Sequence[str], settings: VideoSettings
) -> Writer:
    match option:
        case "--out":
            return rows.RowWriter(file, rows.format_csv_rows, rows.CSV_HEADER)
        case "--mot":
            return rows.RowWriter(file, partial(rows.format_mot_rows, rows.assign_mot_ids(names)))
        case "--log":
            return rows.RowWriter(file, rows.format_log_rows)
    return OverlayWriter(file, path.suffix, names, settings)


def _check_suffix(option: str, path: Path) -> None:
    suffix = path.suffix.lower()
    if option == "--log" and suffix in (".jsonl", ".ndjson"):
        return
    if option in TEXT_FORMATS and suffix in FORMAT_HINTS:
        raise CocolotError(
            f"{option} writes {TEXT_FORMATS[option]}, not {suffix}. Rename {path}; {FORMAT_HINTS[suffix]}."
        )


def _identify_file(path: Path) -> object:
    """Return a value that is equal for all names of one file, whether it exists or not."""
    if path == STANDARD_OUTPUT:
        if sys.stdout is None:
            raise CocolotError("Standard output is closed. Give --out a file.")
        status = os.fstat(sys.stdout.fileno())
    elif (path := resolve_output(path)).exists():
        status = path.stat()
    else:
        return path
    return status.st_dev, status.st_ino
