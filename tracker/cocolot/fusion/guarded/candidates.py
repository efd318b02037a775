"""The boxes that the policy chooses from."""

from dataclasses import dataclass, field
from enum import StrEnum, auto

from cocolot.geometry.box import Box
from cocolot.members.base import Proposal

SEGMENTER_INDEX, FILTER_INDEX = 0, 1
# Boxes that overlap by less than the first IoU are on different objects. Between the two, one is a part of the other.
SEPARATE_IOU, MIN_VARIANT_IOU = 0.2, 0.55


class Source(StrEnum):
    """Where a candidate comes from."""

    MASK = auto()
    OTHER_MASK = auto()
    # The part of the segmenter's box that lies in the filter's, for a mask that has leaked.
    CLIPPED_MASK = auto()
    PEAK = auto()
    OTHER_PEAK = auto()
    # The last verified box, moved and scaled as the filter's box has been since.
    CARRIED = auto()
    # The previous frame's box, moved and scaled by the optical flow.
    FLOW = auto()
    MOTION = auto()
    SEARCH = auto()


@dataclass
class Candidate:
    """`hypothesis_index` is the index among its member's hypotheses. The predictor fills in the last three fields."""

    box: Box
    source: Source
    hypothesis_index: int = 0
    features: dict[str, float] = field(default_factory=dict)
    predicted_iou: float = 0.0
    hit_probability: float = 0.0

    @property
    def is_mask(self) -> bool:
        return self.source in (Source.MASK, Source.OTHER_MASK)

    @property
    def is_observed(self) -> bool:
        """Whether a member saw a whole object there, on this frame."""
        return self.source in (Source.MASK, Source.PEAK, Source.OTHER_PEAK)


def list_hypotheses(proposal: Proposal | None) -> list[Proposal]:
    """A member's proposal and its alternatives. A confidence of 0 means that it found nothing."""
    return [proposal, *proposal.alternatives] if proposal and proposal.confidence > 0 else []


def list_member_candidates(proposal: Proposal | None, source: Source, other_source: Source) -> list[Candidate]:
    hypotheses = enumerate(list_hypotheses(proposal))
    return [Candidate(hypothesis.box, other_source if index else source, index) for index, hypothesis in hypotheses]


def list_verified_candidates(masks: Proposal, peaks: Proposal, carried: list[Candidate]) -> list[Candidate]:
    """Both members' hypotheses and copies of the `carried` candidates, with the likeliest boxes first."""
    mask_candidates = list_member_candidates(masks, Source.MASK, Source.OTHER_MASK)
    peak_candidates = list_member_candidates(peaks, Source.PEAK, Source.OTHER_PEAK)
    candidates = [*mask_candidates[:1], *peak_candidates]
    # A part that neither member prefers would cost the verifier a crop of its own, and is rarely the better box.
    for candidate in mask_candidates[1:]:
        if not SEPARATE_IOU < max(candidate.box.iou(masks.box), candidate.box.iou(peaks.box)) < MIN_VARIANT_IOU:
            candidates.append(candidate)
    clipped = masks.box.intersection(peaks.box.scaled(1.1))
    if mask_candidates and 0.5 * peaks.box.area < clipped.area < 0.85 * masks.box.area:
        candidates.append(Candidate(clipped, Source.CLIPPED_MASK))
    return candidates + [Candidate(candidate.box, candidate.source) for candidate in carried]
