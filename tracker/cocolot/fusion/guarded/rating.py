"""Rates and selects the candidates of one frame."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from cocolot.fusion.base import Evidence, RatedBox
from cocolot.fusion.guarded import priors, rules
from cocolot.fusion.guarded.candidates import Candidate
from cocolot.fusion.guarded.features import FeatureExtractor, Observation
from cocolot.fusion.guarded.iou_predictor import IouPredictor
from cocolot.fusion.guarded.state import State, Status, Thresholds
from cocolot.geometry.box import Box


@dataclass(frozen=True)
class CandidateGroup:
    """Rated candidates that compete with each other, and the measurements and the state that they were rated with.

    `unverified_box` is the box that the frame would have had without its verification.
    """

    candidates: list[Candidate]
    observation: Observation
    state: State
    crossing_box: Box | None
    unverified_box: Box | None = None

    def select_candidate(self, favor_masks: bool = False) -> Candidate:
        return rules.select_candidate(self.candidates, self.crossing_box, favor_masks)


@dataclass
class CandidateRater:
    """Lasts for one frame. `claimed_boxes` are on objects that belong to other targets."""

    evidence: Evidence
    extractor: FeatureExtractor
    predictor: IouPredictor
    thresholds: Thresholds
    claimed_boxes: Sequence[Box]
    groups: list[CandidateGroup] = field(default_factory=list)

    def rate_candidates(
        self, candidates: list[Candidate], observation: Observation, state: State, use_verifier: bool = False
    ) -> CandidateGroup:
        motion, distractors = self.extractor.motion, self.extractor.distractors
        scores = self.evidence.describe([candidate.box for candidate in candidates]) if use_verifier else []
        for candidate in candidates:
            candidate.box = candidate.box.clipped(round(motion.frame.w), round(motion.frame.h))
        self.extractor.describe_candidates(candidates, observation, scores, state)
        self.predictor.rate_candidates(candidates)
        if state.status is Status.LOST:
            for candidate in candidates:
                priors.penalize_redetection(candidate, motion, state, self.thresholds)
        else:
            priors.penalize_discontinuities(candidates, self.extractor, self.thresholds)
        priors.penalize_leaks(candidates)
        priors.favor_emerging_mask(candidates, observation.masks)
        priors.exclude_claimed(candidates, self.claimed_boxes)
        crossing_box = distractors.target.box if distractors.is_crossing else None
        self.groups.append(CandidateGroup(candidates, observation, state, crossing_box))
        return self.groups[-1]

    def list_rated_boxes(self) -> tuple[RatedBox, ...]:
        return tuple(
            RatedBox(item.box, group_index, item.predicted_iou, item.hit_probability, item.features)
            for group_index, group in enumerate(self.groups)
            for item in group.candidates
        )
