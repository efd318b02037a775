"""Finding the target in a score map, and noticing a look-alike beside it."""

from enum import StrEnum

import numpy as np

from cocolot.members.paper.dimp.patches import Floats, Target, View
from cocolot.nets.paper.dimp import SCORES, STRIDE

FOUND = 0.25
NEIGHBOURHOOD = 2.2
RIVAL, DISTRACTOR = 0.8, 0.5
NEAR_CELLS = 9.2


class Flag(StrEnum):
    NORMAL = "normal"
    HARD_NEGATIVE = "hard_negative"
    UNCERTAIN = "uncertain"
    NOT_FOUND = "not_found"


def localise(scores: Floats, target: Target, view: View) -> tuple[Floats, Flag]:
    """The chosen peak's displacement from the centre of the patch, in the frame's pixels, and how sure it is."""
    cell = STRIDE * view.scale
    first, best = _peak(scores)
    shift = (first - SCORES // 2) * cell
    if best < FOUND:
        return shift, Flag.NOT_FOUND
    reach = NEIGHBOURHOOD * target.size / cell / 2
    (top, left), (bottom, right) = np.round([first - reach, first + reach + 1]).clip(0, SCORES).astype(int)
    others = scores.copy()
    others[top:bottom, left:right] = 0
    second, runner_up = _peak(others)
    if runner_up > RIVAL * best:
        shifts = shift, (second - SCORES // 2) * cell
        distances = [float(np.linalg.norm(each - (target.centre - view.centre)) / cell) for each in shifts]
        if min(distances) < NEAR_CELLS < max(distances):
            return shifts[int(np.argmin(distances))], Flag.HARD_NEGATIVE
        return shift, Flag.UNCERTAIN
    return shift, Flag.HARD_NEGATIVE if runner_up > max(DISTRACTOR * best, FOUND) else Flag.NORMAL


def _peak(scores: Floats) -> tuple[Floats, float]:
    return np.array(np.unravel_index(scores.argmax(), scores.shape), np.float32), float(scores.max())
