"""Times presets on a machine that has no weights and no footage, such as a GPU server without a network.

    python benchmarks/without_weights.py CoCoLoT STUDY/CoCoLoT/plain/0/*.jsonl
    python benchmarks/without_weights.py CoCoLoT STUDY/CoCoLoT/plain/0/*.jsonl --targets 8
    python benchmarks/without_weights.py CoCoLoT-paper

The networks get randomly initialized weights, which cost what real ones do. Given logs that `cocolot study` wrote
elsewhere, the components replay the logged calls and verdicts on a synthetic 720p video with a target at the logged
boxes. With `--targets`, that many logs share one video.
"""

import argparse
import json
import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import batched
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from pydantic import TypeAdapter

from cocolot import Box, MultiTracker
from cocolot.benchmark.forced_updates import write_forced_update_preset
from cocolot.fusion.base import Decision, Evidence, Policy, PolicySettings
from cocolot.fusion.preset import Preset, load_preset
from cocolot.geometry.frame import Pixels
from cocolot.nets.pixels import typical_picture
from cocolot.nets.seeded import install_seeded, write_seeded_hub

WIDTH, HEIGHT, FRAME_COUNT = 1280, 720, 300

type Log = list[dict[str, Any]]


class ScriptSettings(PolicySettings):
    """Each target replays the log that starts at its box."""

    logs: list[Log]

    @property
    def needs_motion(self) -> bool:
        return True

    def start(self, box: Box, frame: Box) -> Policy:
        return Script(iter(max(self.logs, key=lambda log: box.iou(read_boxes(log)[0]))))


class Script(Policy):
    def __init__(self, log: Iterator[dict[str, Any]]) -> None:
        self.log = log

    def decide(self, evidence: Evidence) -> Decision:
        line = next(self.log)
        for entry in line["evidence"]:
            match entry["ask"]:
                case "propose":
                    evidence.propose(entry["member"], Box(*entry["around"]))
                case "search":
                    evidence.search(entry["member"], entry["size"], entry["turn"])
                case "describe":
                    evidence.describe([Box(*box) for box in entry["boxes"]])
                case "camera_motion":
                    evidence.estimate_camera_motion()
                case "flow":
                    evidence.estimate_flow(entry["shift"])
        decision = TypeAdapter(Decision).validate_python(line["decision"] | {"candidates": ()})
        # Randomly initialized weights give other alternatives than the logged ones.
        return replace(decision, verdicts=tuple(replace(verdict, candidate_index=0) for verdict in decision.verdicts))


def read_boxes(log: Log) -> list[Box]:
    """The target's box on each frame. The log has no line for the first frame, which repeats the second's."""
    return [Box(*line["decision"]["box"]).clipped(WIDTH, HEIGHT) for line in [log[0], *log]]


def render_frames(tracks: Sequence[list[Box]]) -> Iterator[Pixels]:
    background = cv2.resize(typical_picture(512)[0].numpy(), (WIDTH, HEIGHT)) // 2 + 64
    target = typical_picture(128)[0].numpy()
    for boxes in zip(*tracks, strict=False):
        image = background.copy()
        for x, y, w, h in boxes:
            transform = np.array([[w / 128, 0, x], [0, h / 128, y]])
            cv2.warpAffine(target, transform, (WIDTH, HEIGHT), image, borderMode=cv2.BORDER_TRANSPARENT)
        yield image


def time_run(preset: Preset, tracks: Sequence[list[Box]]) -> list[float]:
    """The seconds of the initialisation, then those of each frame."""
    tracker, seconds = MultiTracker(preset), list[float]()
    for image in render_frames(tracks):
        start = time.perf_counter()
        if seconds:
            tracker.update(image)
        else:
            for index, track in enumerate(tracks):
                tracker.add(index, image, track[0])
        seconds.append(time.perf_counter() - start)
    return seconds


def plan_runs(preset: Preset, log_paths: list[Path], target_count: int) -> Iterator[tuple[Preset, list[list[Box]]]]:
    for paths in batched(log_paths, target_count, strict=True):
        logs = [[json.loads(line) for line in path.read_text().splitlines()[:FRAME_COUNT]] for path in paths]
        policy = {"name": f"{__name__}.{ScriptSettings.__name__}", "logs": logs}
        yield preset.model_copy(update={"policy": policy}), list(map(read_boxes, logs))
    if not log_paths:
        track = [Box(300 + 2 * index, 200 + index, 90, 70) for index in range(FRAME_COUNT)]
        offsets = [(index % 4 * 100, index // 4 * 80) for index in range(target_count)]
        yield preset, [[box.shifted(offset) for box in track] for offset in offsets]


def print_timings(name: str, runs: list[tuple[Preset, list[list[Box]]]]) -> None:
    # The first run captures the graphs, and is not counted.
    _, *seconds = (time_run(*run) for run in [runs[0], *runs])
    frames = 1000 * np.concatenate([run[1:] for run in seconds])
    print(
        f"{name}: {len(frames)} frames, mean {frames.mean():.2f} ms ({1000 / frames.mean():.0f} FPS), "
        f"99% {np.percentile(frames, 99):.1f} ms, initialisation {np.mean([run[0] for run in seconds]):.2f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("preset")
    parser.add_argument("logs", nargs="*", type=Path)
    parser.add_argument("--targets", type=int, default=1, help="the number of targets in each video")
    arguments = parser.parse_args()
    if arguments.targets < 1 or len(arguments.logs) % arguments.targets:
        parser.error(f"--targets must be positive and divide the number of logs, {len(arguments.logs)}")
    with tempfile.TemporaryDirectory() as directory:
        os.environ.update(COCOLOT_CACHE=directory, COCOLOT_WEIGHTS=directory)
        install_seeded(directory)
        write_seeded_hub(Path(directory))
        preset = load_preset(write_forced_update_preset(arguments.preset, Path(directory)))
        print_timings(arguments.preset, list(plan_runs(preset, arguments.logs, arguments.targets)))


if __name__ == "__main__":
    main()
