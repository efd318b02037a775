"""Memory and frame time over a long video and over many initialisations, and many targets against one at a time.

Usage: endurance.py long|inits|targets [PRESET]

`targets` needs COCOLOT_REFERENCE_DATA; the others draw their footage.
"""

import os
import sys
import time
from itertools import islice
from pathlib import Path

import numpy as np
import psutil

from cocolot import Box, MultiTracker, Result, Tracker
from cocolot.data.labels import read_boxes
from cocolot.data.scenes import THERMAL
from cocolot.geometry.box import iou
from cocolot.geometry.frame import Pixels
from cocolot.media.frames import read_frames

# Cuts of one video, and the frame of it on which each starts.
CUTS = {"mot09_id22": 0, "mot09_id7": 61, "mot09_id10": 208}


def megabytes() -> float:
    return psutil.Process().memory_info().rss / 1e6


def footage() -> tuple[list[Pixels], Box]:
    """A drawn sequence forwards and backwards, which can be played round and round."""
    images, boxes = zip(*THERMAL[0].frames(), strict=True)
    return [*images, *images[-2:0:-1]], Box(*map(float, boxes[0]))


def long_video(preset: str) -> None:
    images, box = footage()
    tracker, start = Tracker(preset), time.process_time()
    tracker.init(images[0], box)
    for number in range(1, 20_001):
        tracker.update(images[number % len(images)])
        if number % 1000 == 0:
            spent, start = time.process_time() - start, time.process_time()
            print(f"frame {number}: {megabytes():.0f} MB, {spent:.1f} ms of CPU a frame", flush=True)


def initialisations(preset: str) -> None:
    images, box = footage()
    tracker = Tracker(preset)
    for count in range(1, 101):
        tracker.init(images[0], box)
        tracker.update(images[1])
        if count in (10, 50, 100):
            print(f"{count} initialisations: {megabytes():.0f} MB", flush=True)


def targets(preset: str) -> None:
    data = Path(os.environ["COCOLOT_REFERENCE_DATA"], "data", "longterm")
    video, length = data / "mot09_id22" / "video.mp4", len(read_boxes(data / "mot09_id22" / "groundtruth.txt"))
    truths = {name: read_boxes(data / name / "groundtruth.txt")[: length - first] for name, first in CUTS.items()}
    for groups in ([[name] for name in CUTS], [list(CUTS)]):
        results: dict[object, list[Result]] = {name: [] for name in CUTS}
        tracker, start = MultiTracker(preset), time.perf_counter()
        for names in groups:
            end = max(CUTS[name] + len(truths[name]) for name in names)
            for number, image in enumerate(islice(read_frames(video), end)):
                for name, result in tracker.update(image).items():
                    results[name].append(result)
                for name in names:
                    if number == CUTS[name]:
                        tracker.add(name, image, truths[name][0])
                    elif number == CUTS[name] + len(truths[name]) - 1:
                        tracker.remove(name)
        scores = [
            iou([result.box for result in results[name]], truth[1:])[~np.isnan(truth[1:, 0])].mean()
            for name, truth in truths.items()
        ]
        print(f"{len(groups)} pass(es): {time.perf_counter() - start:.1f} s, AO {np.round(scores, 3)}", flush=True)


if __name__ == "__main__":
    modes = {"long": long_video, "inits": initialisations, "targets": targets}
    if len(sys.argv) < 2 or sys.argv[1] not in modes:
        sys.exit(__doc__)
    modes[sys.argv[1]](sys.argv[2] if len(sys.argv) > 2 else "CoCoLoT")
