import numpy as np

from cocolot import Box, Result
from cocolot.geometry.mask import Mask
from cocolot.media.frame_result import FrameResult
from cocolot.media.view.painter import Painter, get_target_color

BOX = Box(60, 50, 40, 30)


def paint_result(image, confidence=0.9, visible=True):
    mask = np.zeros((100, 200), bool)
    mask[60:70, 70:80] = True
    result = Result(BOX, confidence, visible, Mask.of(mask) if visible else None, (200, 100))
    return Painter(["a"]).paint_frame(FrameResult(0, image, {"a": result}))


def test_box_mask_and_confidence_are_drawn_on_a_copy():
    image = np.zeros((100, 200, 3), np.uint8)
    painted = paint_result(image)
    assert tuple(painted[65, 60]) == tuple(painted[79, 90]) == get_target_color(0)
    np.testing.assert_allclose(painted[65, 75], np.multiply(get_target_color(0), 0.45), atol=1)
    assert not painted[65, 90].any() and not image.any()
    assert (painted[:50] != paint_result(image, confidence=0.6)[:50]).any()


def test_an_absent_target_is_listed_and_has_no_box():
    painted = paint_result(np.zeros((100, 200, 3), np.uint8), visible=False)
    assert tuple(painted[0, 0]) == get_target_color(0) and not painted[30:].any()


def test_a_narrow_16_bit_range_fills_the_screen():
    painted = paint_result(np.tile(np.arange(8000, 8200, dtype=np.uint16), (100, 1)))
    assert painted[95, 0, 0] < 20 and painted[95, -1, 0] > 235
