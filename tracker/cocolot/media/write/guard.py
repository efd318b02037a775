"""Keeps a command from writing to its inputs, and two runs from writing to one output.

Call `check_output` before any work, and `claim_outputs` when there is something to write.
"""

import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from filelock import lock_descriptor

from cocolot.errors import CocolotError


def resolve_output(path: Path) -> Path:
    """Return the path that a write to `path` would reach, even if it passes through a missing directory and `..`."""
    # An existing path is kept, because /dev/stdout and /dev/fd/N resolve to names that cannot be opened.
    return path if path.exists() else Path(os.path.realpath(path))


def check_output(
    path: Path, option: str, inputs: Iterable[Path], *, overwrite: bool = True, is_directory: bool = False
) -> None:
    """Raise if `path`, the value of `option`, cannot be written or would lose data. Creates nothing.

    Files are compared by device and inode, so links count. An output directory must not hold an input file.
    """
    real_path = resolve_output(path)
    if real_path.exists():
        status = real_path.stat()
        for input_path in inputs:
            with suppress(OSError):
                compared_paths = (input_path.parent, input_path.resolve().parent) if is_directory else (input_path,)
                if any(os.path.samestat(status, compared.stat()) for compared in compared_paths):
                    raise CocolotError(f"{option} {path} would write over the input {input_path}. Choose another name.")
        if real_path.is_dir() != is_directory:
            expected, actual = ("directory", "file") if is_directory else ("file", "directory")
            raise CocolotError(f"{option} needs a {expected}, but {path} is a {actual}. Choose another name.")
        if not overwrite and (real_path.is_file() or (is_directory and any(real_path.iterdir()))):
            raise _create_exists_error(path)
    ancestor = next(candidate for candidate in (real_path, *real_path.parents) if candidate.exists())
    if ancestor != real_path and not ancestor.is_dir():
        raise CocolotError(f"{path} cannot be created, since {ancestor} is a file. Choose another directory.")
    if not os.access(ancestor, os.W_OK):
        raise CocolotError(f"There is no permission to write to {ancestor}. Choose another path for {option}.")


@contextmanager
def claim_outputs(
    files: Sequence[Path], directories: Sequence[Path] = (), *, overwrite: bool
) -> Iterator[list[BinaryIO]]:
    """Create and lock `files` and `directories` for the block, and yield the files: empty, open and unbuffered.

    If one is locked by another run, or exists without `overwrite`, no file is changed or left behind.
    """
    with ExitStack() as stack:
        with ExitStack() as rollback:
            opened_files = []
            for path in files:
                with name_write_errors(path):
                    file, is_new = _open_file(path, overwrite)
                    opened_files.append(stack.enter_context(file))
                    if is_regular_file(file):
                        _lock_output(file.fileno(), path)
                    if is_new:
                        rollback.callback(resolve_output(path).unlink)
            for path in directories:
                with name_write_errors(path):
                    (real_path := resolve_output(path)).mkdir(parents=True, exist_ok=True)
                    if os.name == "posix":  # Windows has no descriptor for a directory.
                        descriptor = os.open(real_path, os.O_RDONLY)
                        stack.callback(os.close, descriptor)
                        _lock_output(descriptor, path)
                    if not overwrite and any(real_path.iterdir()):
                        raise _create_exists_error(path)
            rollback.pop_all()
        for file in filter(is_regular_file, opened_files):
            file.truncate(0)
        yield opened_files


@contextmanager
def name_write_errors(name: Path | str) -> Iterator[None]:
    """Turn an `OSError` into a `CocolotError` that names the output. A closed pipe, as with `head`, passes through."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise CocolotError(f"{name} cannot be written: {error.strerror}. Make room, or write elsewhere.") from None


def is_regular_file(file: BinaryIO) -> bool:
    return stat.S_ISREG(os.fstat(file.fileno()).st_mode)


def _open_file(path: Path, overwrite: bool) -> tuple[BinaryIO, bool]:
    """Return `(file, is_new)`, without truncating an existing file."""
    real_path = resolve_output(path)
    real_path.parent.mkdir(parents=True, exist_ok=True)
    try:
        return real_path.open("xb", buffering=0), True
    except FileExistsError:
        if real_path.is_file() and not overwrite:
            raise _create_exists_error(path) from None
    return open(real_path, "wb", buffering=0, opener=lambda name, flags: os.open(name, flags & ~os.O_TRUNC)), False


def _lock_output(descriptor: int, path: Path) -> None:
    with suppress(OSError):  # Some network file systems have no locks; exclusive creation still holds there.
        if not lock_descriptor(descriptor, blocking=False):
            raise CocolotError(f"{path} is being written by another run. Wait for it, or choose another name.")


def _create_exists_error(path: Path) -> CocolotError:
    return CocolotError(f"{path} exists. Choose another name, or add --overwrite.")
