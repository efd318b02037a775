"""The job that runs one preset on one sequence, without the toolkit."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from cocolot.data.digests import digest_files, digest_value
from cocolot.data.masks import MaskFiles
from cocolot.data.sequence import Sequence
from cocolot.data.trajectories import read_run
from cocolot.errors import CocolotError, abridge
from cocolot.fusion.preset import Preset
from cocolot.geometry.frame import Pixels
from cocolot.measures.arrays import Flags, Floats
from cocolot.measures.runs import Run
from cocolot.media.read.table import TRACK_COLUMNS
from cocolot.media.write.atomic import write_atomically
from cocolot.runs.provenance import Record, describe_preset, read_record, write_record
from cocolot.runtime.settings import Runtime
from cocolot.tracker import Result, Tracker

MASK_IOU_SUFFIX, TRUE_BOXES_SUFFIX = ".mask-iou.txt", ".true-boxes.txt"


@dataclass(frozen=True, eq=False)
class TrackingJob:
    """Runs `preset` on a `sequence` with one target, and writes NAME.csv and its record NAME.json in `directory`.

    With `write_log`, NAME.jsonl holds a line of `Tracker.explain` for each frame after the first, and
    NAME.true-boxes.txt the labels to fit to: NaN where the target is absent, inf where it is unlabelled. With
    `use_masks`, tracking starts from the target's first mask, and NAME.mask-iou.txt holds each frame's mask IoU.
    """

    preset: Preset
    sequence: Sequence
    directory: Path
    write_log: bool = False
    use_masks: bool = False

    def __post_init__(self) -> None:
        check_start(self.sequence)

    def __str__(self) -> str:
        return str(self.get_path(""))

    @property
    def frame_count(self) -> int:
        return len(self.sequence)

    @property
    def masks(self) -> MaskFiles | None:
        return self.sequence.target.masks if self.use_masks else None

    @cached_property
    def record(self) -> Record:
        """It is independent of the files' locations, and of the boxes after the first, which no tracker sees."""
        sequence = self.sequence
        task = {
            "first_frame": sequence.source_indices[0],
            "first_box": list(sequence.start_box),
            "frame_count": len(sequence),
            "frame_indices": digest_value(sequence.source_indices),
            "byte_count": sequence.source.byte_count,
            "frames": sequence.source.digest,
            "transform": sequence.transform and digest_value(repr(sequence.transform)),
            "masks": self.masks and digest_files(self.masks.paths),
        }
        return Record(describe_preset(self.preset, Runtime.create()), task)

    def get_path(self, suffix: str = ".csv") -> Path:
        return self.directory / f"{self.sequence.labels.name}{suffix}"

    def is_finished(self, accept_other_release: bool = False) -> bool:
        """Raise if the stored result has other inputs. `accept_other_release` admits another release's tracker."""
        if not self.get_path().exists():
            return False
        hint = f"Give another folder for the results, or delete {self.directory}."
        if not (stored := read_record(self.get_path(".json"))):
            raise CocolotError(f"{self.get_path()} has no readable record of its settings beside it. {hint}")
        changed = stored.diff_task(self.record.task)
        if not (accept_other_release and stored.is_from_other_release):
            changed += stored.diff_tracker(self.record.tracker)
        if changed:
            raise CocolotError(f"{self.get_path()} was made with other inputs ({abridge(changed)}). {hint}")
        required = {".jsonl": self.write_log, MASK_IOU_SUFFIX: self.use_masks}
        return all(self.get_path(suffix).exists() for suffix, is_required in required.items() if is_required)

    def read_result(self) -> Run:
        return read_run(self.get_path(), self.sequence.labels)

    def read_mask_ious(self) -> Floats:
        return np.loadtxt(self.get_path(MASK_IOU_SUFFIX), ndmin=1)

    def create_tracker(self, first_image: Pixels) -> Tracker:
        return Tracker(self.preset, masks=self.use_masks)

    def run(self) -> None:
        record, rows, log_lines, mask_ious = self.record, [], [], []
        for index, image in enumerate(self.sequence.read_frames()):
            true_mask = self.masks.read_mask(index) if self.masks else None
            if index == 0:
                tracker = self.create_tracker(image)
            try:
                result = tracker.update(image) if index else tracker.init(image, self.sequence.start_box, true_mask)
            except CocolotError as error:
                raise CocolotError(f"Frame {index}: {error}") from error
            rows.append((index, 0, *result.box, result.confidence, result.visible))
            if index and self.write_log:
                log_lines.append(json.dumps(tracker.explain()) + "\n")
            if true_mask is not None:
                mask_ious.append(f"{compute_mask_iou(result, true_mask):.6f}\n")

        self.is_finished()  # Raises if another command has written a result here meanwhile.
        write_record(self.get_path(".json"), record)
        for suffix, lines, is_required in (
            (".jsonl", log_lines, self.write_log),
            (MASK_IOU_SUFFIX, mask_ious, self.use_masks),
        ):
            if is_required:
                with write_atomically(self.get_path(suffix)) as path:
                    path.write_text("".join(lines), "utf-8")
        if self.write_log:
            labels = self.sequence.labels
            with write_atomically(self.get_path(TRUE_BOXES_SUFFIX)) as path:
                np.savetxt(path, np.where(labels.labelled[:, None], labels.boxes, np.inf), "%.3f", ",")
        # The CSV file is written last, because it marks the job as finished.
        with write_atomically(self.get_path()) as path:
            np.savetxt(path, rows, "%d,%d,%.3f,%.3f,%.3f,%.3f,%.9g,%d", header=",".join(TRACK_COLUMNS), comments="")


def check_start(sequence: Sequence) -> None:
    if sequence.initial_box is None and not sequence.labels.visible[0]:
        raise CocolotError(f"{sequence.labels.name} has no target on its first frame. Cut it to start with the target.")


def compute_mask_iou(result: Result, true_mask: Flags) -> float:
    """Return the Jaccard index, which is 1 for two empty masks. A visible result without a mask counts as its box."""
    mask = result.mask
    if mask is None:
        mask = np.zeros_like(true_mask)
        if result.visible:
            x, y, w, h = result.box
            mask[max(round(y), 0) : round(y + h), max(round(x), 0) : round(x + w)] = True
    union = np.count_nonzero(mask | true_mask)
    return np.count_nonzero(mask & true_mask) / union if union else 1.0
