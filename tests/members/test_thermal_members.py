"""What HotSpot and SRDCFir must both do."""

import math
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cocolot import Tracker
from cocolot.geometry.box import Box
from cocolot.geometry.frame import Frame
from cocolot.members.base import Verdict
from cocolot.members.thermal.hotspot import HotSpot
from cocolot.members.thermal.srdcfir import SrdcfIr
from cocolot.runtime.settings import Runtime
from warm_scene import HEIGHT, WIDTH, draw, follow, walk

HERE, THERE = Box(20, 20, 18, 24), Box(120, 80, 18, 24)
presets = pytest.mark.parametrize("preset", ["HotSpot", "SRDCFir"])


@pytest.fixture(params=[HotSpot, SrdcfIr])
def member(request):
    member = request.param(Runtime.create())
    member.init(Frame(draw(HERE)), HERE)
    return member


@presets
@pytest.mark.parametrize("levels", [(60, 200), (200, 60), (100, 130)], ids=["hot", "cold", "faint"])
def test_follows_a_moving_target(preset, levels):
    boxes = walk(25)
    images = [draw(box, seed=t, background=levels[0], target=levels[1]) for t, box in enumerate(boxes)]
    results = follow(Tracker(preset), images, boxes[0])
    assert min(result.box.iou(box) for result, box in zip(results, boxes[1:], strict=True)) > 0.8
    assert all(result.visible for result in results)


@presets
@pytest.mark.parametrize("growth", [0.985, 1.015])
def test_follows_a_change_of_size(preset, growth):
    boxes = walk(35, (1, 0.5), growth)
    result = follow(Tracker(preset), [draw(box, seed=t) for t, box in enumerate(boxes)], boxes[0])[-1]
    assert result.box.side == pytest.approx(boxes[-1].side, rel=0.15)


@presets
def test_follows_raw_values_with_a_hot_pixel(preset):
    boxes = walk(12)
    images = [draw(box, seed=t).astype(np.uint16) + 7000 for t, box in enumerate(boxes)]
    for image in images:
        image[30, 70] = 65535
    assert follow(Tracker(preset), images, boxes[0])[-1].box.iou(boxes[-1]) > 0.8


@presets
def test_reports_absence_and_takes_the_target_up_again(preset):
    images = [draw(HERE), draw(seed=1), draw(seed=2), draw(HERE, seed=3)]
    results = follow(Tracker(preset), images, HERE)
    assert [result.visible for result in results] == [False, False, True]
    assert results[-1].box.iou(HERE) > 0.8


@presets
@settings(max_examples=12)
@given(
    box=st.tuples(st.floats(0, WIDTH - 1), st.floats(0, HEIGHT - 1), st.floats(0.1, 300), st.floats(0.1, 300)),
    flat=st.booleans(),
)
def test_any_box_gives_a_real_answer(preset, box, flat):
    images = [np.zeros((HEIGHT, WIDTH), np.uint8) if flat else draw(HERE, seed=t) for t in range(3)]
    for result in follow(Tracker(preset), images, box):
        assert all(map(math.isfinite, result.box)) and result.box.area >= 1 and 0 <= result.confidence <= 1


def test_proposing_changes_nothing(member):
    frame = Frame(draw(Box(23, 22, 18, 24), THERE, seed=1))
    first = member.propose(frame)
    assert member.propose(frame, THERE).box.iou(THERE) > 0.8
    assert member.propose(frame) == first


def test_takes_a_correction(member):
    frame = Frame(draw(HERE, THERE, seed=1))
    member.propose(frame)
    member.commit(frame, Verdict(THERE))
    assert member.propose(frame).box.iou(THERE) > 0.8


def test_search_covers_the_frame(member):
    frame = Frame(draw(THERE, seed=1))
    found = [proposal for turn in range(4) for proposal in member.search(frame, HERE.size, turn)]
    assert max(found, key=lambda proposal: proposal.confidence).box.iou(THERE) > 0.7


def test_neither_needs_torch():
    code = (
        "import sys, numpy, cocolot\n"
        "for name in 'HotSpot', 'SRDCFir':\n"
        "    cocolot.Tracker(name).init(numpy.eye(40), (5, 5, 9, 9))\n"
        "assert 'torch' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
