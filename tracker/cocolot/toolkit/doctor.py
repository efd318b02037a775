"""Checks of an installation. Each returns what it found, or raises the cause and the remedy."""

import math
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from cocolot.errors import CocolotError, abridge
from cocolot.runtime.settings import Runtime
from cocolot.toolkit.registry import format_registry, get_tracker_identifier, resolve_preset_name
from cocolot.tracker import Tracker

# The toolkit is imported inside the checks, since one of them is that it imports.
if TYPE_CHECKING:
    import vot.dataset
    import vot.tracker

ROUND_TRIP_FRAME_COUNT = 5


@dataclass(frozen=True)
class CheckResult:
    subject: str
    state: Literal["ok", "failed", "skipped"]
    text: str


def run_checks(tracker: str, workspace: Path | None) -> Iterator[CheckResult]:
    """`tracker` is a preset, or with a `workspace` a section of its trackers.ini."""
    results: dict[str, CheckResult] = {}
    # A section may set its own preset and weights, which only the round trip can try.
    weights = None if workspace and not _is_preset(tracker) else lambda: check_weights(tracker)
    contents = None if workspace is None else lambda: check_workspace(workspace, tracker)
    checks: list[tuple[str, Callable[[], str] | None, list[str], str]] = [
        ("Device", check_device, [], ""),
        ("Weights", weights, ["Device"], "The round trip loads them."),
        ("Toolkit", check_toolkit, [], ""),
        ("Workspace", contents, ["Toolkit"], "Give --workspace."),
        ("TraX", lambda: check_round_trip(tracker, workspace), ["Device", "Weights", "Toolkit", "Workspace"], ""),
    ]
    for subject, check, prerequisites, skip_reason in checks:
        if failed := [name for name in prerequisites if results[name].state == "failed"]:
            check, skip_reason = None, f"Mend this first: {', '.join(failed)}."
        results[subject] = _run_check(subject, check) if check else CheckResult(subject, "skipped", skip_reason)
        yield results[subject]


def _run_check(subject: str, check: Callable[[], str]) -> CheckResult:
    try:
        return CheckResult(subject, "ok", check())
    except CocolotError as error:
        return CheckResult(subject, "failed", str(error))
    except Exception as error:  # A broken installation can raise anything.
        hint = "Install CoCoLoT again, in a new virtual environment."
        return CheckResult(subject, "failed", f"{type(error).__name__}: {error}. {hint}")


def _is_preset(name: str) -> bool:
    try:
        return bool(resolve_preset_name(name))
    except CocolotError:
        return False


def check_device() -> str:
    import torch

    from cocolot.runtime.engine import resolved_precision

    runtime = Runtime.create()
    device = runtime.torch_device
    try:
        torch.ones(2, device=device).sum().item()
    except RuntimeError as error:
        raise CocolotError(
            f"{device} cannot run torch {torch.__version__}: {str(error).splitlines()[0]}. Install a build of torch "
            "for this GPU and its driver, or set COCOLOT_DEVICE=cpu."
        ) from None
    where = torch.cuda.get_device_name(device) if device.type == "cuda" else f"CPU, {runtime.threads} thread(s)"
    text = f"{where}, {resolved_precision(runtime)}, torch {torch.__version__}."
    if runtime.device == "auto" and device.type == "cpu" and shutil.which("nvidia-smi"):
        text += " An NVIDIA driver is installed, but torch sees no GPU. To use one, install a CUDA build that suits it."
    return text


def check_weights(preset: str) -> str:
    loaded = Tracker(preset).preset
    return f"{preset} loads: {', '.join([*loaded.members, *filter(None, [loaded.verifier])])}."


def check_toolkit() -> str:
    pins = [line.split("==") for line in metadata.requires("cocolot") or [] if "==" in line and ";" not in line]
    installed = {package.name.lower().replace("_", "-"): package.version for package in metadata.distributions()}
    for name, version in pins:
        if installed.get(name) != version:
            raise CocolotError(
                f"CoCoLoT needs {name} {version}, but finds {installed.get(name, 'none')}. "
                f"Run `pip install {' '.join(map('=='.join, pins))}`."
            )
    from cocolot.toolkit.patches import plugin

    if plugin.__name__ not in {point.module for point in metadata.entry_points(group="vot_experiment")}:
        raise CocolotError("The toolkit does not find CoCoLoT's plugin. Install CoCoLoT again with pip.")
    if not plugin.enabled():
        raise CocolotError("The plugin is off, so long-term and supervised stacks cannot run. Unset COCOLOT_PLUGIN.")
    return f"{', '.join(map(' '.join, pins))}, with the plugin."


