"""Success and precision by the rules of the LaSOT, TLP and GOT-10k benchmarks."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cocolot.geometry.box import iou
from cocolot.measures.arrays import Floats
from cocolot.measures.runs import Run

OVERLAP_THRESHOLDS = np.linspace(0, 1, 21)
PIXEL_THRESHOLDS = np.arange(51.0)
NORMALISED_THRESHOLDS = PIXEL_THRESHOLDS / 100
# Precision is read at 20 pixels, and normalised precision at 0.2.
PRECISION_INDEX = 20


class SuccessCurves(NamedTuple):
    """The fraction of frames within each threshold. The initial frame counts as correct.

    No overlap exceeds 1, so the mean of `success` is at most 20/21.
    """

    success: Floats
    precision: Floats
    normalised_precision: Floats


def compute_lasot_curves(run: Run) -> SuccessCurves:
    """Confidence is ignored, a missing box repeats the previous one, and a frame without the target is a miss."""
    if np.isnan(run.boxes[run.scored, 0]).any():
        run = fill_gaps(run)
    return _compute_curves(run.overlap[run.scored], *_compute_distances(run))


def compute_tlp_curves(run: Run, threshold: float) -> SuccessCurves:
    """A frame with a confidence below `threshold` is correct exactly if the target is absent, whatever its box."""
    present, visible = run.confidence[run.scored] >= threshold, run.labels.visible[run.scored]
    distances = np.where(present, _compute_distances(run), np.where(visible, np.inf, 0))
    return _compute_curves(np.where(present, run.overlap[run.scored], ~visible), *distances)


def compute_got10k_overlaps(run: Run) -> Floats:
    """Return the overlaps of the scored frames with the target, after clipping boxes to `labels.frame_size`, if set."""
    selected, frame_size = run.scored & run.labels.visible, run.labels.frame_size
    if frame_size is None or run.shapes is not None or run.labels.shapes is not None:
        return run.overlap[selected]
    # GOT-10k moves a corner that lies outside onto the edge and keeps the size, which is not an intersection.
    boxes = np.stack([run.boxes[selected], run.labels.boxes[selected]])
    boxes[..., :2] = boxes[..., :2].clip(0, frame_size)
    boxes[..., 2:] = boxes[..., 2:].clip(0, frame_size - boxes[..., :2])
    return np.minimum(iou(boxes[0], boxes[1]), 1.0)


def fill_gaps(run: Run) -> Run:
    """Replace each missing box by the last reported one, or by the initial label."""
    is_missing = np.isnan(run.boxes[:, 0])
    boxes = run.boxes.copy()
    if is_missing[run.start_index]:
        boxes[run.start_index], is_missing[run.start_index] = run.labels.boxes[run.start_index], False
    sources = np.maximum.accumulate(np.where(is_missing, 0, np.arange(len(boxes))))
    return replace(run, boxes=boxes[sources], shapes=None if run.shapes is None else run.shapes[sources])


def _compute_distances(run: Run) -> Floats:
    """Return two rows of centre distances: in pixels, and in label widths and heights. A missing box gives infinity."""
    (x, y, width, height), (true_x, true_y, true_width, true_height) = run.boxes.T, run.labels.boxes.T
    dx, dy = x - true_x + (width - true_width) / 2, y - true_y + (height - true_height) / 2
    distances = np.sqrt([dx**2 + dy**2, (dx / true_width) ** 2 + (dy / true_height) ** 2])
    return np.fmin(distances.compress(run.scored, axis=1), np.inf)


def _compute_curves(overlaps: Floats, pixel_distances: Floats, normalised_distances: Floats) -> SuccessCurves:
    def compute_fractions(values: Floats, initial_value: float, thresholds: Floats) -> Floats:
        return np.sort(np.append(initial_value, values)).searchsorted(thresholds, "right") / (len(values) + 1)

    return SuccessCurves(
        1 - compute_fractions(overlaps, 1.0, OVERLAP_THRESHOLDS),
        compute_fractions(pixel_distances, 0.0, PIXEL_THRESHOLDS),
        compute_fractions(normalised_distances, 0.0, NORMALISED_THRESHOLDS),
    )
