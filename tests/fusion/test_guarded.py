"""The default policy's rules, on scripted evidence and a predictor that simply trusts the scripted scores."""

import json
from dataclasses import dataclass, field
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cocolot import Box, CocolotError
from cocolot.fusion.base import Neighbor
from cocolot.fusion.guarded import GuardedSettings
from cocolot.geometry.motion import BoxFlow, CameraMotion
from cocolot.members.base import Proposal

HOME, AWAY, FRAME = Box(100, 100, 40, 40), Box(400, 300, 40, 40), Box(0, 0, 640, 480)
# Each feature's weights in the logits of predicted IoU and of hit probability.
WEIGHTS = {
    "verifier_score": (2, 8),
    "segmenter_iou": (1, 1),
    "segmenter_confidence": (1, 1),
    "filter_confidence_ratio": (1.5, 5),
    "predicted_box_iou": (0.5, 0),
    "is_motion": (-0.2, 0),
}


@dataclass
class SceneObject:
    box: Box
    mask_confidence: float = 0.9
    peak: float = 0.6
    verifier_score: float = 0.8
    peak_box: Box | None = None
    first_frame_score: float = 0.3
    mask_area: float | None = None
    probe_score: float = 0.3


@dataclass
class ScriptedEvidence:
    """The members propose the objects near their search box, the nearest first."""

    objects: list
    camera: CameraMotion = field(default_factory=CameraMotion)
    neighbors: list = field(default_factory=list)
    asked_members: list = field(default_factory=list)
    flow: BoxFlow | None = None
    elapsed_frame_count: float = 1.0
    is_skippable: bool = True

    def propose(self, member, around=None):
        self.asked_members.append(member)
        nearby = [item for item in self.objects if item.box.iou(around.scaled(4))]
        proposals = [
            Proposal(item.peak_box or item.box, item.peak, cues={"first_frame_peak": item.first_frame_score})
            if member
            else Proposal(item.box, item.mask_confidence, cues={"area": item.mask_area or item.box.area})
            for item in sorted(nearby, key=lambda item: -item.box.iou(around))
        ]
        first = proposals[0] if proposals else Proposal(around, 0.0)
        return Proposal(first.box, first.confidence, cues=first.cues, alternatives=tuple(proposals[1:]))

    def search(self, member, size, turn):
        return [Proposal(item.box, item.peak) for item in self.objects]

    def describe(self, boxes):
        overlapped = ([item for item in self.objects if item.box.iou(box) > 0.3] for box in boxes)
        return [
            {
                "score": max((item.verifier_score for item in items), default=0.0),
                "probe": max((item.probe_score for item in items), default=0.0),
                "layout_similarity": max((item.first_frame_score for item in items), default=0.0),
            }
            for items in overlapped
        ]

    def estimate_camera_motion(self):
        return self.camera

    def estimate_flow(self, expected_shift):
        return self.flow or BoxFlow(expected_shift)

    def get_neighbors(self):
        return self.neighbors

    def get_elapsed_frame_count(self):
        return self.elapsed_frame_count

    def can_skip_frames(self, member):
        return self.is_skippable


@pytest.fixture(scope="module")
def run_policy(tmp_path_factory):
    """Each segment is a frame count with the objects on those frames, or one frame's evidence."""
    path = tmp_path_factory.mktemp("predictor") / "parameters.json"
    layer = {"weights": list(WEIGHTS.values()), "biases": [-3, -9.5]}
    path.write_text(json.dumps({"feature_names": list(WEIGHTS), "layers": [layer]}))

    def run(*segments, start=HOME, **settings):
        policy = GuardedSettings(parameters=path, **settings).start(start, FRAME)
        frames = []
        for segment in segments:
            is_evidence = isinstance(segment, ScriptedEvidence)
            frames += [segment] if is_evidence else [ScriptedEvidence(list(segment[1:])) for _ in range(segment[0])]
        return [policy.decide(frame) for frame in frames], frames

    return run


