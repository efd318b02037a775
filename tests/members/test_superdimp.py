import copy
from dataclasses import replace

import numpy as np
import pytest
import torch

from cocolot.geometry.box import Box
from cocolot.geometry.frame import Frame
from cocolot.members.base import Verdict
from cocolot.members.paper import superdimp
from cocolot.members.paper.dimp import track
from cocolot.members.paper.dimp.memory import Memory
from cocolot.members.paper.dimp.patches import Target, View, cut_patch
from cocolot.members.paper.dimp.peaks import Flag, localise
from cocolot.members.paper.dimp.refine import ascend, best_box
from cocolot.runtime.checkpoints.store import SUPERDIMP
from paper_rig import scene, seeded_runtime

(IMAGE, BOX), (NEXT_IMAGE, NEXT_BOX) = scene(0), scene(1)
NEXT = Frame(NEXT_IMAGE)


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    member = superdimp.SuperDimp(seeded_runtime(tmp_path_factory))
    member.init(Frame(IMAGE), BOX)
    return member


@pytest.fixture
def member(started):
    networks = (started._net, *started._gate_nets)
    return copy.deepcopy(started, {id(net): net for net in networks})


def test_init_warms_up_and_restores_the_box_but_not_the_scale(member):
    assert (member.track.steps, member.track.memory.count, member.track.target.box) == (1, 16, BOX)
    assert member.track.target.scale == member.sighting.target.scale != Target.of(BOX).scale


def test_it_finds_the_target_and_proposing_changes_nothing(member):
    proposal = member.propose(NEXT)
    assert proposal.box.iou(NEXT_BOX) > 0.3 and proposal.learns and 0.25 < proposal.confidence <= 1
    assert member.propose(NEXT, Box(100, 80, 20, 20)) != proposal
    assert member.propose(NEXT) == proposal


def test_the_same_seed_gives_the_same_track_with_no_other_checkpoint_or_meta_updater(member, tmp_path):
    SUPERDIMP.path(tmp_path).parent.mkdir()
    SUPERDIMP.path(tmp_path).hardlink_to(SUPERDIMP.path(member.runtime.cache))
    proposal = member.propose(NEXT)
    # The caller's own modes must not reach the gradients or the precision.
    with torch.inference_mode(), torch.autocast("cpu"):
        alone = superdimp.SuperDimp(replace(member.runtime, cache=tmp_path), meta_updater=False)
        alone.init(Frame(IMAGE), BOX)
        assert alone.propose(NEXT) == replace(proposal, cues={"peak": proposal.cues["peak"]})
        assert torch.is_inference_mode_enabled() and torch.is_autocast_enabled("cpu")


def test_a_verdict_overrides_learning_and_corrects_all_but_the_scale(member):
    member.propose(NEXT)
    member.commit(NEXT, Verdict(Box(10, 20, 30, 40), learn=False))
    assert member.track.memory.count == 16 and member.track.target.box == Box(10, 20, 30, 40)
    assert member.track.target.scale == member.sighting.target.scale


def test_the_filter_is_refreshed_on_frame_19_and_the_meta_updater_decides_from_frame_199(member):
    assert "keep" not in member.propose(NEXT).cues
    kernel = member.track.kernel
    for frame in range(1, 198):
        member.commit(NEXT, Verdict(learn=frame <= 19))
        assert (member.track.kernel is kernel) == (frame < 19)
    assert "keep" not in member.propose(NEXT).cues
    member.commit(NEXT, Verdict())
    proposal = member.propose(NEXT)
    assert proposal.learns == (proposal.cues["update"] > proposal.cues["keep"])
    assert len(member._gate._earlier) == 19


def test_without_a_peak_it_stays_and_without_a_plausible_box_it_returns(member, monkeypatch):
    warmed_up = member.sighting.target.centre
    monkeypatch.setattr(track, "best_box", lambda boxes, scores: None)
    assert member.propose(NEXT).box == replace(member.track.target, centre=warmed_up).box
    member.track.kernel = member.track.kernel * 0
    proposal = member.propose(NEXT)
    assert (proposal.box, proposal.confidence, proposal.learns) == (BOX, 0, False)


@pytest.mark.parametrize("around", [Box(-500, 900, 20, 20), Box(5, 5, 0.01, 0.01), Box(-1e5, -1e5, 3e5, 3e5)])
def test_any_box_gives_a_proposal(member, around):
    proposal = member.propose(NEXT, around)
    assert np.isfinite(proposal.box).all() and proposal.box.area > 0


def test_a_patch_is_moved_inside_the_image_or_repeats_its_edge():
    corner, side = np.float32([0, 0]), np.float32(100)
    patch, bounds = cut_patch(IMAGE, corner, side, 100, inside=True)
    assert np.array_equal(patch, IMAGE[:100, :100]) and bounds.tolist() == [0, 0, 100, 100]
    patch, bounds = cut_patch(IMAGE, corner, side, 100, inside=False)
    assert np.array_equal(patch, np.pad(IMAGE[:51, :51], ((49, 0), (49, 0), (0, 0)), "edge")) and bounds[0] == -49


@pytest.mark.parametrize(
    ("peaks", "flag", "chosen"),
    [
        ({(11, 12): 0.2}, Flag.NOT_FOUND, (11, 12)),
        ({(11, 12): 0.9, (11, 13): 0.85}, Flag.NORMAL, (11, 12)),
        ({(11, 12): 0.9, (2, 2): 0.5}, Flag.HARD_NEGATIVE, (11, 12)),
        ({(11, 12): 0.8, (2, 2): 0.9}, Flag.HARD_NEGATIVE, (11, 12)),
        ({(11, 7): 0.8, (11, 15): 0.9}, Flag.UNCERTAIN, (11, 15)),
    ],
)
def test_flags(peaks, flag, chosen):
    scores, target = np.zeros((23, 23), np.float32), Target.of(BOX)
    for cell, value in peaks.items():
        scores[cell] = value
    shift, found = localise(scores, target, View(target.centre, np.float32(1)))
    assert found is flag and tuple(shift / 16 + 11) == chosen


def test_refinement_climbs_and_averages_the_best_plausible_boxes():
    goal = torch.tensor([100.0, 110, 50, 40])
    boxes, _ = ascend(lambda boxes: -(boxes - goal).square().sum(1) / 50, torch.tensor([[95.0, 115, 55, 36]]))
    torch.testing.assert_close(boxes[0], goal, atol=0.5, rtol=0)
    boxes = np.float32([[0, 0, 60, 10], [3, 0, 9, 9], [6, 0, 9, 9], [90, 0, 9, 9], [9, 0, 9, 9]])
    assert best_box(boxes, np.float32([9, 3, 2, 0, 1])).tolist() == [6, 0, 9, 9]
    assert best_box(boxes[:1], np.float32([9])) is None


def test_the_memory_keeps_the_first_samples_and_the_latest_others():
    memory = Memory(torch.zeros(15, 1), torch.zeros(15, 4))
    for number in range(1, 301):
        memory.add(torch.tensor([number]), torch.zeros(4), 0.01)
    samples, _, weights = memory.contents()
    assert sorted(samples.flatten().tolist()) == [0] * 15 + list(range(266, 301))
    assert weights[:15].sum() == pytest.approx(0.25) and weights.sum() == pytest.approx(1, abs=0.01)
