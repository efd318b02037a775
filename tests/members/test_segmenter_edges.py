import cv2
import numpy as np
import pytest

from cocolot.geometry.frame import Frame
from cocolot.geometry.mask import Mask
from cocolot.members.segmenter.edges import refine_edges


def create_disc_mask(frame, center, radius):
    rows, columns = np.mgrid[:56, :56] * 8 + 4
    return Mask(((radius - np.hypot(columns - center[0], rows - center[1])) / 6).astype(np.float32), frame.box)


@pytest.mark.parametrize("center", [(224, 224), (20, 430)])
@pytest.mark.parametrize("radius_error", [-4, 4])
def test_a_coarse_edge_moves_to_the_edge_of_the_colors(center, radius_error):
    truth = cv2.circle(np.zeros((448, 448), np.uint8), center, 80, 1, -1) > 0
    frame = Frame(np.where(truth[..., None], (220, 60, 40), (40, 120, 60)).astype(np.uint8))
    coarse = create_disc_mask(frame, center, 80 + radius_error)
    before, after = ((mask.draw(448, 448) != truth).sum() for mask in (coarse, refine_edges(coarse, frame)))
    assert after < before / 3


def test_a_mask_on_a_uniform_frame_keeps_its_edge():
    frame = Frame(np.full((448, 448), 128, np.uint8))
    coarse = create_disc_mask(frame, (224, 224), 80)
    assert (refine_edges(coarse, frame).draw(448, 448) != coarse.draw(448, 448)).sum() < 100


def test_a_mask_without_a_certain_pixel_is_not_erased():
    frame = Frame(np.full((448, 448), 255, np.uint8))
    weak = Mask(np.minimum(create_disc_mask(frame, (224, 224), 40).logits, 0.5), frame.box)
    assert refine_edges(weak, frame).draw(448, 448).sum() == pytest.approx(weak.draw(448, 448).sum(), rel=0.02)
