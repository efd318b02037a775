"""Timing a preset as the toolkit sees it."""

import tempfile
import time
from pathlib import Path

import psutil
from vot.dataset import load_sequence
from vot.tracker import ObjectStatus, Registry

from cocolot.toolkit.registry import format_registry, resolve_preset_name


def measure_trax_times(preset: str, sequence_directory: Path) -> tuple[float, list[float], float]:
    """Return the seconds from process start to the first reply, the toolkit's time for each later frame, and the
    server's CPU time over those frames."""
    sequence = load_sequence(str(sequence_directory))
    with tempfile.TemporaryDirectory() as temporary_directory:
        Path(temporary_directory, "trackers.ini").write_text(format_registry([resolve_preset_name(preset)]), "utf-8")
        (entry,) = Registry([temporary_directory])
        start = time.perf_counter()
        with entry.runtime() as runtime:
            runtime.initialize(sequence.frame(0), [ObjectStatus(sequence.groundtruth(0), {})])
            start_up, start_cpu_time = time.perf_counter() - start, _get_child_cpu_time()
            times = [runtime.update(sequence.frame(index), [])[1] for index in range(1, len(sequence))]
            return start_up, times, _get_child_cpu_time() - start_cpu_time


def _get_child_cpu_time() -> float:
    return sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children(recursive=True))
