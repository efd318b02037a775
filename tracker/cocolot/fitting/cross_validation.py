"""Fits the IoU predictor once without each fold and once on all of them, and scores it out of fold."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from cocolot.errors import CocolotError, abridge
from cocolot.fitting.samples import Samples
from cocolot.fitting.training import blend_boxes, compute_iou, train_predictor
from cocolot.fusion.guarded.iou_predictor import DEFAULT_PARAMETERS, HIT_IOU, IouPredictor, Parameters
from cocolot.media.write.atomic import write_atomically
from cocolot.runs.splits import get_parameter_path, write_folds


def fit_folds(samples: Samples, folds: Mapping[str, int], output_directory: Path) -> dict[str, float]:
    """Writes each fold's parameters and those of all folds. Returns the out-of-fold scores on the logged frames."""
    if unknown := sorted(set(samples.sequence_names.tolist()) - set(folds)):
        raise CocolotError(f"The logs of {abridge(unknown)} are of no sequence in --data. Give the studies' data.")
    group_folds = np.array([folds[name] for name in samples.sequence_names.tolist()])
    if len(set(group_folds.tolist())) < 2:
        raise CocolotError("The logs cover one fold only. Run `cocolot study` on more of the sequences.")
    predictions = np.zeros((*samples.ious.shape, 2), np.float32)
    output_directory.mkdir(parents=True, exist_ok=True)
    for fold in sorted(set(folds.values())):
        is_held_out = group_folds == fold
        parameters = train_predictor(samples, ~is_held_out)
        predictions[is_held_out] = IouPredictor(parameters).predict(samples.features[is_held_out].astype(np.float32))
        _write_parameters(get_parameter_path(output_directory, fold), parameters)
    parameters = train_predictor(samples, np.ones(len(group_folds), bool))
    _write_parameters(output_directory / DEFAULT_PARAMETERS.name, parameters)
    write_folds(output_directory, dict(folds))
    return score_predictions(samples, predictions)


def score_predictions(samples: Samples, predictions: NDArray[np.float32]) -> dict[str, float]:
    """Weighted means over the groups, for the candidate that the predictions select in each."""
    arrays = samples.boxes, predictions[..., 0], samples.is_valid
    boxes = blend_boxes(*map(torch.from_numpy, arrays))
    ious = compute_iou(boxes, torch.from_numpy(samples.true_boxes).nan_to_num()).numpy()
    best_indices = np.where(samples.is_valid, predictions[..., 0], -1).argmax(1)
    probabilities = predictions[np.arange(len(ious)), best_indices, 1]
    values = {
        "IoU of the selected box": ious,
        "IoU of the best candidate": (samples.ious * samples.is_valid).max(1),
        "Brier score of the hit probability": (probabilities - (ious > HIT_IOU)) ** 2,
    }
    return {name: float(np.average(value, weights=samples.weights)) for name, value in values.items()}


def _write_parameters(path: Path, parameters: Parameters) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(parameters.model_dump_json().replace("],", "],\n") + "\n", "utf-8")
