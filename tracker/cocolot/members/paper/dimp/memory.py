"""The samples that the filter is fitted to."""

import numpy as np
from torch import Tensor

from cocolot.runtime.transfer import upload_array

SLOTS = 50
FIRST_SHARE = 0.25


class Memory:
    """Fifty weighted samples with their boxes. Newer ones weigh more; the first frame's stay and keep a quarter."""

    def __init__(self, samples: Tensor, boxes: Tensor) -> None:
        self.count = self._first = len(samples)
        self._samples, self._boxes = (first.new_empty(SLOTS, *first.shape[1:]) for first in (samples, boxes))
        self._samples[: self.count], self._boxes[: self.count] = samples, boxes
        self.weights = np.zeros(SLOTS, np.float32)
        self.weights[: self.count] = 1 / self.count
        self.latest: int | None = None

    def contents(self) -> tuple[Tensor, Tensor, Tensor]:
        """The samples, boxes and weights in use."""
        used = slice(self.count)
        return self._samples[used], self._boxes[used], upload_array(self.weights[used].copy(), self._boxes.device)

    def add(self, sample: Tensor, box: Tensor, rate: float) -> None:
        weights, first = self.weights, self._first
        slot = self.count if self.count < SLOTS else first + int(weights[first:].argmin())
        if self.latest is None:
            weights /= 1 - rate
            weights[slot] = rate
        else:
            weights[slot] = weights[self.latest] / (1 - rate)
        weights /= weights.sum()
        if weights[:first].sum() < FIRST_SHARE:
            weights /= FIRST_SHARE + weights[first:].sum()
            weights[:first] = FIRST_SHARE / first
        self._samples[slot], self._boxes[slot] = sample, box
        self.count, self.latest = max(self.count, slot + 1), slot
