import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cocolot.geometry.box import Box
from cocolot.geometry.frame import Frame
from cocolot.members.base import Verdict
from cocolot.members.paper.stark import Stark, crop
from paper_rig import scene, seeded_runtime

IMAGE, BOX = scene(0)
NEXT = Frame(scene(1)[0])


@pytest.fixture
def stark(tmp_path_factory):
    member = Stark(seeded_runtime(tmp_path_factory), update_interval=2)
    member.init(Frame(IMAGE), BOX)
    return member


@given(st.integers(-60, 180), st.integers(-60, 140), st.integers(4, 150))
def test_the_padding_is_that_of_a_resized_map(left, top, half):
    outside = np.pad(np.zeros((119, 159)), 500, constant_values=1)[500 + top :, 500 + left :][: 2 * half, : 2 * half]
    _, padding = crop(IMAGE, Box(left + half / 2, top + half / 2, half, half), 2, 128)
    assert np.array_equal(padding, cv2.resize(outside, (128, 128)) > 0)


def test_proposing_changes_nothing_and_init_forgets(stark):
    first = stark.propose(NEXT)
    assert stark.propose(NEXT, Box(10, 10, 30, 30)) != first
    stark.commit(NEXT, Verdict(Box(7.9, -3.9, 20.9, 0.4), narrow=True))
    assert (stark.box, stark.factor) == (Box(7, -3, 20, 1), 2.5)
    stark.init(Frame(IMAGE), BOX)
    assert stark.propose(NEXT) == first


@pytest.mark.parametrize("learn", [None, False])
def test_the_second_template_is_renewed_on_schedule_unless_forbidden(stark, learn):
    proposal = stark.propose(NEXT)
    assert proposal.learns
    stark.commit(NEXT, Verdict(learn=learn))
    assert stark.templates[1] is stark.templates[0] and (stark.box, stark.factor) == (proposal.box, 5)
    stark.commit(NEXT, Verdict(learn=learn))
    assert (stark.templates[1] is stark.templates[0]) == (learn is False)


@pytest.mark.parametrize(("size", "box"), [((120, 160), Box(900, -900, 5, 5)), ((1, 1), Box(0, 0, 1, 1))])
def test_a_crop_of_padding_alone_still_gives_a_box(stark, size, box):
    frame = Frame(IMAGE[: size[0], : size[1]])
    stark.init(frame, box)
    proposal = stark.propose(frame)
    assert np.isfinite(proposal.box).all() and proposal.box.area >= 100 and 0 <= proposal.confidence <= 1
