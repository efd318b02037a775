"""A member and a verifier that need no weights, for presets to name by dotted path."""

from collections import Counter
from pathlib import Path

import numpy as np

from cocolot.fusion.alone import AloneSettings
from cocolot.members.thermal.hotspot import HotSpot
from cocolot.verifiers.base import Verifier

calls = Counter()


class Loose(HotSpot):
    """Boxes that are too large by `factor`, and grow further when it is corrected."""

    def __init__(self, runtime, factor: float = 1.2):
        super().__init__(runtime)
        self.factor = factor

    def propose(self, frame, around=None):
        calls["propose"] += 1
        found = super().propose(frame, around)
        return type(found)(found.box.scaled(self.factor), np.float64(0.9 * found.confidence), np.bool_(found.learns))


class Brightness(Verifier):
    """Compares a box's mean brightness with that of the boxes it has learned from."""

    def init(self, frame, box):
        self.level = self.mean(frame, box)

    def score(self, frame, boxes):
        calls["score"] += 1
        return [1 - abs(self.mean(frame, box) - self.level) for box in boxes]

    def commit(self, frame, box, learn):
        self.level += 0.3 * learn * (self.mean(frame, box) - self.level)

    def mean(self, frame, box):
        return float(frame.crop(box, (8, 8)).mean()) / 255


class FittedSettings(AloneSettings):
    """A policy with a file of fitted parameters."""

    parameters: Path | None = None
