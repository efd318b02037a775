"""Times one tracker through its API, in a new process so that its start-up and its peak memory are its own."""

import resource
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

import cv2

from cocolot.benchmark import peers
from cocolot.benchmark.sequences import erase_target, read_first_box
from cocolot.media.frames import list_frame_files, read_image
from cocolot.multi import MultiTracker
from cocolot.tracker import Tracker

LOSING, SEARCHING = 6, 18
# A tracker that has had this many seconds starts no further sequence.
TIME_BUDGET_SECONDS = 40


@dataclass
class Timing:
    """Seconds, and bytes. `full` are the `frames` on which every part ran and learned; `searching` are further ones.

    `cpu_time` is that of all threads over all `frames`, decoding aside. `decoding_cpu_time` is a mean for one frame.
    """

    start_up: float
    inits: list[float] = field(default_factory=list)
    frames: list[float] = field(default_factory=list)
    full: list[float] = field(default_factory=list)
    searching: list[float] = field(default_factory=list)
    decoding: list[float] = field(default_factory=list)
    peak_memory: int | None = None
    cpu_time: float = 0.0
    decoding_cpu_time: float = 0.0


def time_api(name: str, sequences: Sequence[Path], frames: int, models: Path | None, launched: float) -> Timing:
    tracker: Any
    if name in peers.MODELS:
        tracker = peers.OpenCvPeer(name, models or Path())
    else:
        tracker = peers.StockSam() if name == peers.STOCK else Tracker(name)
    timing = Timing(time.time() - launched)
    cpu_times: list[float] = []
    decoding_cpu_times: list[float] = []
    for directory in sequences:
        if sum(timing.frames) > TIME_BUDGET_SECONDS:
            break
        files, box = list_frame_files(directory / "color")[:frames], read_first_box(directory)
        for file in files:
            image = _time_call(timing.decoding, read_image, file, cpu_times=decoding_cpu_times)
            if name in peers.MODELS:
                image = cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
            if file == files[0]:
                _time_call(timing.inits, tracker.init, image, box)
                continue
            _time_call(timing.frames, tracker.update, image, cpu_times=cpu_times)
            requests = _list_requests(tracker)
            if (
                requests & {"verify", "describe"}
                and "search" not in requests
                and tracker.explain()["decision"]["learn"]
            ):
                timing.full.append(timing.frames[-1])
    if name == peers.STOCK:
        del timing.frames[: peers.STOCK_WARM_UP]
    elif isinstance(tracker, Tracker) and tracker.preset.policy["name"] == "guarded":
        image, box = read_image(list_frame_files(sequences[0] / "color")[0]), read_first_box(sequences[0])
        tracker.init(image, box)
        empty = erase_target(image, box)
        for _ in range(LOSING + SEARCHING):
            _time_call(timing.searching, tracker.update, empty)
            if "search" not in _list_requests(tracker):
                timing.searching.pop()
    timing.cpu_time, timing.decoding_cpu_time = sum(cpu_times[-len(timing.frames) :]), fmean(decoding_cpu_times)
    timing.peak_memory = _get_peak_memory()
    return timing


def time_many_targets(name: str, directory: Path, target_count: int, launched: float) -> Timing:
    """All targets start on the labelled object, so each is as hard as the one of `time_api`."""
    tracker, box = MultiTracker(name), read_first_box(directory)
    timing = Timing(time.time() - launched)
    cpu_times: list[float] = []
    images = map(read_image, list_frame_files(directory / "color"))
    first_image = next(images)
    for index in range(target_count):
        # Distinct boxes keep the targets from sharing any crop.
        _time_call(timing.inits, tracker.add, index, first_image, box.shifted((index / target_count, 0)))
    for image in images:
        _time_call(timing.frames, tracker.update, image, cpu_times=cpu_times)
    timing.cpu_time, timing.peak_memory = sum(cpu_times), _get_peak_memory()
    return timing


def _get_peak_memory() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _list_requests(tracker: Any) -> set[str]:
    return {entry["ask"] for entry in tracker.explain()["evidence"]} if isinstance(tracker, Tracker) else set()


def _time_call(seconds: list[float], call: Any, *arguments: Any, cpu_times: list[float] | None = None) -> Any:
    start_cpu_time, start = time.process_time(), time.perf_counter()
    answer = call(*arguments)
    seconds.append(time.perf_counter() - start)
    if cpu_times is not None:
        cpu_times.append(time.process_time() - start_cpu_time)
    return answer
