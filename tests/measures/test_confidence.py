import numpy as np
from pytest import approx

from cocolot.measures.confidence import compute_confidence_scores
from cocolot.measures.runs import REGION, Labels, Run


def test_misses_hits_and_calibration_error():
    # After the first frame: two hits, a loose box with IoU 0.4, a box off the target, and an absent target.
    truth = np.array([[0.0, 0, 10, 10]] * 5 + [[np.nan] * 4])
    boxes = np.array([[0.0, 0, 10, 10]] * 3 + [[0, 0, 4, 10], [50, 0, 10, 10], [0, 0, 10, 10]])
    run = Run(Labels("a", truth), boxes, np.full(6, REGION), np.array([1, 1, 0.45, 0.41, 0.92, 0.2]))
    # The bins are {1, 0.92} with one box on target, {0.45, 0.41} with two, and {0.2} with none.
    assert compute_confidence_scores([[run]]) == approx((0.5, 0.5, (0.92 + 1.14 + 0.2) / 5))
