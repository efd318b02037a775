import pytest

from cocolot import Box
from cocolot.geometry.frame import Frame
from cocolot.members.base import Verdict
from cocolot.members.filter.member import Filter
from cocolot.runtime.settings import Runtime
from drawn import ground, with_target

HOME = Box(140, 100, 40, 30)


@pytest.mark.parametrize(("step", "uses_center_crop"), [(5, True), (55, False)])
def test_a_center_crop_finds_a_near_target_and_the_full_crop_a_far_one(step, uses_center_crop):
    member, first = Filter(Runtime.create()), Frame(with_target(ground(), HOME))
    member.init(first, HOME)
    member.propose(first)
    member.commit(first, Verdict(HOME, False, narrow=True))
    moved = Box(HOME.x + step, *HOME[1:])
    assert member.propose(Frame(with_target(ground(), moved))).box.iou(moved) > 0.8
    assert (member.cache.features is None) == uses_center_crop
