"""Any tracker with `init(image, box)` and `update(image)` as a member."""

import pkgutil
from typing import Any, Literal

import cv2
import numpy as np

from cocolot.errors import CocolotError
from cocolot.geometry.box import Box
from cocolot.geometry.frame import Frame, Pixels
from cocolot.geometry.mask import Mask
from cocolot.members.base import Member, Proposal, Verdict
from cocolot.runtime.settings import Runtime


class TrackerAdapter(Member):
    """`factory` is the dotted path of a function or class that takes `arguments` and returns the tracker.

    Its `update` may return a box, `(ok, box)` as OpenCV's trackers do, or an object with `box` and `confidence`. Such a
    tracker cannot be told where to look, so a correction initializes a new one. It must see every frame, which under
    the policy `guarded` only the second member does.
    """

    def __init__(
        self,
        runtime: Runtime,
        *,
        factory: str,
        arguments: dict[str, Any] | None = None,
        channel_order: Literal["bgr", "rgb"] = "bgr",
    ) -> None:
        super().__init__(runtime)
        try:
            self.factory = pkgutil.resolve_name(factory)
        except (ImportError, AttributeError, ValueError) as error:
            raise CocolotError(f"factory = {factory!r} cannot be imported: {error}. Give its dotted path.") from error
        self.arguments, self.channel_order = arguments or {}, channel_order

    def init(self, frame: Frame, box: Box, mask: Mask | None = None) -> None:
        x, y, w, h = box.clipped(frame.width, frame.height)
        self.tracker, self.box = self.factory(**self.arguments), box
        self.tracker.init(self._convert_frame(frame), (round(x), round(y), round(w), round(h)))

    def propose(self, frame: Frame, around: Box | None = None) -> Proposal:
        box, confidence = self._parse_output(self.tracker.update(self._convert_frame(frame)))
        if box is None or not np.isfinite([*box, confidence]).all() or min(box.size) <= 0:
            return Proposal(self.box, 0.0)
        self.box = box
        return Proposal(box, min(max(confidence, 0.0), 1.0), confidence > 0.5)

    def commit(self, frame: Frame, verdict: Verdict) -> None:
        if verdict.box is not None:
            self.init(frame, verdict.box)

    def _parse_output(self, output: Any) -> tuple[Box | None, float]:
        try:
            if hasattr(output, "box"):
                return Box(*map(float, output.box)), float(output.confidence)
            score, box = output if len(output) == 2 else (True, output)
            if score and hasattr(self.tracker, "getTrackingScore") and self.tracker.getTrackingScore() >= 0:
                score = self.tracker.getTrackingScore()
            return (Box(*map(float, box)) if score else None), float(score)
        except AttributeError, TypeError, ValueError:
            raise CocolotError(
                f"{type(self.tracker).__name__}.update returned {output!r}. Return (x, y, w, h) or (ok, (x, y, w, h))."
            ) from None

    def _convert_frame(self, frame: Frame) -> Pixels:
        return cv2.cvtColor(frame.rgb, cv2.COLOR_RGB2BGR) if self.channel_order == "bgr" else frame.rgb.copy()
