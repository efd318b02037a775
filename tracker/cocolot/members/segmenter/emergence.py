"""A target that is mostly occluded in its first box. Models that are fitted on that box learn the occluder."""

from dataclasses import dataclass, replace

from cocolot.geometry.box import Box
from cocolot.geometry.frame import Frame
from cocolot.members.base import Proposal

# The first mask is of an occluded target if its pixels, and its own box, cover under these fractions of the first box.
MAX_FILL_FRACTION, MAX_EXTENT_FRACTION = 0.25, 0.55
# It has emerged once its mask has grown by this factor, and the mask's box has this fraction of the first box's area.
MIN_GROWTH_FACTOR, MIN_EMERGED_FRACTION = 2.0, 0.7
# Only masks of this confidence count, on this many frames.
MIN_CONFIDENCE, MAX_FRAME_COUNT = 0.5, 60


@dataclass(frozen=True)
class Emergence:
    """The areas of the first mask and of the first box, in pixels of the frame."""

    mask_area: float
    box_area: float

    @classmethod
    def detect(cls, mask_area: float, extent: Box, box: Box) -> Emergence | None:
        """`extent` is the first mask's own box. Returns None if the mask fills enough of `box`."""
        is_occluded = mask_area < MAX_FILL_FRACTION * box.area and extent.area < MAX_EXTENT_FRACTION * box.area
        return cls(mask_area, box.area) if is_occluded else None

    def mark_proposal(self, frame: Frame, proposal: Proposal) -> Proposal:
        if frame.number > MAX_FRAME_COUNT or proposal.confidence < MIN_CONFIDENCE:
            return proposal
        has_grown = proposal.cues["area"] >= MIN_GROWTH_FACTOR * self.mask_area
        is_complete = proposal.box.area >= MIN_EMERGED_FRACTION * self.box_area and not proposal.cues["is_truncated"]
        return replace(proposal, is_emerging=True, has_emerged=has_grown and is_complete)
