"""Writing a file so that readers see the old one or the whole new one."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def write_atomically(path: str | os.PathLike[str], *, overwrite: bool = True) -> Iterator[Path]:
    """Yield a hidden path beside `path`, with the same suffix, that replaces `path` if the block succeeds.

    Without `overwrite`, raises `FileExistsError` if `path` exists by then.
    """
    real_path = Path(path).resolve()
    real_path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = real_path.with_name(f".{secrets.token_hex(6)}{real_path.suffix}")
    try:
        yield temporary_path
        if not overwrite:
            real_path.touch(exist_ok=False)
        temporary_path.replace(real_path)
    finally:
        temporary_path.unlink(missing_ok=True)