def list_verified_indices(frames):
    return [index for index, frame in enumerate(frames) if 0 in frame.asked_members]


def is_on(decision, box):
    return decision.visible and decision.box.iou(box) > 0.9


def test_an_easy_target_is_verified_ever_more_rarely_and_learned_only_then(run_policy):
    decisions, frames = run_policy((90, SceneObject(HOME)), check_every=8)
    indices = list_verified_indices(frames)
    intervals = [later - earlier for earlier, later in pairwise(indices)]
    assert intervals == sorted(intervals) and intervals[0] <= 2 and intervals[-1] == 8
    assert [index for index, decision in enumerate(decisions) if decision.verdicts[1].learn] == indices
    assert all(is_on(decision, HOME) for decision in decisions)


def test_a_small_target_is_verified_less_often_than_a_large_one(run_policy):
    small, large = (run_policy((12, SceneObject(box)), start=box)[1] for box in (HOME.scaled(0.5), HOME))
    assert 0 < len(list_verified_indices(small)) < len(list_verified_indices(large))


def test_check_every_1_verifies_every_frame(run_policy):
    assert list_verified_indices(run_policy((9, SceneObject(HOME)), check_every=1)[1]) == list(range(9))


def create_flowing_frames(frame_count, **options):
    flow = BoxFlow((2, 0), inlier_fraction=1.0)
    objects = (SceneObject(HOME.shifted((2 * step, 0))) for step in range(1, frame_count + 1))
    return [ScriptedEvidence([item], flow=flow, **options) for item in objects]


def test_reliable_flow_carries_the_box_alone_for_at_most_filter_every_frames(run_policy):
    decisions, frames = run_policy(*create_flowing_frames(120), filter_every=5)
    filtered_indices = [index for index, frame in enumerate(frames) if frame.asked_members]
    assert max(later - earlier for earlier, later in pairwise(filtered_indices)) == 5
    assert all(is_on(decision, frame.objects[0].box) for decision, frame in zip(decisions, frames, strict=True))


def test_a_member_that_cannot_skip_frames_sees_every_one(run_policy):
    _, frames = run_policy(*create_flowing_frames(40, is_skippable=False))
    assert all(1 in frame.asked_members for frame in frames)


@pytest.mark.parametrize("frame_count", [40, 41, 42, 43])
def test_a_target_that_vanishes_from_the_flow_is_not_visible_on_that_frame(run_policy, frame_count):
    decisions, _ = run_policy(*create_flowing_frames(frame_count), (1,))
    assert decisions[-2].visible and not decisions[-1].visible


def test_the_search_box_allows_for_dropped_frames(run_policy):
    path = [(1, SceneObject(HOME.shifted((25 * step, 0)))) for step in range(1, 11)]
    late = ScriptedEvidence([SceneObject(HOME.shifted((25 * 18, 0)))], elapsed_frame_count=8)
    assert is_on(run_policy(*path, late)[0][-1], late.objects[0].box)


def test_a_falling_peak_is_verified_at_once(run_policy):
    indices = list_verified_indices(run_policy((40, SceneObject(HOME)))[1])
    _, frames = run_policy((indices[-1] + 1, SceneObject(HOME)), (1, SceneObject(HOME, peak=0.25)))
    assert 0 in frames[-1].asked_members


@pytest.mark.parametrize("box", [HOME, AWAY])
def test_a_budget_bounds_the_verifications_of_a_doubtful_target_and_of_a_lost_one(run_policy, box):
    segment = 200, SceneObject(box, verifier_score=0.35 if box == HOME else 0.5)
    runs = (run_policy(segment, budget=budget, redetection_threshold=1) for budget in (1, 0.1))
    unbounded, bounded = (len(list_verified_indices(frames)) for _, frames in runs)
    assert bounded <= 0.1 * 200 + 8 < unbounded / 2


@pytest.mark.parametrize("budget", [1, 0.1])
def test_a_lost_target_is_found_far_away(run_policy, budget):
    decisions, _ = run_policy((5, SceneObject(HOME)), (40,), (60, SceneObject(AWAY)), budget=budget)
    assert not any(decision.visible for decision in decisions[5:45])
    assert is_on(decisions[-1], AWAY)


