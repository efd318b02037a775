"""The loader: finds and reads the sequences of a data set, in any supported layout."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from cocolot.data.annotations import read_names
from cocolot.data.channels import CHANNELS, has_frames, list_visible
from cocolot.data.layouts import list_entries
from cocolot.data.layouts.entry import Entry
from cocolot.data.sequence import Sequence
from cocolot.errors import MAX_LISTED, CocolotError, abridge

# The toolkit's and GOT-10k's list, and LaSOT's.
LIST_FILES = ("list.txt", "testing_set.txt")
MAX_DEPTH = 4


class Dataset(NamedTuple):
    """`notes` tell the user what was left out."""

    sequences: list[Sequence]
    notes: list[str]


def load_dataset(
    path: Path,
    list_path: Path | None = None,
    *,
    require_frames: bool = True,
    is_excluded: Callable[[Path], bool] = lambda _: False,
) -> Dataset:
    """Read the sequences at `path`: a data set, groups of sequences, a workspace, one sequence or its label file.

    `list_path` overrides the data set's own lists. Without `require_frames`, frames are neither listed nor checked.
    """
    if not path.exists():
        raise CocolotError(f"{path} does not exist. Give a directory of sequences, each with groundtruth.txt.")
    root = _resolve_root(path, is_excluded)
    search = _Search(is_excluded, use_lists=list_path is None)
    entries = list(search.find_entries(root))
    if list_path:
        entries = search.select_entries(entries, root, list_path)
    if not entries:
        raise CocolotError(
            f"{path} holds no sequences. Each is a directory with groundtruth.txt, and a video or images in color/."
        )
    sequences, errors = [], []
    paths_by_name: dict[str, Path] = {}
    for entry in entries:
        parents = entry.path.relative_to(root).parts[:-1] if entry.path.is_relative_to(root) else ()
        try:
            for sequence in entry.read():
                for name in {sequence.name, *(target.labels.name for target in sequence.targets)}:
                    if (other := paths_by_name.setdefault(name.casefold(), entry.path)) != entry.path:
                        raise CocolotError(
                            f"{other} and {entry.path} would both be called {name}. Rename one, or leave it out."
                        )
                if require_frames:
                    sequence.check_frames()
                sequences.append(replace(sequence, group=parents[0]) if parents else sequence)
        except CocolotError as error:
            errors.append(str(error))
    raise_errors(errors)
    notes = [*dict.fromkeys(entry.note for entry in entries if entry.note), *([] if list_path else search.notes)]
    return Dataset(sequences, notes)


def load_targets(path: Path, *, require_frames: bool = True) -> Dataset:
    """Like `load_dataset`, with one sequence per target. Every target must have labels to be scored against."""
    sequences, notes = load_dataset(path, require_frames=require_frames)
    raise_errors(
        [
            f"{sequence.targets[0].path} labels only the first frame, so there is nothing to score. Label every frame."
            for sequence in sequences
            if len(sequence) < 2
        ]
    )
    return Dataset([single for sequence in sequences for single in sequence.split_targets()], notes)


def raise_errors(errors: list[str]) -> None:
    """Raise all `errors`, if any, in one message, so that a data set can be corrected in one pass."""
    if len(errors) == 1:
        raise CocolotError(errors[0])
    if errors:
        remainder = [f"... and {len(errors) - MAX_LISTED} more."] if len(errors) > MAX_LISTED else []
        raise CocolotError("\n  ".join([f"There are {len(errors)} problems:", *errors[:MAX_LISTED], *remainder]))


def read_workspace_config(directory: Path) -> dict[str, Any]:
    """Return the contents of `directory`/config.yaml, or an empty dictionary if there is no such file."""
    path = directory / "config.yaml"
    if not path.exists():
        return {}
    try:
        config = yaml.load(path.read_text("utf-8-sig"), yaml.BaseLoader)
    except (yaml.YAMLError, UnicodeError) as error:
        raise CocolotError(f"{path} cannot be read as YAML: {' '.join(str(error).split())}. Correct it.") from None
    return config if isinstance(config, dict) else {}


def _resolve_root(path: Path, is_excluded: Callable[[Path], bool]) -> Path:
    """A symbolic link keeps its own name, as that names the sequence."""
    path = path.resolve() if path.name in ("", "..") else path.absolute()
    if "stack" in (config := read_workspace_config(path)):
        directory = path / config.get("sequences", "sequences")
        if directory.is_dir() and not is_excluded(directory):
            return directory
    return path


@dataclass
class _Search:
    is_excluded: Callable[[Path], bool]
    use_lists: bool
    notes: list[str] = field(default_factory=list)
    visited: set[Path] = field(default_factory=set)

    def find_entries(self, path: Path, depth: int = 0) -> Iterator[Entry]:
        if self.is_excluded(path) or path.resolve() in self.visited:
            return
        if entries := list_entries(path, self.use_lists):
            yield from entries
            return
        self.visited.add(path.resolve())
        children = [child for child in list_visible(path) if child.is_dir() and depth < MAX_DEPTH]
        entries = [entry for child in children for entry in self.find_entries(child, depth + 1)]
        if depth and not entries and path.name not in (*CHANNELS, "img") and has_frames(path):
            self.notes.append(f"{path} is left out, since it has no groundtruth.txt.")
        list_path = next((path / name for name in LIST_FILES if (path / name).is_file()), None)
        if list_path and self.use_lists:
            selected = self.select_entries(entries, path, list_path)
            if len(selected) < len(entries):
                self.notes.append(
                    f"{list_path} names {len(selected)} of {len(entries)} sequences; only these are used."
                )
            entries = selected
        yield from entries

    def select_entries(self, entries: list[Entry], root: Path, list_path: Path) -> list[Entry]:
        """Each line of `list_path` is a sequence's path relative to `root`, or its name alone."""
        by_name: dict[str, list[Entry]] = {}
        for entry in entries:
            by_name.setdefault(entry.path.name, []).append(entry)
        matches = {
            name: (list_entries(root / name, self.use_lists) if (root / name).is_dir() else []) or by_name.get(name, [])
            for name in read_names(list_path)
        }
        if not matches:
            raise CocolotError(f"{list_path} names no sequences. Write one name a line.")
        if missing := [name for name, matched in matches.items() if not matched]:
            raise CocolotError(
                f"{list_path} names sequences that {root} lacks, or that have no labels: {abridge(missing)}. "
                "Add them, or shorten the list."
            )
        return list({entry.path: entry for matched in matches.values() for entry in matched}.values())
