"""The provenance record of a workspace's results, which is stored beside each sequence's result files."""

import os
import shlex
from pathlib import Path

from vot.dataset import Sequence
from vot.experiment import Experiment, UnsupervisedExperiment
from vot.region import Rectangle, is_special
from vot.tracker import Tracker

from cocolot.data.digests import digest_file, digest_files, digest_value
from cocolot.data.writer import FINGERPRINT_KEY, compute_fingerprint
from cocolot.fusion.preset import load_preset
from cocolot.runs import provenance
from cocolot.runs.provenance import Record, Settings
from cocolot.runs.source_code import digest_module
from cocolot.runtime.settings import Runtime
from cocolot.toolkit.patches.privacy import get_registry_entry
from cocolot.toolkit.registry import SERVER
from cocolot.toolkit.workspace.configuration import describe_experiment

RECORD_FILE = "settings.json"
TASK_CHANGED = "the frames, labels or experiment have changed since the run"


def is_cocolot_tracker(tracker: Tracker) -> bool:
    return bool(get_registry_entry(tracker)["command"] == SERVER)


def describe_tracker(tracker: Tracker) -> Settings:
    """Return all that determines the tracker's results."""
    entry = get_registry_entry(tracker)
    variables = os.environ | entry["env"]
    registry_directory = Path(tracker.source).parent
    paths = tracker._args.get("paths", [])
    paths = paths.split(os.pathsep) if isinstance(paths, str) else paths
    inherited = filter(None, variables.get("PYTHONPATH", "").split(os.pathsep))
    search_path = [*(str(registry_directory / path) for path in ("", *paths)), *inherited]
    if not is_cocolot_tracker(tracker):
        return _describe_external(tracker, search_path)
    name = variables.get("COCOLOT_PRESET") or "CoCoLoT"
    preset = load_preset(registry_directory / name if (registry_directory / name).is_file() else name)
    runtime = Runtime.create(precision=variables.get("COCOLOT_PRECISION"), weights=variables.get("COCOLOT_WEIGHTS"))
    options = {key: value for key in ("channel", "absent") if (value := variables.get(f"COCOLOT_{key.upper()}"))}
    return provenance.describe_preset(preset, runtime, search_path) | options


def describe_task(experiment: Experiment, source: Sequence, sequence: Sequence) -> Settings:
    """Describe the experiment, the frames, and the labels that steer a run: in one pass, only the first.

    `sequence` is what the experiment has made of the workspace's `source`.
    """
    # Before 0.3.0, generated sequences had NaN in place of an empty box. Both mean absent.
    is_generated = bool(source.metadata(FINGERPRINT_KEY))
    labels = {}
    for identifier in sequence.objects():
        regions = [
            (index, region)
            for index, region in enumerate(sequence.object(identifier))
            if not is_special(region) and not (is_generated and isinstance(region, Rectangle) and region.is_empty())
        ]
        steering = regions[:1] if isinstance(experiment, UnsupervisedExperiment) else regions
        labels[identifier] = [(index, str(region)) for index, region in steering]
    channels = {name: [Path(frame.filename(name)) for frame in source] for name in source.channels()}
    fingerprint = source.metadata(FINGERPRINT_KEY) or compute_fingerprint(channels)
    task = {"definition": digest_value([describe_experiment(experiment), fingerprint, len(sequence), labels])}
    paths = [path for name in sorted(channels) for path in channels[name]]
    return task | {"frames": digest_files(paths)}


def write_record(directory: Path, tracker: Settings, task: Settings) -> None:
    provenance.write_record(directory / RECORD_FILE, Record(tracker, task, _digest_result_files(directory)))


def read_record(directory: Path) -> Record | None:
    """Return None if there is none, or if results have been written or edited since, as by `vot evaluate --force`."""
    record = provenance.read_record(directory / RECORD_FILE)
    return record if record and _digest_result_files(directory).items() <= record.files.items() else None


def list_result_files(directory: Path) -> list[Path]:
    return sorted(path for path in directory.glob("[!.]*") if path.suffix in (".bin", ".txt", ".value"))


def _describe_external(tracker: Tracker, search_path: list[str]) -> Settings:
    """Another tracker's registry entry may hold secrets, so only digests are stored."""
    entry = get_registry_entry(tracker)
    values = {key: value for key, value in entry.items() if key not in ("label", "timeout", "env")}
    values |= {f"env_{name}": value for name, value in entry["env"].items()}
    digest = None
    if tracker.protocol == "traxpython":
        digest = digest_module(entry["command"], search_path)
    elif tracker.protocol == "trax":
        # The interpreter is not part of the tracker, and may differ between machines.
        arguments = map(Path, shlex.split(entry["command"]))
        digest = digest_files([path for path in arguments if path.is_file() and not path.name.startswith("python")])
    return {key: digest_value(value) for key, value in values.items()} | {"code": {"command": digest} if digest else {}}


def _digest_result_files(directory: Path) -> dict[str, str]:
    return {path.name: digest_file(path) for path in list_result_files(directory)}
