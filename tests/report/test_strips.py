import numpy as np
import pytest

from cocolot.geometry.box import Box
from cocolot.measures.failures import Failure, FailureKind
from cocolot.measures.runs import Labels
from cocolot.report.diagnosis import select_failure_frames
from cocolot.report.strips import TILE_SIZE, compute_crop, create_tile
from scored_runs import NAN_BOX, build_run

LABEL = (500, 300, 40, 20)


def build_pair(label, box):
    run = build_run(["S", 1], labels=Labels("seq", np.array([LABEL, label], float)))
    run.boxes[1] = box
    return run


@pytest.mark.parametrize(
    ("label", "box", "expected"),
    [
        (LABEL, LABEL, (470, 260, 100, 100)),
        (LABEL, (610, 300, 40, 20), (485, 220, 180, 180)),
        (LABEL, (0, 0, 40, 20), (470, 260, 100, 100)),
        (NAN_BOX, (0, 0, 40, 20), (0, 0, 100, 100)),
        (NAN_BOX, NAN_BOX, (470, 260, 100, 100)),
        ((0, 0, 1000, 600), NAN_BOX, (0, 0, 1000, 600)),
    ],
)
def test_a_crop_holds_the_target_and_a_nearby_box_inside_the_frame(label, box, expected):
    assert compute_crop(build_pair(label, box), 1, Box(0, 0, 1000, 600)) == expected


def test_a_tile_enlarges_the_target_of_a_raw_frame():
    image = np.full((600, 1000), 7000, np.uint16)
    image[300:320, 500:540] = 7100
    tile = create_tile(1, image, build_pair(LABEL, LABEL))
    assert tile.image.shape == (TILE_SIZE, TILE_SIZE, 3)
    assert (tile.image[..., 0] > 127).mean() == pytest.approx(40 * 20 / 100**2, abs=0.005)


def test_a_failures_frames_surround_it_within_the_sequence():
    run = build_run(["S", *[1] * 10, *[0.25] * 9, *[0] * 11, 1])
    assert select_failure_frames(Failure(1, 0, 20, 31, FailureKind.LOST), run) == [10, 19, 20, 25, 30, 31]
    assert select_failure_frames(Failure(1, 0, 20, 21, FailureKind.RESTART), run) == [10, 17, 19, 20, 21, 23]
    assert select_failure_frames(Failure(1, 0, 2, 4, FailureKind.LOST), build_run(["S", 1, 0, 0])) == [0, 1, 2, 3]
