"""Decides what to compute on a frame, asks the members and the verifier for it, and has the candidates rated."""

from dataclasses import replace

from cocolot.fusion.guarded import rules
from cocolot.fusion.guarded.candidates import (
    FILTER_INDEX,
    SEGMENTER_INDEX,
    Candidate,
    Source,
    list_member_candidates,
    list_verified_candidates,
)
from cocolot.fusion.guarded.features import Observation
from cocolot.fusion.guarded.motion_model import compute_distance, compute_shift
from cocolot.fusion.guarded.rating import CandidateGroup, CandidateRater
from cocolot.fusion.guarded.redetection import MIN_HIT_CONFIDENCE
from cocolot.fusion.guarded.state import CERTAIN_PROBABILITY, State, Status, lose_track
from cocolot.fusion.guarded.track import Track
from cocolot.geometry.box import Box

# A box is worth looking at on the next frame from this hit probability.
FOLLOW_PROBABILITY = 0.15
# A search hit takes over a track if its hit probability is higher by this much.
TAKEOVER_MARGIN = 0.1
# The cost of searching a tile, in verifications.
SEARCH_COST = 0.5
# A lost target's last position is verified on this many frames, and then at this interval while the frame is searched.
LOCAL_FRAME_COUNT, LOCAL_VERIFICATION_INTERVAL = 8, 12
# Between those verifications the filter looks there at this interval. From this confidence, its peak is verified.
LOCAL_FILTER_INTERVAL, MIN_LOCAL_CONFIDENCE = 3, 0.3


def observe_frame(track: Track, rater: CandidateRater, previous_box: Box) -> CandidateGroup:
    """The group that the frame's box is selected from. Of `track`, only the schedules change."""
    if track.state.status is Status.LOST:
        return _observe_lost_target(track, rater)
    return _attempt_takeover(track, rater) or _observe_tracked_target(track, rater, previous_box)


def _observe_tracked_target(track: Track, rater: CandidateRater, previous_box: Box) -> CandidateGroup:
    """Carries the box with the filter and the flow, and verifies it if that is due."""
    evidence, is_crossing = rater.evidence, track.distractors.is_crossing
    predicted_box = track.distractors.target.box if is_crossing else track.motion.predicted_box
    search_box = track.anchors.filter_box.shifted(compute_shift(previous_box, predicted_box))
    peaks = evidence.propose(FILTER_INDEX, search_box)
    carried_box = track.anchors.compute_track_box(peaks.box)
    is_plausible = peaks.confidence > MIN_HIT_CONFIDENCE and not is_crossing
    flow = evidence.estimate_flow(compute_shift(previous_box, carried_box if is_plausible else predicted_box))
    carried_boxes = {Source.CARRIED: carried_box}
    if flow.inlier_fraction:
        carried_boxes[Source.FLOW] = flow.transform_box(previous_box)
    carried = [Candidate(box, source) for source, box in (carried_boxes | {Source.MOTION: predicted_box}).items()]
    group = rater.rate_candidates(carried, Observation(peaks, None, flow, carried_boxes), track.state)
    unverified = group.select_candidate()
    if not track.scheduler.request_verification(unverified, rules.is_flow_reliable(flow)):
        return group
    # The segmenter's window lies between the best box so far and the extrapolated one, nearer to the likelier.
    odds = (unverified.hit_probability + 1e-6) / (carried[-1].hit_probability + 1e-6)
    box = track.motion.compute_search_box(predicted_box.blend(unverified.box, odds / (1 + odds)))
    return replace(_verify_box(rater, group.observation, track.state, box, carried), unverified_box=unverified.box)


def _attempt_takeover(track: Track, rater: CandidateRater) -> CandidateGroup | None:
    """Searches a tile if that is due, and verifies its hit. The track is given up only if that succeeds."""
    if not (track.redetector.is_search_due and track.scheduler.consume_tokens(SEARCH_COST, reserved_count=1)):
        return None
    hit = track.redetector.search_tile(rater, track.state, track.motion.predicted_box)
    if not (hit and track.redetector.may_take_over(hit, track.reported, track.state)):
        return None
    if not track.scheduler.consume_tokens(1):
        return None
    box = hit.box
    threshold = CERTAIN_PROBABILITY if track.state.is_continuous else rater.thresholds.redetection_threshold
    min_probability = max(threshold, track.redetector.recent_probability + TAKEOVER_MARGIN)
    observation = Observation(rater.evidence.propose(FILTER_INDEX, box))
    group = _verify_box(rater, observation, lose_track(track.state), box)
    selected = group.select_candidate(favor_masks=True)
    is_elsewhere = selected.box.iou(box) > selected.box.iou(track.motion.predicted_box)
    return group if is_elsewhere and selected.hit_probability >= min_probability else None


def _observe_lost_target(track: Track, rater: CandidateRater) -> CandidateGroup:
    """Looks at a search hit, or at a pending candidate, or at times where the target was lost."""
    last_box = Box.around(track.motion.predicted_box.centre, track.motion.reference_box.size)
    rejection_count = track.state.rejection_count
    is_recent = rejection_count < LOCAL_FRAME_COUNT or rejection_count % LOCAL_VERIFICATION_INTERVAL == 0
    is_local_due = is_recent or rejection_count % LOCAL_FILTER_INTERVAL == 0
    box = _search_lost_target(track, rater) or track.pending_box or (last_box if is_local_due else None)
    observation, candidates = Observation(), [Candidate(last_box, Source.MOTION)]
    if box:
        peaks = rater.evidence.propose(FILTER_INDEX, box)
        observation = Observation(peaks)
        is_promising = is_recent or box is not last_box or peaks.confidence > MIN_HIT_CONFIDENCE
        # A routine look leaves the tokens for a search, and for verifying its hit.
        if is_promising and track.scheduler.consume_tokens(1, reserved_count=2 * (box is last_box)):
            is_near = peaks.confidence > MIN_LOCAL_CONFIDENCE and compute_distance(peaks.box, box) < 1
            center = (peaks.box if is_near else box).centre
            return _verify_box(rater, observation, track.state, Box.around(center, box.size))
        candidates += list_member_candidates(peaks, Source.PEAK, Source.OTHER_PEAK)[:1]
    return rater.rate_candidates(candidates, observation, track.state)


def _search_lost_target(track: Track, rater: CandidateRater) -> Box | None:
    """Searches a tile if that is due. Returns a hit that is a better place to look than the pending one."""
    is_far = track.state.is_after_cut or track.state.rejection_count >= LOCAL_FRAME_COUNT
    is_due = track.redetector.is_search_due or (is_far and not track.pending_box)
    if not (is_due and track.scheduler.consume_tokens(SEARCH_COST, reserved_count=1)):
        return None
    hit = track.redetector.search_tile(rater, track.state, track.pending_box)
    # A pending candidate has already been verified, without being accepted.
    min_probability = max(track.reported.hit_probability * bool(track.pending_box), FOLLOW_PROBABILITY) / 2
    return hit.box if hit and hit.hit_probability > min_probability else None


def _verify_box(
    rater: CandidateRater, observation: Observation, state: State, box: Box, carried: list[Candidate] | None = None
) -> CandidateGroup:
    """Runs the segmenter around `box`, and the verifier on both members' hypotheses and the `carried` candidates."""
    assert observation.peaks is not None
    masks = rater.evidence.propose(SEGMENTER_INDEX, box)
    candidates = list_verified_candidates(masks, observation.peaks, carried or []) or [Candidate(box, Source.MOTION)]
    return rater.rate_candidates(candidates, replace(observation, masks=masks), state, use_verifier=True)