def check_workspace(directory: Path, tracker: str) -> str:
    from cocolot.toolkit.workspace.directory import open_workspace

    workspace = open_workspace(directory)
    _find_listed_tracker(directory, tracker)
    if errors := [
        f"{sequence.name} ({error_text})"
        for sequence in workspace.dataset
        if (error_text := _find_sequence_error(sequence))
    ]:
        raise CocolotError(
            f"Sequences are incomplete: {abridge(errors)}. Restore their files, and if the data set has moved, run "
            "`cocolot workspace DIR --data PATH` again."
        )
    if not os.access(directory, os.W_OK):
        raise CocolotError(f"{directory} is read-only, so no result can be saved. Change its permissions, or copy it.")
    frame_count = sum(map(len, workspace.dataset))
    experiments = ", ".join(workspace.stack.experiments)
    return f"{len(workspace.dataset)} sequence(s), {frame_count} frames, experiments {experiments}."


def _find_sequence_error(sequence: vot.dataset.Sequence) -> str | None:
    try:
        files = [frame.filename(channel) for frame in sequence for channel in sequence.channels()]
    except Exception as error:  # The toolkit raises many kinds, assertions among them.
        return f"the toolkit cannot load it: {error}"
    if missing := [file for file in files if not Path(file).is_file() or Path(file).stat().st_size == 0]:
        return f"{len(missing)} frame(s) missing or empty, from {Path(missing[0]).name}"
    label_count = max(len(sequence.object(name)) for name in sequence.objects())
    return f"{len(sequence)} frames for {label_count} labels" if label_count > len(sequence) else None


def _find_listed_tracker(directory: Path, tracker: str) -> vot.tracker.Tracker:
    from cocolot.toolkit.workspace.directory import find_tracker, open_workspace

    name = get_tracker_identifier(resolve_preset_name(tracker)) if _is_preset(tracker) else tracker
    return find_tracker(open_workspace(directory), name)


def check_round_trip(tracker: str, workspace: Path | None) -> str:
    """Starts the tracker as `vot test` does, and has it follow a synthetic target."""
    from trax import TraxException
    from vot.dataset import load_sequence
    from vot.region import calculate_overlap
    from vot.tracker import ObjectQuery, Registry, TrackerException

    from cocolot.data.scenes import THERMAL

    with tempfile.TemporaryDirectory() as temporary_directory:
        sequence = load_sequence(
            str(replace(THERMAL[1], length=ROUND_TRIP_FRAME_COUNT).write(Path(temporary_directory)))
        )
        if workspace:
            entry = _find_listed_tracker(workspace, tracker)
        else:
            Path(temporary_directory, "trackers.ini").write_text(
                format_registry([resolve_preset_name(tracker)]), "utf-8"
            )
            (entry,) = Registry([temporary_directory])
        try:
            with entry.runtime() as runtime:
                (statuses,), _ = runtime.run(sequence, [ObjectQuery(sequence.groundtruth(0), {}, 0)])
        except (TrackerException, TraxException, OSError, TypeError) as error:
            where = f"its section of {entry.source}" if workspace else "the COCOLOT_* variables"
            raise CocolotError(f"{entry.identifier} did not answer: {str(error).rstrip('.')}. Check {where}.") from None
        region, properties = statuses[-1]
        if not math.isfinite(confidence := float(properties.get("confidence", math.nan))):
            raise CocolotError(f"{entry.identifier} sends no confidence. Send one as a property of each object.")
        overlap = calculate_overlap(region, sequence.groundtruth(ROUND_TRIP_FRAME_COUNT - 1))
    return f"{entry.identifier} tracked {len(statuses)} frames: overlap {overlap:.2f}, confidence {confidence:.2f}."