def test_nothing_learns_from_a_redetection_until_it_is_confirmed(run_policy):
    decisions, _ = run_policy((5, SceneObject(HOME)), (20,), (10, SceneObject(AWAY)))
    redetected = [decision for decision in decisions[25:] if decision.visible]
    learns = [decision.learn or any(verdict.learn for verdict in decision.verdicts) for decision in redetected]
    assert learns[:4] == [False, False, False, True]


def test_nothing_learns_from_a_redetection_that_never_becomes_certain(run_policy):
    doubtful = SceneObject(AWAY, verifier_score=0.45)
    decisions, _ = run_policy((5, SceneObject(HOME)), (20,), (40, doubtful))
    assert all(0.5 < decision.confidence < 0.8 for decision in decisions[-20:])
    assert not any(decision.learn or any(v.learn for v in decision.verdicts) for decision in decisions[25:])


def test_an_object_that_the_verifier_rejects_ends_no_loss(run_policy):
    decisions, _ = run_policy((5, SceneObject(HOME)), (5,), (40, SceneObject(AWAY, verifier_score=0.2)))
    assert not any(decision.visible for decision in decisions[5:])


def test_a_fast_target_is_followed_through_two_frames_on_which_it_is_not_seen(run_policy):
    path = [(1, SceneObject(HOME.shifted((36 * step, 0)))) for step in range(1, 13)]
    decisions, _ = run_policy(*path[:9], (2,), *path[11:])
    assert is_on(decisions[11], path[11][1].box)


def test_an_occluded_target_does_not_hand_its_track_to_a_doubtful_object_beside_it(run_policy):
    bystander = SceneObject(HOME.shifted((50, 0)), verifier_score=0.35)
    decisions, _ = run_policy((5, SceneObject(HOME)), (2, bystander), (1, SceneObject(HOME), bystander))
    assert not any(decision.visible or decision.verdicts[0].learn for decision in decisions[5:7])
    assert is_on(decisions[-1], HOME)


def test_a_mask_that_doubles_its_size_at_once_does_not_become_the_track(run_policy):
    occluder = SceneObject(HOME.scaled(2), verifier_score=0.5, peak_box=HOME)
    decisions, _ = run_policy((5, SceneObject(HOME)), (1, occluder), check_every=1)
    assert decisions[-1].box.iou(HOME) > 0.8


@pytest.mark.parametrize(("first_frame_score", "expected_width"), [(0.6, 40), (0.3, 52)])
def test_a_mask_outgrows_the_filter_only_if_the_target_has_changed(run_policy, first_frame_score, expected_width):
    grown = SceneObject(HOME.scaled(1.3), peak_box=HOME, first_frame_score=first_frame_score)
    decisions, _ = run_policy((5, SceneObject(HOME)), (6, grown), check_every=1)
    assert decisions[-1].box.w == pytest.approx(expected_width, abs=5)


@pytest.mark.parametrize(("scale_factor", "is_leak"), [(1.25, False), (1.0, True)])
def test_a_mask_that_outgrows_the_filter_is_no_leak_if_the_flow_diverges(run_policy, scale_factor, is_leak):
    grown = SceneObject(HOME.scaled(1.25), peak_box=HOME, first_frame_score=0.6)
    frame = ScriptedEvidence([grown], flow=BoxFlow(scale_factor=scale_factor, inlier_fraction=0.6))
    candidates = run_policy((5, SceneObject(HOME)), frame, check_every=1)[0][-1].candidates
    mask = next(item for item in candidates if "is_mask" in item.features)
    assert (mask.predicted_iou < 0.75) == is_leak


