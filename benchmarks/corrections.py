"""Counts the corrections that a simulated user needs, beside linear interpolation and OpenCV's restarted trackers.

A frame is wrong if the target is present, and its box is not visible or has an IoU under 0.5. The user inspects all
frames from the lowest confidence up, gives the true box on the first wrong one, and repeats until at most 5% of the
frames are wrong. Interpolation takes the fewest evenly spaced boxes that reach 5%. OpenCV's trackers are restarted on
each wrong frame. No method's first box counts.

Each sequence's counts are stored in --out under a digest of their inputs, so a repeated command runs only what is
missing, and a changed tracker reuses the baselines.
"""

import argparse
import json
import sys
import time
from bisect import bisect
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from tabulate import tabulate

from cocolot import CocolotError, MultiTracker, Result
from cocolot.benchmark.peers import STOCK, OpenCvPeer, list_installed_peers
from cocolot.data.digests import digest_files, digest_value
from cocolot.data.discovery import load_dataset
from cocolot.data.sequence import Sequence
from cocolot.fusion.preset import load_preset
from cocolot.geometry.box import Box, iou
from cocolot.geometry.frame import Frame
from cocolot.labelling.backward import plan_spans, track_backward
from cocolot.labelling.forward import ForwardPass
from cocolot.labelling.store import TrackStore
from cocolot.media.frame_result import FrameResult
from cocolot.media.frames import Source
from cocolot.media.targets import Annotation
from cocolot.media.write.atomic import write_atomically
from cocolot.runs.pool import run_jobs
from cocolot.runs.provenance import describe_preset
from cocolot.runs.source_code import digest_module
from cocolot.runs.splits import hash_name
from cocolot.runtime.settings import Runtime

MIN_IOU, MAX_WRONG_FRACTION = 0.5, 0.05
# Its occlusion is not labelled.
EXCLUDED_SEQUENCES = {"otb_bird1"}
TARGET_NAME = "it"
CORRECTIONS, INSPECTED, SECONDS = "Corrections", "Frames inspected", "Processor seconds"

type Boxes = NDArray[np.float64]


def find_wrong_frames(boxes: Boxes, truth: Boxes) -> NDArray[np.bool_]:
    return ~np.isnan(truth[..., 0]) & ~(iou(boxes, truth) >= MIN_IOU)


class CorrectedTrack:
    """The rows that `track_video` gives for the true boxes on `prompt_indices`. A box that is not visible is empty.

    A prompt resets the tracker, so a new one changes only the forward rows up to the next prompt, and the backward
    passes from these two. Nothing else is tracked again.
    """

    def __init__(self, source: Source, truth: Boxes, preset: str, bidirectional: bool) -> None:
        self._source, self._truth, self._bidirectional = source, truth, bidirectional
        self._tracker = MultiTracker(preset)
        self._forward_results: dict[int, FrameResult] = {}
        self.prompt_indices: list[int] = []
        self.boxes, self.confidences = np.zeros_like(truth), np.zeros(len(truth))

    def add_prompt(self, frame_index: int) -> None:
        self.prompt_indices.insert(position := bisect(self.prompt_indices, frame_index), frame_index)
        self._track_forward(frame_index, [*self.prompt_indices, len(self._truth)][position + 1] - 1)
        for previous_index, prompt_index in pairwise(self.prompt_indices[max(position - 1, 0) : position + 2]):
            self._track_backward(previous_index, prompt_index)

    def _track_forward(self, start: int, end: int) -> None:
        forward = ForwardPass(self._tracker, [self._create_annotation(start)])
        for frame_result in forward.track_frames(self._source.read_frames(start, end, repeat_dropped=False)):
            placeholder_image = np.broadcast_to(np.uint8(0), frame_result.image.shape)
            self._forward_results[frame_result.frame_index] = replace(frame_result, image=placeholder_image)
            self._set_row(frame_result.frame_index, frame_result.results[TARGET_NAME])
        self._tracker.remove(TARGET_NAME)

    def _track_backward(self, start: int, end: int) -> None:
        annotations = [self._create_annotation(start), self._create_annotation(end)]
        if not (spans := plan_spans(annotations, start, self._bidirectional)):
            return
        ((_, image),) = self._source.read_frames(end, end)
        with closing(TrackStore(None, keep_masks=False)) as store:
            for frame_index in sorted(self._forward_results.keys() & range(start, end)):
                store.write_frame(self._forward_results[frame_index])
            track_backward(self._tracker, self._source, image, spans, store, explain=False)
            for frame_index, rows in store.read_frames(start, end):
                self._set_row(frame_index, rows[TARGET_NAME].result)

    def _create_annotation(self, frame_index: int) -> Annotation:
        return Annotation(TARGET_NAME, frame_index, Box(*self._truth[frame_index].tolist()))

    def _set_row(self, frame_index: int, result: Result) -> None:
        self.boxes[frame_index], self.confidences[frame_index] = result.box if result.visible else 0, result.confidence


