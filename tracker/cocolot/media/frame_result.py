"""What tracking one frame hands to the writers."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cocolot.geometry.frame import Pixels
from cocolot.tracker import Result


@dataclass(frozen=True)
class FrameResult:
    """The dictionaries hold, by name, the targets that have started. `time` is in seconds after frame 0, if known."""

    frame_index: int
    image: Pixels
    results: dict[str, Result]
    explanations: dict[str, dict[str, Any]] = field(default_factory=dict)
    predicted_ious: dict[str, float] = field(default_factory=dict)
    time: float | None = None

    def render_mask(self, name: str) -> NDArray[np.bool_] | None:
        """Return the target's mask without caching it in its `Result`, which would hold a full frame per target."""
        return replace(self.results[name]).mask
