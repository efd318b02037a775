import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cocolot.verifiers.background import TEMPLATE_SIZE, Correlator

SIZES = st.integers(5, TEMPLATE_SIZE // 2)


@given(SIZES, SIZES, st.sampled_from([0, 240]), st.integers(0, 9))
def test_the_correlator_gives_opencvs_scores(width, height, min_level, seed):
    """With `min_level` 240, the integral of the squares overflows int32."""
    image = np.random.default_rng(seed).integers(min_level, 256, (TEMPLATE_SIZE, TEMPLATE_SIZE, 3), np.uint8)
    patch = image[30 : 30 + height, 20 : 20 + width].copy()
    expected = cv2.matchTemplate(image - np.uint8(min_level), patch - np.uint8(min_level), cv2.TM_CCOEFF_NORMED)
    np.testing.assert_allclose(Correlator(image).correlate_patch(patch), expected, atol=1e-4)


def test_a_uniform_window_scores_zero():
    image = np.random.default_rng(0).integers(0, 256, (TEMPLATE_SIZE, TEMPLATE_SIZE, 3), np.uint8)
    image[64:] = 200, 10, 30
    scores = Correlator(image).correlate_patch(image[:9, :12].copy())
    assert scores[0, 0] > 0.999 and not scores[64:].any()
