"""SHA-256 digests of large files, computed once for each version of a file."""

import hashlib
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from cocolot.errors import CocolotError

# A file that changed more recently could change again without a new timestamp, so its digest is not stored.
MIN_AGE_SECONDS = 2


def get_file_digest(path: Path, cache_directory: Path) -> str:
    """Return the file's SHA-256."""
    return get_combined_digest([path], cache_directory)


def get_combined_digest(paths: Sequence[Path], cache_directory: Path) -> str:
    """Return the SHA-256 of the files' concatenated contents.

    It is stored under their status-change times, which no copy or `touch` resets.
    """
    try:
        statuses = [path.stat() for path in paths]
        identity = [(s.st_dev, s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in statuses]
        record = cache_directory / "digests" / hashlib.sha256(repr(identity).encode()).hexdigest()[:32]
        with suppress(OSError, ValueError):
            if re.fullmatch("[0-9a-f]{64}", digest := record.read_text("ascii")):
                return digest
        is_stable = all(time.time() - status.st_ctime > MIN_AGE_SECONDS for status in statuses)
        checksum = hashlib.sha256()
        for path in paths:
            with path.open("rb") as file:
                hashlib.file_digest(file, lambda: checksum)
    except OSError as error:
        raise CocolotError(
            f"{error.filename} cannot be read: {error.strerror}. Check its path and permissions."
        ) from None
    digest = checksum.hexdigest()
    if is_stable:
        with suppress(OSError):  # A read-only cache only costs time.
            record.parent.mkdir(parents=True, exist_ok=True)
            record.write_text(digest, "ascii")
    return digest
