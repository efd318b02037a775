"""Content digests of files and of JSON values: the first 16 hexadecimal digits of SHA-256."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cocolot.runtime.digests import get_combined_digest
from cocolot.runtime.settings import cache_folder

DIGEST_LENGTH = 16


def digest_value(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:DIGEST_LENGTH]


def digest_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:DIGEST_LENGTH]


def digest_files(paths: Sequence[Path]) -> str:
    """Digest the contents of `paths` in order, whatever their names. The result is cached until a file changes."""
    return get_combined_digest(paths, cache_folder())[:DIGEST_LENGTH]
