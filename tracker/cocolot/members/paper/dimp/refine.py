"""Fitting the box by gradient ascent on the predicted overlap. Boxes are x, y, w, h in the patch."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from cocolot.members.paper.dimp.patches import Floats

JITTERED, JITTER = 9, (0.1, 0.1, 0.5, 0.5)
STEPS, STEP_LENGTH = 10, 0.0025
MAX_ASPECT, BEST = 6, 3


def with_jittered(box: Floats, draws: NDArray[np.floating]) -> Floats:
    """The box, then a moved and resized copy for each row of four draws from [0, 1)."""
    changes = (draws - 0.5) * np.sqrt(box[2:].prod()) * JITTER
    sizes = np.maximum(box[2:] + changes[:, 2:], box[2:].min() / 3)
    corners = box[:2] + box[2:] / 2 + changes[:, :2] - sizes / 2
    return np.vstack([box, np.hstack([corners, sizes])], dtype=np.float32)


def ascend(score: Callable[[Tensor], Tensor], boxes: Tensor, steps: int = STEPS) -> tuple[Tensor, Tensor]:
    """The boxes after `steps` steps, and their scores before the last.

    The variables are the centre, in units of the first box's size, and the logarithm of the size.
    """
    unit = boxes[0, 2:]

    def as_boxes(variables: Tensor) -> Tensor:
        sizes = variables[:, 2:].exp()
        return torch.cat([variables[:, :2] * unit - sizes / 2, sizes], 1)

    variables = torch.cat([(boxes[:, :2] + boxes[:, 2:] / 2) / unit, boxes[:, 2:].log()], 1)
    for _ in range(steps):
        with torch.enable_grad():
            scores = score(as_boxes(variables.requires_grad_()))
            (gradient,) = torch.autograd.grad(scores.sum(), variables)
        variables = variables.detach() + STEP_LENGTH * gradient
    return as_boxes(variables), scores.detach()


def best_box(boxes: Floats, scores: Floats) -> Floats | None:
    """The mean of the best boxes of a plausible shape, if there are any."""
    boxes = np.hstack([boxes[:, :2], np.maximum(boxes[:, 2:], 1)])
    plausible = boxes[:, 2:].max(1) < MAX_ASPECT * boxes[:, 2:].min(1)
    if not plausible.any():
        return None
    return boxes[plausible][np.argsort(-scores[plausible], kind="stable")[:BEST]].mean(0)