def simulate_user(track: CorrectedTrack, truth: Boxes) -> dict[str, float]:
    """Return the counts of corrections and of inspected frames. A frame is inspected again if its box changes."""
    track.add_prompt(int(np.isnan(truth[:, 0]).argmin()))
    is_inspected, inspected_count = np.zeros(len(truth), bool), 0
    while (is_wrong := find_wrong_frames(track.boxes, truth)).mean() > MAX_WRONG_FRACTION:
        order = track.confidences.argsort(kind="stable")
        inspected_indices = order[: is_wrong[order].argmax() + 1]
        inspected_count += int((~is_inspected[inspected_indices]).sum())
        is_inspected[inspected_indices], previous_boxes = True, track.boxes.copy()
        track.add_prompt(int(inspected_indices[-1]))
        is_inspected &= (track.boxes == previous_boxes).all(1)
    return {CORRECTIONS: len(track.prompt_indices) - 1, INSPECTED: inspected_count}


def count_interpolation_boxes(truth: Boxes) -> int:
    """The boxes are evenly spaced among the frames on which the target is present."""
    present_indices = np.flatnonzero(~np.isnan(truth[:, 0]))
    for box_count in range(1, len(present_indices) + 1):
        indices = present_indices[np.linspace(0, len(present_indices) - 1, box_count).round().astype(int)]
        boxes = np.column_stack([np.interp(np.arange(len(truth)), indices, column) for column in truth[indices].T])
        if find_wrong_frames(boxes, truth).mean() <= MAX_WRONG_FRACTION:
            break
    return box_count - 1


def count_restarts(sequence: Sequence, peer: OpenCvPeer) -> int:
    start_count = 0
    for image, true_box in zip(sequence.read_frames(), sequence.labels.boxes, strict=True):
        frame = Frame(image)
        bgr = cv2.cvtColor(frame.rgb, cv2.COLOR_RGB2BGR)
        is_found, box = peer.update(bgr) if start_count else (False, None)
        if find_wrong_frames(np.array(box, float) if is_found else np.zeros(4), true_box):
            peer.init(bgr, Box(*true_box.tolist()).clipped(frame.width, frame.height))
            start_count += 1
    return start_count - 1


@dataclass(frozen=True, eq=False)
class CountingJob:
    """`settings` holds every input but the sequence and this file."""

    sequence: Sequence
    output_directory: Path
    settings: dict[str, Any]

    def __str__(self) -> str:
        return f"{type(self).__name__}/{self.sequence.labels.name}"

    @property
    def frame_count(self) -> int:
        return len(self.sequence)

    @cached_property
    def path(self) -> Path:
        sequence = self.sequence
        inputs = self.settings, digest_files([Path(__file__)]), sequence.source.digest, sequence.labels.boxes.tolist()
        return self.output_directory / f"{self}-{digest_value(inputs)}.json"

    def run(self) -> None:
        cv2.setNumThreads(1)
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)  # Each restart of a peer warns.
        counts = self.compute_counts()
        with write_atomically(self.path) as path:
            path.write_text(json.dumps(counts))

    def compute_counts(self) -> dict[str, float]:
        raise NotImplementedError


