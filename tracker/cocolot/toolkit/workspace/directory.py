"""Creates a toolkit workspace around a user's sequences, and opens one without a download."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from vot.dataset import Sequence as ToolkitSequence
from vot.experiment import Experiment
from vot.tracker import Tracker
from vot.workspace import Workspace

from cocolot.data.annotations import read_names
from cocolot.data.discovery import load_dataset
from cocolot.data.sequence import Sequence
from cocolot.errors import CocolotError, abridge
from cocolot.runs.jobs import format_error
from cocolot.toolkit.workspace.configuration import (
    StackChoice,
    describe_experiment,
    list_missing_trackers,
    read_config,
    register_presets,
    write_text,
)
from cocolot.toolkit.workspace.manifest import Backup
from cocolot.toolkit.workspace.protocols import fit_to_stack
from cocolot.toolkit.workspace.sequences import sanitize_names, select_sequence_root, write_sequences


@dataclass(frozen=True)
class CreatedWorkspace:
    sequences: list[str]
    notes: list[str]


def create_workspace(
    directory: Path,
    stack: str | None,
    data: Path,
    list_path: Path | None = None,
    progress: Callable[[list[Sequence]], Iterable[Sequence]] = iter,
) -> CreatedWorkspace:
    """Make `directory` a workspace of the sequences under `data`, or refill it, keeping its results and trackers.

    With no `stack`, an existing workspace keeps its own. `list_path` is a file that names the sequences to use.
    """
    directory, data = directory.expanduser().resolve(), data.expanduser().resolve()
    if directory.is_file():
        raise CocolotError(f"{directory} is a file. Name a directory for the workspace.")
    config = read_config(directory)
    choice = _select_stack(directory, config, stack)
    registries = config.get("registry", [])
    registries = [registries] if isinstance(registries, str) else registries
    list_missing_trackers(directory, registries)
    root = select_sequence_root(directory, config.get("sequences", "sequences"))
    sequences, notes = load_dataset(
        data, list_path, is_excluded=lambda path: path.resolve() in (root, directory / "cache")
    )
    sequences = sanitize_names(sequences)
    for sequence in sequences:
        source = sequence.directory.resolve()
        if root.is_relative_to(source) or source.is_relative_to(root):
            raise CocolotError(f"The workspace would write into the sequence {source}. Put it somewhere else.")
        if len(sequence) == 1:
            sequence.notes.append("Only the first frame is labelled, so results can be submitted but not scored")
    fit_to_stack(sequences, choice.stack)

    backup = Backup(directory)
    for sequence in write_sequences(progress(sequences), root, backup):
        if _has_results(directory, "*", sequence.name):
            sequence.notes.append("Frames or labels have changed since results were made, which may need a new run")
    (directory / "results").mkdir(exist_ok=True)
    choice.install(directory)
    # Last of all: the toolkit starts a download when it opens a workspace without list.txt.
    new_config = config | {"registry": register_presets(directory, registries), "stack": choice.entry}
    if root != directory / config.get("sequences", "sequences"):
        new_config["sequences"] = root.name
    if new_config != config:
        if config and b"#" in (directory / "config.yaml").read_bytes():
            backup.copy(directory / "config.yaml")  # Its comments are lost in the rewritten file.
        write_text(directory / "config.yaml", yaml.safe_dump(new_config))
    for note in dict.fromkeys(note for sequence in sequences for note in sequence.notes):
        notes.append(f"{note}: {abridge([sequence.name for sequence in sequences if note in sequence.notes])}.")
    if backup.directory.exists():
        notes.append(f"Earlier versions of files that may hold your edits are in {backup.directory}.")
    return CreatedWorkspace([sequence.name for sequence in sequences], notes)


def _select_stack(directory: Path, config: dict[str, Any], name: str | None) -> StackChoice:
    if not config:
        if not name:
            raise CocolotError(f"{directory} is not a workspace yet. Choose its stack, for example --stack longterm.")
        return StackChoice.from_name(directory, name)
    old = StackChoice.from_config(directory, config["stack"])
    new = StackChoice.from_name(directory, name) if name else old
    if new.stack.dump() == old.stack.dump() and new.original:
        return old
    for identifier, experiment in new.stack.experiments.items():
        before = old.stack.experiments.get(identifier, experiment)
        if describe_experiment(before) != describe_experiment(experiment) and _has_results(directory, identifier, "*"):
            raise CocolotError(
                f"{directory} holds results of an experiment {identifier!r}, which the stack {name} runs differently. "
                "Leave out --stack to keep the present one, or make a new workspace."
            )
    return new


def _has_results(directory: Path, experiment: str, sequence: str) -> bool:
    return any(directory.glob(f"results/*/{experiment}/{sequence}/*"))


def open_workspace(directory: Path) -> Workspace:
    """Return the toolkit's workspace. Unlike the toolkit's own loader, this never starts a download."""
    directory = directory.expanduser().resolve()
    config = read_config(directory)
    if not config:
        raise CocolotError(
            f"{directory} is not a workspace: it has no config.yaml. "
            "Give --workspace, or make one with `cocolot workspace`."
        )
    list_path = directory / config.get("sequences", "sequences") / "list.txt"
    if not list_path.is_file() or not read_names(list_path):
        raise CocolotError(f"{directory} has no sequences yet. Add them with `cocolot workspace DIR --data PATH`.")
    try:
        return Workspace(str(directory), **config)
    except Exception as error:  # The toolkit raises many kinds, assertions among them.
        raise CocolotError(
            f"The toolkit cannot open {directory}: {format_error(error)}. Check config.yaml and trackers.ini, or "
            "refill the workspace with `cocolot workspace`."
        ) from None


def find_tracker(workspace: Workspace, reference: str) -> Tracker:
    """`reference` is a section of trackers.ini, with or without `@version`."""
    if reference not in workspace.registry or reference.endswith("@"):
        raise CocolotError(
            f"The workspace has no tracker {reference!r}. Use one of {', '.join(workspace.registry.identifiers())}, "
            "or add a section to its trackers.ini."
        )
    return workspace.registry[reference]


def transform_sequence(workspace: Workspace, experiment: Experiment, name: str) -> list[ToolkitSequence]:
    """Return what `experiment` makes of the sequence `name`: itself, one per object, or a generated one."""
    try:
        return list(experiment.transform(workspace.dataset[name]))
    except Exception as error:  # The toolkit reads a sequence only now, and raises many kinds.
        raise CocolotError(
            f"The toolkit cannot use the sequence {name} in the experiment {experiment.identifier}: "
            f"{format_error(error)}. `cocolot workspace` checks a sequence's frames and labels."
        ) from None