@pytest.mark.parametrize(("mask_area", "is_followed"), [(1000, True), (3000, False)])
def test_a_target_that_turns_out_of_its_box_is_followed_if_its_mask_keeps_its_area(run_policy, mask_area, is_followed):
    level, upright = Box.around(HOME.centre, (80, 30)), Box.around(HOME.centre, (30, 80))
    turned = SceneObject(upright, peak=0.05, verifier_score=0.3, peak_box=level, mask_area=mask_area)
    decisions, _ = run_policy((5, SceneObject(level, mask_area=1000)), (1, turned), start=level, check_every=1)
    segmenter_verdict, filter_verdict = decisions[-1].verdicts
    assert segmenter_verdict.learn == filter_verdict.learn == is_followed
    assert (filter_verdict.box is not None and filter_verdict.box.iou(upright) > 0.9) == is_followed


@pytest.mark.parametrize(("scale_factor", "is_explained"), [(1.05, True), (1.0, False)])
def test_growth_is_no_deviation_from_the_first_size_if_the_flow_diverges(run_policy, scale_factor, is_explained):
    flow = BoxFlow(scale_factor=scale_factor, inlier_fraction=0.6)
    frames = [ScriptedEvidence([SceneObject(HOME.scaled(1.05**step))], flow=flow) for step in range(1, 16)]
    decision = run_policy(*frames, check_every=1)[0][-1]
    mask = next(item for item in decision.candidates if "is_mask" in item.features)
    assert (mask.features["first_growth"] < 0.01) == is_explained


@pytest.mark.parametrize(("lost_count", "is_redetected"), [(5, False), (100, True)])
def test_a_much_larger_object_ends_only_a_long_loss(run_policy, lost_count, is_redetected):
    large = SceneObject(AWAY.scaled(3), verifier_score=0.45)
    decisions, _ = run_policy((5, SceneObject(HOME)), (lost_count,), (10, large))
    assert decisions[-1].visible == is_redetected


def test_the_search_box_follows_the_camera(run_policy):
    jump = ScriptedEvidence([SceneObject(HOME.shifted((250, 100)))], CameraMotion((250, 100)))
    assert is_on(run_policy((5, SceneObject(HOME)), jump)[0][-1], jump.objects[0].box)


def test_a_doubtful_box_is_learned_tentatively_and_rolled_back_with_the_loss(run_policy):
    decisions, _ = run_policy((5, SceneObject(HOME)), (4, SceneObject(HOME, 0.4, 0.3)), (4,), check_every=1)
    assert all(
        not decision.learn and all(v.learn and v.tentative for v in decision.verdicts) for decision in decisions[5:9]
    )
    assert [all(verdict.forget for verdict in decision.verdicts) for decision in decisions[9:]] == [
        False,
        False,
        True,
        False,
    ]


def test_the_verifier_learns_an_appearance_that_changes_while_the_track_is_continuous(run_policy):
    changed = 4, SceneObject(HOME, verifier_score=0.4)
    continuous, interrupted = (run_policy((5, SceneObject(HOME)), (gap,), changed, check_every=1)[0] for gap in (0, 1))
    assert all(decision.learn for decision in continuous[-4:])
    assert not any(decision.learn for decision in interrupted[-4:])


def test_a_steady_box_keeps_its_track_continuous_with_a_moderate_mask(run_policy):
    decisions, _ = run_policy((5, SceneObject(HOME)), (4, SceneObject(HOME, 0.55, 0.05, 0.3)), check_every=1)
    assert all(decision.confidence < 0.2 and decision.verdicts[0].learn for decision in decisions[5:])


def test_a_box_that_grows_fast_is_verified_sooner(run_policy):
    def count_verifications(factor):
        flow = BoxFlow(scale_factor=factor, inlier_fraction=1.0)
        frames = [ScriptedEvidence([SceneObject(HOME.scaled(factor**step))], flow=flow) for step in range(1, 25)]
        return len(list_verified_indices(run_policy(*frames)[1]))

    assert count_verifications(1.04) > count_verifications(1.0)