class UserJob(CountingJob):
    def compute_counts(self) -> dict[str, float]:
        channel, truth = self.sequence.source.tracked_channel, self.sequence.labels.boxes
        with closing(Source(channel[0].parent if isinstance(channel, list) else channel)) as source:
            track = CorrectedTrack(source, truth, self.settings["preset"], self.settings["bidirectional"])
            start_time = time.process_time()
            return simulate_user(track, truth) | {SECONDS: time.process_time() - start_time}


class BaselineJob(CountingJob):
    def compute_counts(self) -> dict[str, float]:
        peers = {name: OpenCvPeer(name, Path(self.settings["models"])) for name in self.settings["peer_names"]}
        restart_counts = {name: count_restarts(self.sequence, peer) for name, peer in peers.items()}
        return {"Interpolation": count_interpolation_boxes(self.sequence.labels.boxes), **restart_counts}


def draw_sequences(directory: Path, sequence_count: int | None, max_frame_count: int | None) -> list[Sequence]:
    """Return the first sequences in the order of their names' hashes, each cut to its first frames."""
    sequences = [
        sequence.select_frames(range(len(sequence))[:max_frame_count])
        for dataset_sequence in load_dataset(directory).sequences
        for sequence in dataset_sequence.split_targets()
        if sequence.name not in EXCLUDED_SEQUENCES
    ]
    return sorted(sequences, key=hash_name)[:sequence_count]


def print_counts(jobs: list[CountingJob]) -> None:
    rows: dict[str, dict[str, float]] = {}
    for job in jobs:
        rows.setdefault(job.sequence.labels.name, {"Frames": job.frame_count}).update(json.loads(job.path.read_text()))
    totals = Counter[str]()
    for counts in rows.values():
        totals.update(counts)
    rates = {name: 1000 * count / totals["Frames"] for name, count in totals.items()}
    table = [{"": name, **counts} for name, counts in [*sorted(rows.items()), ("All", totals), ("Per 1,000", rates)]]
    print(tabulate(table, "keys", floatfmt=".1f"))
    best_name = min(totals.keys() - {"Frames", CORRECTIONS, INSPECTED, SECONDS}, key=totals.__getitem__)
    if totals[best_name]:
        print(
            f"\nCorrections over those of the best baseline, {best_name}: {totals[CORRECTIONS] / totals[best_name]:.2f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sequences", type=Path)
    parser.add_argument("--models", type=Path, required=True, help="the directory of OpenCV's trackers' ONNX files")
    parser.add_argument("--out", type=Path, required=True, help="the directory for each sequence's counts")
    parser.add_argument("--tracker", default="CoCoLoT")
    parser.add_argument("--bidirectional", action="store_true")
    parser.add_argument("--draw", type=int, metavar="N", help="use N sequences, drawn by a hash of their names")
    parser.add_argument("--max-frames", type=int, metavar="N", help="use each sequence's first N frames")
    parser.add_argument("--jobs", type=int, default=1, help="worker processes")
    options = parser.parse_args()
    if any(count is not None and count < 1 for count in (options.draw, options.max_frames, options.jobs)):
        parser.error("--draw, --max-frames and --jobs must be >= 1.")
    if not (peer_names := [name for name in list_installed_peers(options.models) if name != STOCK]):
        parser.error(f"--models {options.models} holds the ONNX files of none of OpenCV's trackers.")

    user_settings = {
        "preset": options.tracker,
        "bidirectional": options.bidirectional,
        "tracker": describe_preset(load_preset(options.tracker), Runtime.create()),
        "code": digest_module("cocolot.labelling.tracks", ()),
    }
    baseline_settings = {"peer_names": peer_names, "models": str(options.models.resolve()), "opencv": cv2.__version__}
    # The longest come first, so that the workers finish together.
    sequences = sorted(draw_sequences(options.sequences, options.draw, options.max_frames), key=len, reverse=True)
    jobs: list[CountingJob] = [UserJob(sequence, options.out, user_settings) for sequence in sequences]
    jobs += [BaselineJob(sequence, options.out, baseline_settings) for sequence in sequences]
    pending_jobs = [job for job in jobs if not job.path.exists()]
    run_jobs(pending_jobs, worker_count=options.jobs, finished_count=len(jobs) - len(pending_jobs))
    print_counts(jobs)


if __name__ == "__main__":
    try:
        main()
    except CocolotError as error:
        sys.exit(str(error))
