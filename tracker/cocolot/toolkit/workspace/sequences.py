"""Fills a workspace's directory of sequences, and keeps the user's files in it."""

import re
import shutil
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from cocolot.data.annotations import read_names
from cocolot.data.channels import read_properties
from cocolot.data.digests import digest_file
from cocolot.data.discovery import raise_errors
from cocolot.data.sequence import Sequence
from cocolot.data.writer import EXTRACTED_PATTERN, FINGERPRINT_KEY, compute_fingerprint, write_sequence
from cocolot.errors import CocolotError
from cocolot.toolkit.workspace.configuration import write_text
from cocolot.toolkit.workspace.manifest import Backup, update_directory

# Used when `sequences` holds the user's own sequences.
FALLBACK_DIRECTORY = "linked-sequences"
STAGING_DIRECTORY = ".cocolot-staging"
LIST_DIGEST_FILE = ".cocolot-list-digest"
GENERATED_NAME = re.compile(r"groundtruth(_.+)?\.txt|(color|depth|ir)(/\d{8}\.(jpg|png))?")


def select_sequence_root(workspace: Path, configured: str) -> Path:
    """Return the `configured` directory of sequences, unless it holds a sequence that was not generated."""
    for root in (workspace / configured, workspace / FALLBACK_DIRECTORY):
        if root.resolve() != root or root == workspace or not root.is_relative_to(workspace) or root.is_file():
            continue
        listed = read_names(root / "list.txt") if (root / "list.txt").is_file() else []
        paths = [*root.glob("[!.]*"), *(root / name for name in listed)]
        if not any(root.glob("groundtruth*")) and all(_is_generated(path) for path in paths if path.is_dir()):
            return root
    raise CocolotError(
        f"{workspace / FALLBACK_DIRECTORY} holds files that are not the workspace's own. Move them away."
    )


def sanitize_names(sequences: list[Sequence]) -> list[Sequence]:
    """The toolkit uses a sequence's name in glob patterns, and strips the names in list.txt."""
    by_name: dict[str, Sequence] = {}
    errors = []
    for sequence in sequences:
        name = re.sub(r"[*?\x00-\x1f]", "_", sequence.name.replace("[", "(").replace("]", ")")).strip()
        if other := by_name.get(name.casefold()):
            errors.append(f"{other.directory} and {sequence.directory} would both be called {name}. Rename one.")
        by_name[name.casefold()] = replace(sequence, name=name)
    raise_errors(errors)
    return list(by_name.values())


def write_sequences(sequences: Iterable[Sequence], root: Path, backup: Backup) -> list[Sequence]:
    """Write or update `sequences` and list.txt in `root`. Return the existing ones whose frames or labels changed."""
    staging = root / STAGING_DIRECTORY
    shutil.rmtree(staging, ignore_errors=True)
    names, changed = [], []
    for sequence in sequences:
        names.append(sequence.name)
        staging.mkdir(parents=True)
        try:
            if _update_sequence(sequence, root / sequence.name, staging, backup):
                changed.append(sequence)
        finally:
            shutil.rmtree(staging)
    _write_list(root, names, backup)
    return changed


def _is_generated(directory: Path) -> bool:
    path = directory / "sequence"
    return not directory.is_symlink() and path.is_file() and f"{FINGERPRINT_KEY}=".encode() in path.read_bytes()


def _update_sequence(sequence: Sequence, directory: Path, staging: Path, backup: Backup) -> bool:
    old = read_properties(directory)
    has_same_frames = bool(old) and old.get(FINGERPRINT_KEY) == compute_fingerprint(sequence.source.channels)
    retained: set[str] = set()
    if has_same_frames and isinstance(sequence.source.tracked_channel, Path):
        frame_names = {EXTRACTED_PATTERN % number for number in range(1, int(old["length"]) + 1)}
        retained = frame_names if all((directory / name).is_file() for name in frame_names) else set()
    staged = staging / "sequence"
    staged.mkdir()
    write_sequence(sequence, staged, old if retained else None)
    if not directory.exists():
        # A new sequence appears by one rename, so an interrupted command leaves no partial directory.
        update_directory(staging / "new", staged, backup, lambda _: False)
        (staging / "new").rename(directory)
        return False
    updated, edited = update_directory(
        directory, staged, backup, lambda name: bool(GENERATED_NAME.fullmatch(name)), retained
    )
    if edited:
        sequence.notes.append("Files that you edited in the workspace are kept, and differ from the data")
    return not has_same_frames or any(name.startswith("groundtruth") for name in updated)


def _write_list(root: Path, names: list[str], backup: Backup) -> None:
    path, digest_path = root / "list.txt", root / LIST_DIGEST_FILE
    is_unedited = path.is_file() and digest_path.is_file() and digest_path.read_text("ascii") == digest_file(path)
    if path.is_file() and not is_unedited and read_names(path) != names:
        backup.move(path, Path(root.name, path.name))
    write_text(path, "".join(f"{name}\n" for name in names))
    write_text(digest_path, digest_file(path))
