"""One frame under the default policy: gather candidates, rate them, select one, and update the state."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import Field

from cocolot.fusion.base import Decision, Evidence, Neighbor, Policy, PolicySettings
from cocolot.fusion.guarded import rules
from cocolot.fusion.guarded.candidates import (
    FILTER_INDEX,
    SEPARATE_IOU,
    Candidate,
    Source,
    list_hypotheses,
)
from cocolot.fusion.guarded.iou_predictor import load_predictor
from cocolot.fusion.guarded.motion_model import compute_shift
from cocolot.fusion.guarded.observation import FOLLOW_PROBABILITY, observe_frame
from cocolot.fusion.guarded.rating import CandidateGroup, CandidateRater
from cocolot.fusion.guarded.scheduler import FlowScheduler, VerificationScheduler, compute_frame_weight
from cocolot.fusion.guarded.state import (
    ROLLBACK_FRAME_COUNT,
    VISIBLE_PROBABILITY,
    Status,
    Thresholds,
    lose_track,
    update_state,
)
from cocolot.fusion.guarded.track import Track
from cocolot.geometry.box import Box
from cocolot.geometry.motion import BoxFlow
from cocolot.members.base import Verdict

# How far the reference size moves towards a reliable box, and towards another accepted one.
RELIABLE_REFERENCE_RATE, REFERENCE_RATE = 0.25, 0.03


class GuardedSettings(Thresholds, PolicySettings):
    check_every: int = Field(15, ge=1, description="The most frames between verifications, within the budget")
    filter_every: int = Field(8, ge=1, description="The most frames between the second member's proposals")
    budget: float = Field(1.0, ge=0.01, le=1, description="The mean verifications a frame may cost; 1 is no limit")
    skip_threshold: float = Field(
        0.8, ge=0, le=1, description="Below this fraction of the last verified hit probability, a box is verified"
    )
    parameters: Path | None = Field(None, description="The IoU predictor's parameters, as `cocolot fit` writes them")

    @property
    def needs_motion(self) -> bool:
        return True

    @property
    def amplifies_dark_frames(self) -> bool:
        return True

    def start(self, box: Box, frame: Box) -> Policy:
        return Guarded(self, box, frame)


class Guarded(Policy):
    """Spends as little as a frame needs: the optical flow alone, the filter too, or also the segmenter and verifier."""

    def __init__(self, settings: GuardedSettings, box: Box, frame: Box) -> None:
        self.settings, self.predictor = settings, load_predictor(settings.parameters)
        scheduler = VerificationScheduler(settings.check_every, settings.budget, settings.skip_threshold)
        self.track = Track(box, frame, scheduler, FlowScheduler(settings.filter_every - 1))

    def start_search(self, box: Box, previous: Policy | None = None) -> None:
        track = self.track
        track.state, track.reported = lose_track(track.state, is_cut=True), Candidate(box, Source.MOTION)
        if isinstance(previous, Guarded):  # Without the running scores, any candidate would score as usual.
            track.extractor = previous.track.extractor
            track.extractor.motion, track.extractor.distractors = track.motion, track.distractors

    def decide(self, evidence: Evidence) -> Decision:
        track = self.track
        camera, neighbors = evidence.estimate_camera_motion(), evidence.get_neighbors()
        elapsed_count = evidence.get_elapsed_frame_count()
        was_lost, previous_box = track.state.status is Status.LOST, track.motion.box
        if camera.is_cut:
            track.state, track.pending_box = lose_track(track.state, is_cut=True), None
            track.flow_scheduler.end_run()
            track.distractors.reset(previous_box)
        track.scheduler.start_frame(elapsed_count)
        track.motion.predict(camera.shift, elapsed_count)
        track.distractors.predict(camera.shift, track.motion.elapsed_count, neighbors)
        if decision := self._follow_flow(evidence, previous_box):
            return decision

        claimed_boxes = self._list_claimed_boxes(neighbors, was_lost)
        rater = CandidateRater(evidence, track.extractor, self.predictor, self.settings, claimed_boxes)
        group = observe_frame(track, rater, previous_box)
        if (masks := group.observation.masks) and masks.has_emerged:
            return Decision(masks.box, masks.confidence, True, (Verdict(learn=False),) * 2, restart=True)
        tracked = group.select_candidate(favor_masks=True)
        if group.observation.masks or group.state.status is Status.LOST:
            selected = group.select_candidate()
        else:
            selected = replace(tracked, box=track.anchors.compute_reported_box(tracked.box))
        self._update_track(group, tracked)
        verdicts, update_verifier = self._create_verdicts(group, tracked, was_lost)
        if not track.anchors.anchor_report(selected.box, tracked.box):
            track.scheduler.reset_interval()
        decision = self._report(selected, group.observation.flow, verdicts)
        return replace(decision, learn=update_verifier, candidates=rater.list_rated_boxes())

    def _follow_flow(self, evidence: Evidence, previous_box: Box) -> Decision | None:
        """Moves every box with the optical flow and keeps the confidence, if the frame is easy enough for that."""
        track = self.track
        motion, distractors = track.motion, track.distractors
        is_near_other = any(box.iou(motion.predicted_box.scaled(2)) for box in distractors.boxes)
        frame_weight = compute_frame_weight(previous_box, has_reliable_flow=True)
        if not track.flow_scheduler.remaining_count or track.scheduler.is_due(frame_weight):
            return None
        if is_near_other or not evidence.can_skip_frames(FILTER_INDEX):
            return None
        flow = evidence.estimate_flow(compute_shift(previous_box, motion.predicted_box))
        box = flow.transform_box(previous_box)
        if not rules.is_flow_reliable(flow) or motion.is_truncated(box):
            return None
        track.flow_scheduler.remaining_count -= 1
        track.scheduler.count_frame(frame_weight)
        track.extractor.unverified_count += 1
        track.state = update_state(
            track.state, track.reported.hit_probability, track.state.is_continuous, self.settings
        )
        motion.update(box, REFERENCE_RATE)
        distractors.update(box, None)
        track.anchors.place_filter(track.anchors.filter_box.shifted(flow.shift), box, is_verified=False)
        selected = replace(track.reported, box=track.anchors.compute_reported_box(box))
        return self._report(selected, flow, (Verdict(learn=False),) * 2)

    def _list_claimed_boxes(self, neighbors: Sequence[Neighbor], was_lost: bool) -> list[Box]:
        """The boxes of other objects, which this target can share only by moving into them."""
        track = self.track

        def is_separate(box: Box) -> bool:
            return box.iou(track.motion.predicted_box) < SEPARATE_IOU

        boxes = [other.box for other in neighbors if other.has_priority or was_lost or is_separate(other.box)]
        # An object that was followed beside the target is not the target, however alike they look.
        if track.state.status is not Status.LOST and track.redetector.recent_probability >= VISIBLE_PROBABILITY:
            boxes += filter(is_separate, track.distractors.boxes)
        return boxes + ([track.abandoned_box] if track.abandoned_box else [])

    def _update_track(self, group: CandidateGroup, selected: Candidate) -> None:
        """Moves on the state, the running features, the motion models and the schedule."""
        track = self.track
        motion, box, observation = track.motion, selected.box, group.observation
        is_verified, is_redetection = observation.masks is not None, group.state.status is Status.LOST
        is_reliable = is_verified and rules.is_reliable(selected)
        is_continuous = is_reliable or rules.is_continuous(selected)
        state = update_state(group.state, selected.hit_probability, is_continuous, self.settings)
        track.pending_box = (
            box if state.status is Status.LOST and selected.hit_probability > FOLLOW_PROBABILITY else None
        )
        track.abandoned_box = None
        if is_verified and (rival_box := track.redetector.find_rival(group, selected)):
            state, track.pending_box, track.abandoned_box = lose_track(state), rival_box, box
            motion.reset_motion(rival_box)
        elif not state.is_accepted:
            motion.extrapolate_position()
        elif is_redetection:
            motion.reset_motion(box)
            track.distractors.reset(box)
        else:
            is_growing = box.area > motion.reference_box.area and is_continuous and rules.has_strong_mask(selected)
            motion.update(box, RELIABLE_REFERENCE_RATE if is_reliable or is_growing else REFERENCE_RATE)
        track.state = state
        track.extractor.update(selected, observation, state)
        peak_boxes = [peak.box for peak in list_hypotheses(observation.peaks)]
        track.distractors.update(box if state.is_accepted else None, peak_boxes)
        track.redetector.update_doubt(selected, state, is_reliable)

        if group.unverified_box:
            track.scheduler.update_interval(selected, box.iou(group.unverified_box))
        is_emerging = observation.masks is not None and observation.masks.is_emerging
        if not state.is_accepted or is_redetection or is_emerging or track.redetector.rival_box:
            track.scheduler.reset_interval()
        if state.status is Status.TRACKED and rules.is_flow_reliable(observation.flow):
            carried_boxes = observation.carried_boxes
            track.flow_scheduler.start_run(carried_boxes[Source.CARRIED].iou(carried_boxes[Source.FLOW]))
        else:
            track.flow_scheduler.end_run()

    def _create_verdicts(
        self, group: CandidateGroup, selected: Candidate, was_lost: bool
    ) -> tuple[tuple[Verdict, Verdict], bool]:
        """After `_update_track`. Returns the members' verdicts, and whether the verifier learns."""
        track = self.track
        state, observation, is_lost = track.state, group.observation, track.state.status is Status.LOST
        is_usable = observation.masks is not None and not track.motion.is_leaving(selected.box)
        may_learn = is_usable and state.is_confirmed and not track.distractors.is_crossing
        segmenter_verdict = rules.create_segmenter_verdict(group.candidates, selected, may_learn)
        filter_verdict = Verdict(learn=False)
        if is_usable and not track.abandoned_box:
            filter_verdict = rules.create_filter_verdict(group.candidates, selected, may_learn)
        own_box = observation.peaks.box if observation.peaks else track.anchors.filter_box
        track.anchors.place_filter(filter_verdict.box or own_box, track.motion.box, observation.masks is not None)

        # Without a mask that agrees, the filter can learn anything and then confirm itself.
        is_reliable = bool(segmenter_verdict.learn) and rules.is_reliable(selected)
        tentative = not is_reliable or state.continuous_count < ROLLBACK_FRAME_COUNT
        forget = (is_lost or group.state.status is Status.LOST) and not was_lost
        # After the optical flow has carried the box, the filter's next frame is likely to be verified.
        is_next_due = track.scheduler.is_due(compute_frame_weight(selected.box, has_reliable_flow=False))
        narrow = not (is_lost or track.flow_scheduler.remaining_count or is_next_due)
        # An appearance that changes gradually must be learned before it stops being recognized.
        is_gradual = bool(segmenter_verdict.learn) and state.continuous_count >= ROLLBACK_FRAME_COUNT
        return (
            replace(segmenter_verdict, tentative=tentative, forget=forget),
            replace(filter_verdict, tentative=tentative, forget=forget, narrow=narrow),
        ), is_reliable or (is_gradual and selected.hit_probability >= VISIBLE_PROBABILITY)

    def _report(self, selected: Candidate, flow: BoxFlow, verdicts: tuple[Verdict, ...]) -> Decision:
        track = self.track
        box, probability = rules.smooth_box(track.reported.box, selected.box, flow), selected.hit_probability
        track.motion.flow_sizes = track.motion.flow_sizes.update(flow, box if track.state.is_accepted else None)
        track.reported = Candidate(
            box, selected.source, predicted_iou=selected.predicted_iou, hit_probability=probability
        )
        return Decision(
            box,
            probability,
            probability >= VISIBLE_PROBABILITY,
            verdicts,
            velocity=track.distractors.target.velocity,
            predicted_iou=selected.predicted_iou,
        )
