"""The areas of the target's masks. An occlusion or an exit shrinks a mask, and a leak enlarges it."""

import math

from cocolot.fusion.guarded.candidates import Candidate, list_hypotheses
from cocolot.members.base import Proposal

USUAL_RATE = 0.1


class MaskAreas:
    """In pixels: the last accepted mask's area, and the running mean of those that showed the whole target."""

    def __init__(self) -> None:
        self.last: float | None = None
        self.usual: float | None = None

    def update(self, selected: Candidate, masks: Proposal, is_reliable: bool, is_truncated: bool) -> None:
        if not (selected.is_mask and (area := _get_area(selected, masks))):
            return
        self.last, self.usual = area, self.usual or area
        if is_reliable and (area > self.usual or not is_truncated):
            self.usual += USUAL_RATE * (area - self.usual)

    def compute_deviations(self, candidate: Candidate, masks: Proposal | None) -> dict[str, float]:
        """The log ratios of the candidate's area to the usual one and, for a mask, to the last one."""
        if not (area := _get_area(candidate, masks)):
            return {}
        deviations = {"mask_usual_area": math.log(area / (self.usual or area))}
        return deviations | ({"mask_area": math.log(area / (self.last or area))} if candidate.is_mask else {})


def _get_area(candidate: Candidate, masks: Proposal | None) -> float | None:
    """Of the candidate's own mask, or else of the segmenter's first."""
    hypotheses = list_hypotheses(masks)
    return hypotheses[candidate.hypothesis_index if candidate.is_mask else 0].cues.get("area") if hypotheses else None
