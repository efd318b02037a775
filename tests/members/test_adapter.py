"""Members that users bring, under the default policy."""

import cv2
import numpy as np
import pytest

from cocolot import Box, CocolotError, Tracker
from cocolot.fusion.base import Decision, Policy, PolicySettings
from cocolot.fusion.preset import Preset, load_preset
from cocolot.geometry.frame import Frame
from cocolot.members.adapter import TrackerAdapter
from cocolot.members.base import Member, Proposal, Verdict
from cocolot.runtime.settings import Runtime
from drawn import drifting, follow, ground, with_target


class TemplateTracker:
    """Has the interface of OpenCV's trackers, and looks no further than 12 pixels."""

    def init(self, image, box):
        x, y, w, h = self.box = box
        self.template = image[y : y + h, x : x + w].copy()

    def update(self, image):
        x, y, w, h = self.box
        scores = cv2.matchTemplate(image[y - 12 : y + h + 12, x - 12 : x + w + 12], self.template, cv2.TM_CCOEFF_NORMED)
        _, score, _, (dx, dy) = cv2.minMaxLoc(scores)
        if score > 0.7:
            self.box = x + dx - 12, y + dy - 12, w, h
        return score > 0.7, self.box


class FixedTracker:
    def __init__(self, output):
        self.output = output

    def init(self, image, box):
        self.first_pixel = image[0, 0].tolist()

    def update(self, image):
        return self.output


def start_adapter(output, **settings):
    adapter = TrackerAdapter(
        Runtime.create(), factory=f"{__name__}:FixedTracker", arguments={"output": output}, **settings
    )
    frame = Frame(np.full((50, 50, 3), (1, 2, 3), np.uint8))
    adapter.init(frame, Box(5, 5, 9, 9))
    return adapter, frame


@pytest.mark.parametrize(
    ("output", "box", "confidence"),
    [
        (np.array([1, 2, 3, 4]), (1, 2, 3, 4), 1),
        ((True, (1, 2, 3, 4)), (1, 2, 3, 4), 1),
        (Proposal(Box(1, 2, 3, 4), 0.25), (1, 2, 3, 4), 0.25),
        ((False, (0, 0, 0, 0)), (5, 5, 9, 9), 0),
        ([np.nan] * 4, (5, 5, 9, 9), 0),
    ],
)
def test_each_kind_of_output_is_understood(output, box, confidence):
    adapter, frame = start_adapter(output)
    proposal = adapter.propose(frame)
    assert (proposal.box, proposal.confidence) == (box, confidence)


def test_another_output_is_rejected_with_its_value():
    adapter, frame = start_adapter("lost")
    with pytest.raises(CocolotError, match=r"FixedTracker\.update returned 'lost'"):
        adapter.propose(frame)


@pytest.mark.parametrize(("channel_order", "pixel"), [("bgr", [3, 2, 1]), ("rgb", [1, 2, 3])])
def test_the_channel_order_is_the_configured_one(channel_order, pixel):
    assert start_adapter(None, channel_order=channel_order)[0].tracker.first_pixel == pixel


def test_a_member_is_corrected_only_after_a_loss_and_the_segmenter_searches_for_it():
    changes = {"members": ["segmenter", "adapter"], "parts": {"adapter": {"factory": f"{__name__}:TemplateTracker"}}}
    tracker = Tracker(load_preset("CoCoLoT").model_copy(update=changes))
    (frames, boxes), returned_box = drifting(6, (40, 40, 40, 30)), Box(230, 170, 40, 30)
    tracker.init(frames[0], boxes[0])
    is_corrected = []
    for frame in [*frames[1:], *[ground()] * 4, *[with_target(ground(), returned_box)] * 16]:
        result = tracker.update(frame)
        is_corrected.append(tracker.explain()["decision"]["verdicts"][1]["box"] is not None)
    assert result.visible and result.box.iou(returned_box) > 0.7
    assert not any(is_corrected[:9]) and sum(is_corrected) == 1


class RollbackCounter(Member):
    rollback_count = 0

    def init(self, frame, box, mask=None):
        pass

    def propose(self, frame, around=None):
        raise AssertionError("The policy asks for no proposal.")

    def commit(self, frame, verdict):
        raise AssertionError("A member that made no proposal gets no commit.")

    def rollback(self):
        RollbackCounter.rollback_count += 1


class Forgetting(PolicySettings, Policy):
    @property
    def needs_verifier(self):
        return False

    def start(self, box, frame):
        return self

    def decide(self, evidence):
        return Decision(Box(1, 1, 5, 5), 0.0, False, (Verdict(forget=True), Verdict()))


def test_a_rollback_reaches_a_member_that_made_no_proposal():
    preset = Preset(members=[f"{__name__}:RollbackCounter"] * 2, policy={"name": f"{__name__}:Forgetting"})
    follow(Tracker(preset), [ground()] * 2, (1, 1, 5, 5))
    assert RollbackCounter.rollback_count == 1
