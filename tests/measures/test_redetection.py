import numpy as np
import pytest
from pytest import approx

from cocolot.measures.redetection import Jump, compute_redetection_delay
from cocolot.measures.runs import Labels
from scored_runs import TRUTH, build_run


@pytest.mark.parametrize(
    ("overlaps", "expected"),
    [([1, 1, 1], 0), ([0, 1, 1], 2), ([0, 0.5, 0.75], 3), ([0, 0.5, 0], np.nan), ([0.25, 0.25, 0.25], np.nan)],
)
def test_the_delay_counts_the_lost_frames_and_the_one_that_ends_them(overlaps, expected):
    labels = Labels("seq", np.array([(0, 0, 20, 20)] * 2 + [TRUTH] * 3))
    assert compute_redetection_delay(build_run(["S", 0, *overlaps], labels=labels)) == approx(expected, nan_ok=True)


def test_the_patch_is_square_with_the_target_at_its_centre():
    jump, source = Jump(), Labels("seq", np.array([[30.0, 10, 10, 40]]))
    patch = jump.compute_patch(source, (100, 80))
    assert patch == (-5, -10, 80, 80)
    boxes = jump.build_labels(source, patch, (100, 80)).boxes
    assert boxes.tolist() == [[30, 10, 10, 40]] * 5 + [[300 - 40 - 5, 240 - 40 - 20, 10, 40]] * 195
