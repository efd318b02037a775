"""The benchmark's measurements, one at a time, each in a process of its own."""

import multiprocessing
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from cocolot.benchmark import peers
from cocolot.benchmark.forced_updates import write_forced_update_preset
from cocolot.benchmark.sequences import read_first_box, write_scaled_sequence
from cocolot.benchmark.worker import Timing, time_api, time_many_targets
from cocolot.data.sequence import Sequence
from cocolot.errors import CocolotError
from cocolot.fusion.preset import load_preset
from cocolot.media.threads import QUEUE_SIZE
from cocolot.tracker import Tracker

SIZES = {"320x240": (320, 240), "1080p": (1920, 1080), "4K": (3840, 2160)}
NATIVE = "as given"
AUTHORS_PARTS = {"stark", "superdimp", "mdnet"}
SLOW_FRAME_COUNT = 21
MANY_TARGETS_SIZE, TARGET_COUNT = "1080p", 8


@dataclass(frozen=True)
class Row:
    tracker: str
    size: str
    interface: str
    timing: Timing


def measure_trackers(
    trackers: list[str],
    detailed: list[str],
    source_sequences: list[Sequence],
    frames: int,
    models: Path | None,
    temporary_directory: Path,
) -> Iterator[Row]:
    """Every tracker through the API on all sequences; the `detailed` also on the first one by size and interface."""
    sequences = [
        write_scaled_sequence(source, temporary_directory / f"clip{index}", frames)
        for index, source in enumerate(source_sequences)
    ]
    for name in trackers:
        with _prepare_tracker(name, temporary_directory) as (timed, slow):
            if name == peers.STOCK:
                selected, count = sequences[:1], 1 + peers.STOCK_WARM_UP + peers.STOCK_TIMED
            else:
                selected, count = (sequences[:1], SLOW_FRAME_COUNT) if slow else (sequences, frames)
            yield Row(name, NATIVE, "API", _run_in_subprocess(time_api, timed, selected, count, models, time.time()))
    for label, size in SIZES.items() if detailed else ():
        sequence = write_scaled_sequence(source_sequences[0], temporary_directory / label, frames, size)
        for name in detailed:
            with _prepare_tracker(name, temporary_directory) as (timed, _):
                api = _run_in_subprocess(time_api, timed, [sequence], frames, models, time.time())
                yield Row(name, label, "API", api)
                yield Row(name, label, "command", _time_command(timed, sequence, api))
                yield Row(name, label, "TraX", _run_in_subprocess(_time_trax, timed, sequence, api))
                if label == MANY_TARGETS_SIZE:
                    timing = _run_in_subprocess(time_many_targets, timed, sequence, TARGET_COUNT, time.time())
                    yield Row(name, label, f"API, {TARGET_COUNT} targets", timing)


@contextmanager
def _prepare_tracker(name: str, temporary_directory: Path) -> Iterator[tuple[str, bool]]:
    """Fetches and compiles, untimed. Gives what to time, and whether it has the paper's parts, on seeded weights."""
    if name == peers.STOCK or name in peers.MODELS:
        yield name, False
        return
    preset, before = load_preset(name), os.environ.get("COCOLOT_CACHE")
    seeded = not AUTHORS_PARTS.isdisjoint([*preset.members, preset.verifier])
    try:
        if seeded:
            os.environ["COCOLOT_CACHE"] = str(temporary_directory / "cache")
            if not (temporary_directory / "cache").exists():
                _run_in_subprocess(_seed, temporary_directory / "cache")
        _run_in_subprocess(_load, name)
        yield write_forced_update_preset(name, temporary_directory), seeded
    finally:
        os.environ.pop("COCOLOT_CACHE", None)
        os.environ.update({} if before is None else {"COCOLOT_CACHE": before})


def _run_in_subprocess(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _load(name: str) -> None:
    Tracker(name)


def _seed(cache: Path) -> None:
    from cocolot.nets.seeded import install_seeded

    install_seeded(cache)


def _time_trax(name: str, sequence: Path, api: Timing) -> Timing:
    """The toolkit's clock includes decoding, so the time that `api` took for it is subtracted."""
    from cocolot.toolkit.timing import measure_trax_times

    start_up, seconds, cpu_time = measure_trax_times(name, sequence)
    frame_times = np.subtract(seconds, api.decoding[1:]).tolist()
    return Timing(start_up, frames=frame_times, cpu_time=cpu_time - len(seconds) * api.decoding_cpu_time)


def _time_command(name: str, sequence: Path, api: Timing) -> Timing:
    """Reads the clock as each row of the CSV arrives. Another thread decodes, so only CPU time can leave that out."""
    command = [sys.executable, "-m", "cocolot", "track", str(sequence / "color"), "--tracker", name, "--out", "-"]
    start = time.perf_counter()
    box = ",".join(map(str, read_first_box(sequence)))
    with subprocess.Popen([*command, f"--box={box}"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout and process.stderr
        monitor = psutil.Process(process.pid)
        samples = [(time.perf_counter(), sum(monitor.cpu_times()[:2])) for _ in process.stdout][1:]
        if process.wait():
            raise CocolotError(f"`cocolot track` failed: {process.stderr.read().decode(errors='replace').strip()}")
    arrivals, cpu_times = zip(*samples, strict=True)
    # The frames that are read ahead were decoded before the first row.
    decoded_count = len(samples) - 1 - (QUEUE_SIZE + 1)
    cpu_time = cpu_times[-1] - cpu_times[0] - decoded_count * api.decoding_cpu_time
    return Timing(arrivals[0] - start, frames=np.diff(arrivals).tolist(), cpu_time=cpu_time)
