"""The record of what produced a result: the tracker's settings, code and weights, and the input."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from cocolot import __version__
from cocolot.data.digests import digest_files
from cocolot.fusion import parts
from cocolot.fusion.preset import Preset
from cocolot.fusion.weights import get_weight_digests
from cocolot.media.write.atomic import write_atomically
from cocolot.runs.source_code import digest_module
from cocolot.runtime.settings import Runtime

Settings = dict[str, Any]

# Tables of digests. An entry is missing where a file is not available, or in a record from before 0.3.0.
DIGEST_TABLES = ("code", "weights")


@dataclass(frozen=True)
class Record:
    """`tracker` and `task` describe the two inputs of a job. `files` holds the digest of each result file."""

    tracker: Settings
    task: Settings
    files: dict[str, str] = field(default_factory=dict)

    @property
    def is_from_other_release(self) -> bool:
        return self.tracker.get("version", __version__) != __version__

    def diff_tracker(self, current: Settings) -> list[str]:
        """Return the dotted names of the tracker's settings that differ from `current`."""
        names = diff_settings(
            *({k: v for k, v in s.items() if k not in DIGEST_TABLES} for s in (self.tracker, current))
        )
        for table in DIGEST_TABLES:
            old, new = self.tracker.get(table, {}), current.get(table, {})
            names += [f"{table} of {key}" for key in sorted(old.keys() & new.keys()) if old[key] != new[key]]
        return names

    def diff_task(self, current: Settings) -> list[str]:
        """Return the recorded keys of the task that differ from `current`. Earlier releases recorded fewer keys."""
        return [key for key, value in self.task.items() if current.get(key) != value]


def describe_preset(preset: Preset, runtime: Runtime, search_path: Sequence[str] = ()) -> Settings:
    """Return all that determines the results of `preset`. Its parts' modules are also looked for in `search_path`."""
    names = {name: parts.MEMBERS.get(name.lower(), name) for name in preset.members}
    if verifier := preset.verifier:
        names[verifier] = parts.VERIFIERS.get(verifier.lower(), verifier)
    policy_name = str(preset.policy.get("name"))
    names[policy_name] = parts.POLICIES.get(policy_name.lower(), policy_name)
    modules = {name: path.partition(":")[0] if ":" in path else path.rpartition(".")[0] for name, path in names.items()}
    code = {
        name: digest_module(module, search_path) for name, module in ({"cocolot": "cocolot.multi"} | modules).items()
    }
    contents = json.loads(json.dumps(preset.model_dump(), default=str))
    return {
        "version": __version__,
        "precision": runtime.precision,
        "preset": contents,
        "code": {name: digest for name, digest in code.items() if digest},
        "weights": get_weight_digests(preset, runtime) | dict(_digest_named_files("preset", contents)),
    }


def diff_settings(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """Return the dotted names of the values that differ."""
    names = []
    for key in sorted(old.keys() | new.keys()):
        before, after = old.get(key), new.get(key)
        if isinstance(before, dict) and isinstance(after, dict):
            names += [f"{key}.{name}" for name in diff_settings(before, after)]
        elif before != after:
            names.append(key)
    return names


def write_record(path: Path, record: Record) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(json.dumps(asdict(record), indent=1) + "\n", "utf-8")


def read_record(path: Path) -> Record | None:
    """Return None if `path` is missing or is not a record. Both formats of releases 0.1.0 to 0.2.1 are migrated."""
    try:
        stored = json.loads(path.read_text("utf-8"))
        if "tracker" not in stored:
            return _migrate_study_record(stored)
        task = {"definition": stored["task"]} if isinstance(stored["task"], str) else stored["task"]
        return Record(dict(stored["tracker"]), dict(task), dict(stored["files"]))
    except OSError, KeyError, TypeError, ValueError:
        return None


def _migrate_study_record(stored: Settings) -> Record:
    def select(keys: Iterable[str]) -> Settings:
        return {key: stored[key] for key in keys}

    tracker = select(("version", "precision")) | {"preset": select(("members", "verifier", "policy", "parts"))}
    task = select(("first_frame", "first_box")) | {
        "frame_count": stored["frames"],
        "byte_count": stored["footage_bytes"],
    }
    return Record(tracker, task)


def _digest_named_files(name: str, value: Any) -> Iterator[tuple[str, str]]:
    """Yield the digest of each file that a setting names, such as a member's checkpoint or fitted parameters."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _digest_named_files(f"{name}.{key}", item)
    elif isinstance(value, str) and ("." in value or "/" in value) and (path := Path(value).expanduser()).is_file():
        yield name, digest_files([path])
