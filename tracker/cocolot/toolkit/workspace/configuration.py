"""A workspace's config.yaml: its stack and its trackers."""

import configparser
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from vot.experiment import Experiment
from vot.stack import Stack, list_integrated_stacks, resolve_stack
from vot.tracker import Registry

from cocolot.data.discovery import read_workspace_config
from cocolot.errors import CocolotError
from cocolot.fusion.preset import preset_names
from cocolot.media.write.atomic import write_atomically
from cocolot.runs.jobs import format_error
from cocolot.toolkit.registry import format_registry, get_tracker_identifier

STACK_DIRECTORY = Path(__file__).parent / "stacks"


def read_config(directory: Path) -> dict[str, Any]:
    """Empty where there is no workspace yet."""
    config = read_workspace_config(directory)
    if "stack" not in config and (path := directory / "config.yaml").exists():
        raise CocolotError(
            f"{path} names no stack, so it is not a workspace's. Correct it, or choose another directory."
        )
    return config


def write_text(path: Path, text: str) -> None:
    with write_atomically(path) as temporary:
        temporary.write_text(text, "utf-8")


@dataclass(frozen=True)
class StackChoice:
    """`entry` is what config.yaml says. Any stack but a stock one is copied in, so the workspace stands alone."""

    stack: Stack
    entry: Any
    original: Path | None = None

    @classmethod
    def from_config(cls, directory: Path, entry: Any) -> StackChoice:
        file = resolve_stack(entry, str(directory)) if isinstance(entry, str) else None
        if isinstance(entry, str) and not file:
            raise CocolotError(f"{directory / 'config.yaml'} names the stack {entry!r}, which is missing. Correct it.")
        return cls(_load_stack(Path(file) if file else entry), entry)

    @classmethod
    def from_name(cls, directory: Path, name: str) -> StackChoice:
        built_in = {path.stem: path for path in STACK_DIRECTORY.glob("*.yaml")}
        stock = sorted(key.replace("\\", "/") for key in list_integrated_stacks())
        if name in stock:
            return cls.from_config(directory, name)
        original = built_in.get(name, Path(name).expanduser())
        if not original.is_file():
            raise CocolotError(
                f"There is no stack or file named {name!r}. Use {', '.join(sorted(built_in))}, a YAML file's path, "
                f"or a stock stack: {', '.join(stock)}."
            )
        copy = directory / original.name
        if not copy.exists() and copy.name != "config.yaml":
            return cls(_load_stack(original), copy.name, original)
        if name not in built_in and not (copy.exists() and copy.read_bytes() == original.read_bytes()):
            raise CocolotError(f"The workspace has another {copy.name}. Rename {original}, or remove {copy}.")
        return cls.from_config(directory, copy.name)  # The copy may hold the user's edits.

    def install(self, directory: Path) -> None:
        if self.original:
            shutil.copyfile(self.original, directory / self.entry)


def _load_stack(source: Path | dict[str, Any]) -> Stack:
    try:
        return Stack(
            **(yaml.load(source.read_text("utf-8-sig"), yaml.BaseLoader) if isinstance(source, Path) else source)
        )
    except Exception as error:  # The toolkit raises many kinds, assertions among them.
        source_name = source if isinstance(source, Path) else "The stack in config.yaml"
        raise CocolotError(
            f"{source_name} is not a stack that the toolkit can load: {format_error(error)}. Correct it."
        ) from None


def describe_experiment(experiment: Experiment) -> dict[str, Any]:
    """All that decides what one run of the experiment gives."""
    kind = next(base for base in type(experiment).__mro__ if base.__module__.startswith("vot."))
    settings = experiment.dump(ignore=("analyses", "repetitions", "early_stop"))
    for transformer in settings.get("transformers") or []:
        # Stored records hold a digest of these settings, with the class paths of release 0.1.0.
        transformer["type"] = transformer["type"].replace("cocolot.toolkit.patches.", "cocolot.toolkit.")
    return {"kind": kind.__name__, **settings}


def list_missing_trackers(directory: Path, registries: list[str]) -> list[str]:
    """The presets that none of the workspace's registries lists."""
    try:
        listed = Registry(registries, root=str(directory.absolute())).identifiers()
    except (configparser.Error, yaml.YAMLError, TypeError, UnicodeError) as error:
        raise CocolotError(
            f"The trackers of {directory} cannot be read: {format_error(error)}. Correct the file."
        ) from None
    return [name for name in preset_names() if get_tracker_identifier(name) not in listed]


def register_presets(directory: Path, registries: list[str]) -> list[str]:
    """Lists every preset, without touching what the user wrote. Returns the registries that config.yaml must name."""
    if not list_missing_trackers(directory, registries):
        return registries
    main = directory / "trackers.ini"
    if main.exists() and main.read_bytes().strip():
        registries = _add_registry(registries, main.name)
        main = directory / "cocolot.ini"
    others = [entry for entry in registries if Path(entry) != Path(main.name)]
    if names := list_missing_trackers(directory, others):
        if main.exists() and (existing := main.read_text("utf-8")).strip():
            # Only missing sections are added, as the user may have edited the others.
            text = format_registry(list_missing_trackers(directory, [*others, main.name]))
            write_text(main, existing + text.removeprefix(format_registry([])))
        else:
            write_text(main, format_registry(names))
        registries = _add_registry(registries, main.name)
    return registries


def _add_registry(registries: list[str], name: str) -> list[str]:
    return registries if Path(name) in map(Path, registries) else [*registries, f"./{name}"]
