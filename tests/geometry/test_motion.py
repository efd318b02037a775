import cv2
import numpy as np
import pytest

from cocolot import Box
from cocolot.geometry.frame import Frame
from cocolot.geometry.motion import MotionEstimator
from cocolot.nets.pixels import typical_picture

IMAGE, BOX = typical_picture(400)[0].numpy(), Box(170, 170, 60, 60)


def warp_image(shift, scale_factor=1.0):
    matrix = cv2.getRotationMatrix2D((199.5, 199.5), 0, scale_factor) + np.c_[np.zeros((2, 2)), shift]
    return Frame(cv2.warpAffine(IMAGE, matrix, (400, 400), borderMode=cv2.BORDER_REFLECT))


@pytest.mark.parametrize("shift", [(0, 0), (35, -20)])
def test_the_camera_shift_is_measured(shift):
    camera = MotionEstimator(Frame(IMAGE), BOX).estimate_camera_motion(warp_image(shift))
    assert camera.shift == pytest.approx(shift, abs=1.5) and not camera.is_cut


def test_another_image_after_a_steady_shot_is_a_cut():
    estimator = MotionEstimator(Frame(IMAGE), BOX)
    for _ in range(5):
        assert not estimator.estimate_camera_motion(Frame(IMAGE)).is_cut
        estimator.commit(Frame(IMAGE), BOX)
    assert estimator.estimate_camera_motion(Frame(np.rot90(IMAGE) // 2)).is_cut


@pytest.mark.parametrize(("shift", "scale_factor"), [((0, 0), 1), ((0.3, -0.2), 1), ((6, 3), 1.05)])
def test_the_flow_is_measured_to_a_fraction_of_a_pixel_whatever_shift_was_expected(shift, scale_factor):
    flow = MotionEstimator(Frame(IMAGE), BOX).estimate_flow(warp_image(shift, scale_factor), (0.7, 0.4))
    assert flow.shift == pytest.approx(shift, abs=0.15) and flow.scale_factor == pytest.approx(scale_factor, abs=0.01)
