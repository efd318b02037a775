"""The target's size according to the optical flow alone."""

import math
from dataclasses import dataclass

from cocolot.geometry.box import Box
from cocolot.geometry.motion import BoxFlow

MIN_INLIER_FRACTION = 0.4
# How far the recent size moves towards an accepted box's on each frame.
RECENT_RATE = 0.05


@dataclass(frozen=True)
class FlowSizes:
    """Logarithms of sizes. An approaching target's flow diverges, while a leaking mask's does not.

    `integrated` is the `first` size times every scale factor of the flow since. `recent` also follows the boxes slowly.
    """

    first: float
    integrated: float
    recent: float

    @classmethod
    def create(cls, box: Box) -> FlowSizes:
        return cls(*[math.log(box.side)] * 3)

    def update(self, flow: BoxFlow, accepted_box: Box | None = None) -> FlowSizes:
        step = math.log(flow.scale_factor) if flow.inlier_fraction > MIN_INLIER_FRACTION else 0.0
        recent = self.recent + step
        if accepted_box:
            recent += RECENT_RATE * (math.log(accepted_box.side) - recent)
        return FlowSizes(self.first, self.integrated + step, recent)

    def compute_deviations(self, box: Box) -> dict[str, float]:
        """How far the size of `box` is from the recent one, and outside the range of the first and integrated ones."""
        size, (low, high) = math.log(box.side), sorted((self.first, self.integrated))
        return {"recent": size - self.recent, "first": size - min(max(size, low), high)}