def test_one_blurred_frame_does_not_hand_the_track_to_a_look_alike(run_policy):
    fair, blurred = SceneObject(HOME, verifier_score=0.5), SceneObject(HOME, verifier_score=0.2)
    look_alike = SceneObject(AWAY, verifier_score=0.48)
    for fair_count in range(2, 14):  # On one of these, a search is due right after the blurred frame.
        segments = (5, SceneObject(HOME)), (1,), (fair_count, fair, look_alike), (1, blurred, look_alike)
        decisions, _ = run_policy(*segments, (2, fair, look_alike), check_every=1)
        assert decisions[-1].box.iou(HOME) > 0.9


def test_the_target_wins_back_a_doubtful_track(run_policy):
    occluder = SceneObject(HOME, verifier_score=0.22)
    assert is_on(run_policy((5, SceneObject(HOME)), (16, occluder, SceneObject(AWAY)), check_every=1)[0][-1], AWAY)


@pytest.mark.parametrize(("doubtful_count", "expected_box"), [(20, HOME), (120, AWAY)])
def test_a_plausible_track_yields_only_to_an_object_that_the_target_can_have_reached(
    run_policy, doubtful_count, expected_box
):
    doubtful = SceneObject(HOME, verifier_score=0.35)
    decisions, _ = run_policy((5, SceneObject(HOME)), (1,), (doubtful_count, doubtful, SceneObject(AWAY)))
    assert decisions[-1].box.iou(expected_box) > 0.9


def test_a_search_hit_that_fails_its_verification_leaves_a_doubtful_track_alone(run_policy):
    doubtful, decoy = SceneObject(HOME, 0.45, 0.3, 0.63), SceneObject(HOME.shifted((48, 0)), 0.0, 0.45, 0.6)
    decisions, frames = run_policy((5, SceneObject(HOME)), (12, doubtful, decoy), check_every=1)
    assert any(frame.asked_members.count(0) == 2 for frame in frames)
    assert all(decision.box.iou(HOME) > 0.9 and not decision.verdicts[0].forget for decision in decisions)


@pytest.mark.parametrize("had_discontinuity", [False, True])
def test_a_rival_that_is_more_like_the_first_frame_takes_only_a_track_that_may_have_switched(
    run_policy, had_discontinuity
):
    rival = SceneObject(HOME.shifted((50, 0)), first_frame_score=0.6)
    segments = (5, SceneObject(HOME)), (int(had_discontinuity),), (6, SceneObject(HOME), rival)
    decisions, _ = run_policy(*segments, check_every=1)
    assert is_on(decisions[-1], rival.box if had_discontinuity else HOME)
    assert any(decision.verdicts[0].forget for decision in decisions) == had_discontinuity


def test_background_in_the_targets_colors_is_no_rival(run_policy):
    background = SceneObject(HOME.shifted((50, 0)), first_frame_score=0.6, probe_score=-0.4)
    decisions, _ = run_policy((5, SceneObject(HOME)), (1,), (6, SceneObject(HOME), background), check_every=1)
    assert is_on(decisions[-1], HOME)


@pytest.mark.parametrize(("seen_count", "is_visible"), [(0, True), (10, False)])
def test_an_occluded_target_does_not_jump_onto_a_look_alike_that_was_seen_beside_it(run_policy, seen_count, is_visible):
    look_alike = SceneObject(HOME.shifted((50, 0)), verifier_score=1.0)
    segments = (5, SceneObject(HOME)), (seen_count, SceneObject(HOME), look_alike), (2, look_alike)
    decisions, _ = run_policy(*segments, check_every=1)
    assert decisions[-2].visible == decisions[-1].visible == is_visible


def test_a_distractor_does_not_take_a_confident_track(run_policy):
    decisions, _ = run_policy((60, SceneObject(HOME), SceneObject(AWAY, verifier_score=1.0)))
    assert all(is_on(decision, HOME) for decision in decisions)


def test_a_cut_is_a_loss_that_rolls_back_and_searches_at_once(run_policy):
    objects = [SceneObject(HOME, verifier_score=0.3), SceneObject(AWAY)]
    decisions, _ = run_policy((5, SceneObject(HOME)), ScriptedEvidence(objects, CameraMotion(is_cut=True)))
    assert is_on(decisions[-1], AWAY) and not decisions[-1].learn


