"""Updates generated files in place. A manifest of their digests distinguishes them from the user's files."""

import json
import shutil
from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import datetime
from pathlib import Path, PurePosixPath

from cocolot.data.digests import digest_file
from cocolot.errors import CocolotError, abridge
from cocolot.media.write.atomic import write_atomically

MANIFEST_FILE = ".cocolot-manifest.json"

# Maps a relative path to the digest of the file, or to "-> TARGET" for a symbolic link.
Manifest = dict[str, str]


class Backup:
    """A new directory under the workspace's `replaced`, for files that are replaced but must not be lost."""

    def __init__(self, workspace: Path) -> None:
        self.directory = workspace / "replaced" / f"{datetime.now():%Y-%m-%dT%H-%M-%S.%f}"

    def move(self, path: Path, relative_path: Path) -> None:
        destination = self.directory / relative_path
        destination.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(path, destination)

    def copy(self, path: Path) -> None:
        self.directory.mkdir(parents=True, exist_ok=True)
        shutil.copy2(path, self.directory)


def update_directory(
    directory: Path,
    staged: Path,
    backup: Backup,
    is_generated_name: Callable[[str], bool],
    retained: Collection[str] = (),
) -> tuple[list[str], list[str]]:
    """Move the files of `staged` into `directory`, and delete the earlier generated files except those `retained`.

    A file that the user added or edited is kept. If the staged version of it has changed too, nothing is updated and
    an error is raised. Releases before 0.3.0 wrote no manifest: there, the files that are in the way or satisfy
    `is_generated_name` go to `backup`. Returns `(updated, edited)`: the relative paths written or removed, and those
    kept in place of the staged version.
    """
    new = {name: _describe_file(staged / name) for name in _list_files(staged)}
    names = _list_files(directory)
    stored = _read_manifest(directory)
    current = {name: _describe_file(directory / name) for name in names if name not in retained}
    differing = [name for name, digest in current.items() if digest != new.get(name)]
    if stored is None:
        obsolete = [name for name in differing if name in new or is_generated_name(name)]
    else:
        obsolete = [name for name in differing if current[name] == stored.get(name)]
    user_files = set(differing) - set(obsolete)
    edited = sorted(name for name in user_files if stored and name in new and new[name] == stored.get(name))
    parents = {str(parent) for name in new for parent in PurePosixPath(name).parents}
    if conflicts := sorted(
        name
        for name in user_files.difference(edited)
        if name in new or name in parents or any(str(parent) in new for parent in PurePosixPath(name).parents)
    ):
        raise CocolotError(
            f"{directory} holds files that you added or edited, and the data has other versions of them: "
            f"{abridge(conflicts)}. Move them away, and run the command again."
        )

    for name in obsolete:
        if stored is None and not (directory / name).is_symlink():
            backup.move(directory / name, Path(directory.parent.name, directory.name, name))
        elif name not in new:
            (directory / name).unlink()
    for parent in {(directory / name).parent for name in obsolete} - {directory}:
        with suppress(OSError):
            parent.rmdir()
    # `sequence` goes last: its fingerprint declares the extracted frames complete.
    written = sorted(
        (name for name in new if new[name] != current.get(name) and name not in edited), key="sequence".__eq__
    )
    for name in written:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (staged / name).replace(directory / name)
    kept = {name: (stored or {}).get(name) or _describe_file(directory / name) for name in retained}
    with write_atomically(directory / MANIFEST_FILE) as temporary_path:
        temporary_path.write_text(json.dumps(new | kept, indent=0, sort_keys=True), "utf-8")
    return [*dict.fromkeys([*written, *obsolete])], edited


def _read_manifest(directory: Path) -> Manifest | None:
    try:
        return dict(json.loads((directory / MANIFEST_FILE).read_text("utf-8")))
    except OSError, TypeError, ValueError:
        return None


def _list_files(directory: Path) -> list[str]:
    """A symbolic link counts as a file, and is not followed."""
    paths = (parent / name for parent, _, names in directory.walk() for name in names)
    return [path.relative_to(directory).as_posix() for path in paths if path.name != MANIFEST_FILE]


def _describe_file(path: Path) -> str:
    return f"-> {path.readlink()}" if path.is_symlink() else digest_file(path)
