"""Plays sequences at 30 FPS to real-time mode, and to the synchronous tracker dropping frames. Keep the machine idle.

Each mode takes the newest frame whenever it is free. Latency runs from a frame's arrival to its result, over the frames
that were taken. AO is the mean over sequences of the mean IoU on the frames with the target, after the first. A taken
frame is scored with its own box, however late that came, and a dropped frame keeps the last box. Frames are decoded
beforehand, and playback starts with the first frame, so it runs on during initialization.
"""

import argparse
import hashlib
import sys
import time
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tabulate import tabulate

from cocolot import Box, MultiTracker, RealTimeMultiTracker
from cocolot.benchmark.table import describe_hardware
from cocolot.data.discovery import load_targets
from cocolot.geometry.box import iou
from cocolot.geometry.frame import Pixels

FRAME_RATE = 30
WARM_UP_FRAME_COUNT = 10


class Playback(NamedTuple):
    """`boxes` has an item for each frame. The others, in seconds, have one for each update."""

    boxes: list[Box]
    latencies: list[float]
    update_durations: list[float]


def play_frames(
    tracker: MultiTracker | RealTimeMultiTracker, images: list[Pixels], box: Box, excludes_init: bool = False
) -> Playback:
    start_time = time.perf_counter()
    playback = Playback([tracker.add("target", images[0], box, timestamp=0).box], [], [])
    if excludes_init:
        if isinstance(tracker, RealTimeMultiTracker):
            tracker.wait_until_idle()
        start_time = time.perf_counter()
    while (next_index := len(playback.boxes)) < len(images):
        time.sleep(max(start_time + next_index / FRAME_RATE - time.perf_counter(), 0))
        call_time = time.perf_counter()
        frame_index = min(max(int((call_time - start_time) * FRAME_RATE), next_index), len(images) - 1)
        result = tracker.update(images[frame_index], frame_index / FRAME_RATE)["target"]
        end_time = time.perf_counter()
        playback.boxes.extend([*[playback.boxes[-1]] * (frame_index - next_index), result.box])
        playback.latencies.append(end_time - start_time - frame_index / FRAME_RATE)
        playback.update_durations.append(end_time - call_time)
    tracker.remove("target")
    if isinstance(tracker, RealTimeMultiTracker):
        tracker.wait_until_idle()
    return playback


def summarize_mode(playbacks: list[Playback], overlaps: list[float]) -> dict[str, float]:
    latencies = 1000 * np.concatenate([playback.latencies for playback in playbacks])
    update_durations = 1000 * np.concatenate([playback.update_durations for playback in playbacks])
    return {
        "Median latency ms": np.median(latencies),
        "99% latency ms": np.percentile(latencies, 99),
        "99% update ms": np.percentile(update_durations, 99),
        "Dropped %": 100 - 100 * len(latencies) / sum(len(playback.boxes) - 1 for playback in playbacks),
        "AO": np.nanmean(overlaps),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a directory of labelled sequences")
    parser.add_argument("--tracker", default="CoCoLoT", help="a preset or a TOML file")
    parser.add_argument("--sequences", type=int, help="play this many: those whose names have the lowest SHA-256")
    parser.add_argument("--frames", type=int, default=300, help="the most frames of each sequence (default: 300)")
    parser.add_argument("--worker-threads", type=int, help="real-time mode's `threads`")
    parser.add_argument("--exclude-init", action="store_true", help="start playback after initialization")
    arguments = parser.parse_args()
    sequences = sorted(
        load_targets(arguments.data).sequences, key=lambda item: hashlib.sha256(item.labels.name.encode()).digest()
    )[: arguments.sequences]
    real_time_tracker = RealTimeMultiTracker(arguments.tracker, frame_rate=FRAME_RATE, threads=arguments.worker_threads)
    trackers = {"Synchronous": MultiTracker(arguments.tracker, frame_rate=FRAME_RATE), "Real-time": real_time_tracker}
    playbacks: dict[str, list[Playback]] = {mode: [] for mode in trackers}
    overlaps: dict[str, list[float]] = {mode: [] for mode in trackers}
    with closing(real_time_tracker):
        for sequence in sequences:
            images = list(islice(sequence.read_frames(), arguments.frames))
            true_boxes = sequence.labels.boxes[1 : len(images)]
            for mode, tracker in trackers.items():
                if sequence is sequences[0]:
                    play_frames(tracker, images[:WARM_UP_FRAME_COUNT], sequence.start_box, excludes_init=True)
                playbacks[mode].append(
                    playback := play_frames(tracker, images, sequence.start_box, arguments.exclude_init)
                )
                overlaps[mode].append(iou(playback.boxes[1:], true_boxes)[~np.isnan(true_boxes[:, 0])].mean())
            print(sequence.labels.name, *(f"{mode} {overlaps[mode][-1]:.3f}" for mode in trackers), file=sys.stderr)
    rows = [{"Mode": mode, **summarize_mode(playbacks[mode], overlaps[mode])} for mode in trackers]
    print(f"{describe_hardware()}; {len(sequences)} sequences\n")
    print(tabulate(rows, "keys", "github", floatfmt=("", ".1f", ".1f", ".1f", ".1f", ".3f")))


if __name__ == "__main__":
    main()