def test_the_filter_is_corrected_only_when_its_box_is_clearly_wrong(run_policy):
    loose, wrong = (SceneObject(HOME, verifier_score=1.0, peak_box=HOME.shifted((shift, 0))) for shift in (4, 30))
    decisions, _ = run_policy((8, loose), (1, wrong), check_every=1)
    assert all(verdict.box is None for decision in decisions[:8] for verdict in decision.verdicts)
    assert decisions[8].verdicts[1].box.iou(HOME) > 0.8


@pytest.mark.parametrize("lane_gap", [0, 10])
def test_an_identical_object_that_crosses_the_target_does_not_take_its_track(run_policy, lane_gap):
    segments = []
    for step in range(1, 61):
        target, distractor = HOME.shifted((2 * step, 0)), HOME.shifted((110 - 2 * step, lane_gap))
        is_occluded = target.iou(distractor) > 0.3
        segments.append((1, SceneObject(distractor), *([] if is_occluded else [SceneObject(target)])))
    assert is_on(run_policy(*segments)[0][-1], target)


@pytest.mark.parametrize(("has_priority", "is_lost", "is_visible"), [(0, 0, True), (1, 0, False), (0, 1, False)])
def test_a_neighbor_keeps_its_object_if_it_has_priority_or_this_target_is_lost(
    run_policy, has_priority, is_lost, is_visible
):
    shared = [ScriptedEvidence([SceneObject(HOME)], neighbors=[Neighbor(HOME, (0, 0), has_priority)]) for _ in range(5)]
    decision = run_policy((5, SceneObject(HOME)), (5 * is_lost,), *shared, check_every=1)[0][-1]
    assert decision.visible == decision.verdicts[0].learn == is_visible


def test_a_target_that_vanishes_does_not_jump_onto_a_neighbor(run_policy):
    beside = HOME.shifted((50, 0))
    frames = [ScriptedEvidence([SceneObject(beside)], neighbors=[Neighbor(beside, (0, 0), False)]) for _ in range(5)]
    assert not any(decision.visible for decision in run_policy((5, SceneObject(HOME)), *frames)[0][5:])


def test_a_target_leaving_the_frame_is_not_learned(run_policy):
    inside = [(1, SceneObject(Box(x, 100, 40, 40))) for x in range(90, -1, -10)]
    slivers = [(1, SceneObject(Box(0, 100, width, 40))) for width in (22, 16, 10, 5)]
    decisions, _ = run_policy(*inside, *slivers, check_every=1)
    assert decisions[8].verdicts[0].learn
    assert not any(verdict.learn for decision in decisions[10:] for verdict in decision.verdicts)


fractions = st.floats(0, 1)
boxes = st.builds(Box, st.floats(0, 600), st.floats(0, 440), st.floats(1, 600), st.floats(1, 400))
segments = st.tuples(st.integers(1, 6), st.builds(SceneObject, boxes, fractions, fractions, fractions))


@given(st.lists(segments, min_size=1, max_size=9))
def test_every_decision_is_a_real_box_that_is_visible_from_half_confidence(run_policy, segments):
    for decision in run_policy(*segments)[0]:
        assert decision.box.area > 0 and 0 <= decision.confidence <= 1
        assert decision.visible == (decision.confidence >= 0.5)


@pytest.mark.parametrize(
    "text", [None, "{", '{"feature_names": ["a"], "layers": [{"weights": [[1, 2], [3, 4]], "biases": [0, 0]}]}']
)
def test_missing_or_malformed_parameters_are_rejected_by_path(tmp_path, text):
    path = tmp_path / "parameters.json"
    if text:
        path.write_text(text)
    with pytest.raises(CocolotError, match=r"parameters\.json.*cocolot fit"):
        GuardedSettings(parameters=path).start(HOME, FRAME)
