import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cocolot import Box
from cocolot.geometry.windows import fit_window
from cocolot.members.segmenter.masks import FULL_EXTENT, TRIMMED, BoxCalibration, compute_mask_box, split_mask


def test_a_thin_limb_hardly_moves_the_trimmed_box_and_lies_in_the_full_extent():
    pixels = np.zeros((224, 224), bool)
    pixels[50:150, 100:150] = True
    assert compute_mask_box(pixels, TRIMMED) == pytest.approx(Box(101, 52, 48, 96))
    pixels[60:62, 150:190] = True
    assert compute_mask_box(pixels, TRIMMED).w < 50 and compute_mask_box(pixels, FULL_EXTENT).w > 85


def test_a_loose_first_box_makes_later_boxes_loose_within_a_limit():
    first, later = Box(100, 100, 199, 199), Box(10.5, 10.5, 399, 399)
    labels = (Box.around(first.centre, (200 * ratio, 200 * ratio)) for ratio in (1.1, 1.4, 9))
    tight, loose, huge = (BoxCalibration.fit(first, label, TRIMMED).apply(later) for label in labels)
    assert tight == pytest.approx(Box(10, 10, 400, 400).scaled(1.1)) and tight.w < loose.w < huge.w < 1.5 * later.w


def test_a_mask_gives_its_whole_and_each_component_but_no_speck():
    logits = np.full((56, 56), -5, np.float32)
    assert not list(split_mask(logits, 0))
    logits[10:20, 10:20] = logits[30:38, 30:38] = logits[50, 50] = 5
    whole, first, second = split_mask(logits, 0)
    assert (whole.is_whole, first.is_whole, second.is_whole) == (True, False, False)
    assert whole.trimmed_box.x + whole.trimmed_box.w < 152 and second.trimmed_box.x > 119
    assert first.trimmed_box.iou(Box(40, 40, 40, 40)) > 0.85


@given(st.builds(Box, st.floats(-50, 630), st.floats(-50, 470), st.floats(60, 900), st.floats(60, 900)))
def test_the_window_lies_inside_the_frame_and_holds_the_visible_part_of_the_box(box):
    frame = Box(0, 0, 640, 480)
    window = fit_window(box, 2.5, 20, frame)
    assert window.intersection(frame).area == pytest.approx(window.area)
    assert window.intersection(box).area == pytest.approx(frame.intersection(box).area)
