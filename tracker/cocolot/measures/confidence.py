"""How well a tracker's confidence predicts its own errors, over the frames of all runs together."""

from typing import NamedTuple

import numpy as np

from cocolot.geometry.box import iou as compute_iou
from cocolot.measures.longterm import PRESENCE_THRESHOLD
from cocolot.measures.runs import Results

MAX_MISS_IOU, MIN_HIT_IOU, MIN_ON_TARGET_IOU = 0.1, 0.5, 0.3
BIN_COUNT = 10


class ConfidenceScores(NamedTuple):
    """The fractions of misses and of hits that are reported visible (NaN without any), and the calibration error."""

    misses_visible: float
    hits_visible: float
    calibration_error: float


def compute_confidence_scores(results: Results) -> ConfidenceScores:
    """A miss has a bounding-box IoU under 0.1, as has every frame whose target is absent. A hit has an IoU over 0.5.

    The calibration error is the distance between the confidence and the fraction of IoUs over 0.3, averaged over ten
    equal-width confidence bins by their frame counts.
    """
    runs = [run for repetitions in results for run in repetitions]
    iou = np.concatenate([compute_iou(run.boxes, run.labels.boxes)[run.scored] for run in runs])
    confidence = np.nan_to_num(np.concatenate([run.confidence[run.scored] for run in runs]))
    misses_visible, hits_visible = (
        float(np.mean(confidence[selected] >= PRESENCE_THRESHOLD)) if selected.any() else np.nan
        for selected in (iou < MAX_MISS_IOU, iou > MIN_HIT_IOU)
    )
    bins = (confidence * BIN_COUNT).astype(int).clip(0, BIN_COUNT - 1)
    errors = np.bincount(bins, confidence - (iou > MIN_ON_TARGET_IOU))
    return ConfidenceScores(misses_visible, hits_visible, float(np.abs(errors).sum() / len(iou)))
