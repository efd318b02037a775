import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cocolot.geometry.box import Box
from cocolot.nets.paper.metric import metric_crop
from cocolot.nets.paper.windows import cut
from paper_rig import scene

IMAGE = scene(0)[0]


@given(st.integers(-300, 300), st.integers(-300, 300), st.integers(1, 300), st.integers(1, 300))
def test_a_window_is_a_slice_of_the_padded_image(left, top, width, height):
    padded = np.pad(IMAGE, ((300, 500), (300, 500), (0, 0)), constant_values=7)
    assert np.array_equal(cut(IMAGE, left, top, width, height, 7), padded[300 + top :, 300 + left :][:height, :width])


def test_a_runaway_window_is_thinned():
    window = cut(IMAGE, -50_000, -50_000, 100_000, 100_000)
    assert max(window.shape) <= 960 and window.any()


@pytest.mark.parametrize("box", [Box(-90, -90, 20, 20), Box(500, 10, 20, 20), Box(10, 1e4, 0.01, 0.01)])
def test_the_metric_crop_of_a_box_outside_the_frame_is_grey(box):
    assert np.array_equal(metric_crop(IMAGE, box), np.full((107, 107, 3), 128))
