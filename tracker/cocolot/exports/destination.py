"""Outputs that appear complete or not at all."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from cocolot.errors import CocolotError
from cocolot.media.read.address import ANY_SCHEME
from cocolot.media.write.atomic import write_atomically
from cocolot.media.write.guard import check_output, claim_outputs, name_write_errors, resolve_output

# Lists the files of the export in a directory, so that the next one removes those and no others.
MANIFEST_NAME = ".cocolot-export"
FILE_SUFFIXES = ("json", "xml", "txt", "csv", "yaml", "yml", "zip", "tar", "gz", "mp4")


@contextmanager
def stage_file(path: Path, suffixes: Sequence[str], inputs: Sequence[Path], *, overwrite: bool) -> Iterator[Path]:
    """Yield a temporary path that becomes `path`, which must end in one of `suffixes`, if the block succeeds."""
    _check_path(path, inputs, overwrite, is_directory=False)
    if path.suffix.lower() not in suffixes or (path.exists() and not path.is_file()):
        raise CocolotError(f"--out must be a regular file whose name ends in {' or '.join(suffixes)}, got {path}.")
    with name_write_errors(path), write_atomically(path, overwrite=overwrite) as temporary_path:
        yield temporary_path


@contextmanager
def stage_directory(path: Path, inputs: Sequence[Path], *, overwrite: bool) -> Iterator[Path]:
    """Yield an empty directory whose files move to `path` if the block succeeds, replacing any earlier export."""
    if str(path) == "-" or (path.suffix[1:].lower() in FILE_SUFFIXES and not path.exists()):
        raise CocolotError(f"This format is a directory of files, but --out is {path}. Give a directory's name.")
    _check_path(path, inputs, overwrite, is_directory=True)
    directory = resolve_output(path)
    is_new = not directory.exists()
    try:
        with (
            claim_outputs([], [path], overwrite=overwrite),
            name_write_errors(path),
            tempfile.TemporaryDirectory(prefix=".", dir=directory) as temporary_directory,
        ):
            yield Path(temporary_directory)
            _commit_files(Path(temporary_directory), directory, inputs)
    finally:
        if is_new:
            with suppress(OSError):  # It is empty only after a failure.
                directory.rmdir()


def _check_path(path: Path, inputs: Sequence[Path], overwrite: bool, is_directory: bool) -> None:
    if ANY_SCHEME.match(str(path)) and not path.parent.exists():
        raise CocolotError("--out takes a local path, not a URL.")
    check_output(path, "--out", inputs, overwrite=overwrite, is_directory=is_directory)


def _commit_files(temporary_directory: Path, directory: Path, inputs: Sequence[Path]) -> None:
    new_names = _list_file_names(temporary_directory)
    manifest_path, stale_names = directory / MANIFEST_NAME, set()
    if manifest_path.is_file():
        with suppress(ValueError):
            stale_names = (set(json.loads(manifest_path.read_bytes())) & _list_file_names(directory)) - new_names
    subdirectories = {directory / parent for parent in {name.rpartition("/")[0] for name in new_names | stale_names}}
    for subdirectory in subdirectories:
        check_output(subdirectory, "--out", inputs, is_directory=True)
    for name in stale_names:
        (directory / name).unlink()
    (temporary_directory / MANIFEST_NAME).write_text(json.dumps(sorted(new_names)))
    for subdirectory in subdirectories:
        subdirectory.mkdir(parents=True, exist_ok=True)
    for name in (MANIFEST_NAME, *new_names):
        (temporary_directory / name).replace(directory / name)
    for subdirectory in sorted(subdirectories - {directory}, reverse=True):
        with suppress(OSError):  # Only an empty directory is removed.
            subdirectory.rmdir()


def _list_file_names(directory: Path) -> set[str]:
    """Return relative paths with forward slashes."""
    names = set()
    for parent, _, file_names in directory.walk():
        prefix = "".join(f"{part}/" for part in parent.relative_to(directory).parts)
        names |= {prefix + file_name for file_name in file_names}
    return names
