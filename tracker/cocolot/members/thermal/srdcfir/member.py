"""SRDCFir's state: a box, a filter and the previous frame."""

import math
from typing import Annotated

import cv2
from pydantic import Field

from cocolot.geometry.box import Box
from cocolot.geometry.frame import Frame, Pixels
from cocolot.geometry.mask import Mask
from cocolot.members.base import Member, Proposal, Verdict
from cocolot.members.thermal.srdcfir.features import CELL, features
from cocolot.members.thermal.srdcfir.solver import RegularisedFilter
from cocolot.runtime.settings import Runtime

CELLS = 35
WINDOW = 4.0  # The search window's side, in target sides.
MIN_SIDE = 4.0
FIRST_STEPS, STEPS = 30, 3
CLEAR_PEAK = 0.5  # A peak this high gives the confidence 1.
LEARNING_PEAK = 0.1
RESIZING_GAIN = 1.02  # Another size must raise the peak by this factor, or noise would make the size wander.
TILES_A_TURN = 8


class SrdcfIr(Member):
    """A spatially regularised correlation filter on gradients, intensity and motion. Its box keeps its shape, and it
    sees no colour.

    It learns on every `interval`-th frame that it may, at `rate` a frame, and tries its size and one `scale_step`
    either side of it.
    """

    def __init__(
        self,
        runtime: Runtime,
        rate: Annotated[float, Field(ge=0, le=1)] = 0.025,
        interval: Annotated[int, Field(ge=1)] = 3,
        scale_step: Annotated[float, Field(ge=1, le=1.5)] = 1.03,
    ) -> None:
        super().__init__(runtime)
        self._rate, self._interval = 1 - (1 - rate) ** interval, interval
        self._scales = 1 / scale_step, scale_step

    def init(self, frame: Frame, box: Box, mask: Mask | None = None) -> None:
        self._box, self._latest, self._lessons = box, Proposal(box, 1.0), 0
        self._before = Frame(frame.raw.copy())
        self._reach = max(WINDOW, 1.6 * max(box.size) / box.side)
        cell = self._window(box).w / CELLS
        self._filter = RegularisedFilter(CELLS, (max(box.w / cell, 2.0), max(box.h / cell, 2.0)))
        self._filter.learn(self._sample(frame, box), 1.0, FIRST_STEPS)

    def propose(self, frame: Frame, around: Box | None = None) -> Proposal:
        start = around or self._box
        sizes = [box for box in map(start.scaled, self._scales) if MIN_SIDE <= box.side <= frame.box.side]
        same = self._locate(frame, start)
        resized = max((self._locate(frame, box) for box in sizes), default=same)
        self._latest = _proposal(*(resized if resized[0] > RESIZING_GAIN * same[0] else same))
        return self._latest

    def commit(self, frame: Frame, verdict: Verdict) -> None:
        self._box = verdict.box or self._latest.box
        if self._latest.learns if verdict.learn is None else verdict.learn:
            if self._lessons % self._interval == 0:
                self._filter.learn(self._sample(frame, self._box), self._rate, STEPS)
            self._lessons += 1
        self._before = Frame(frame.raw.copy())

    def search(self, frame: Frame, size: tuple[float, float], turn: int) -> list[Proposal]:
        stride = self._window(Box(0, 0, *size)).w / 3
        columns, rows = math.ceil(frame.width / stride), math.ceil(frame.height / stride)
        found = []
        for tile in range(turn * TILES_A_TURN, turn * TILES_A_TURN + min(TILES_A_TURN, rows * columns)):
            row, column = divmod(tile % (rows * columns), columns)
            centre = (column + 0.5) * frame.width / columns, (row + 0.5) * frame.height / rows
            found.append(self._locate(frame, Box.around(centre, size)))
        return [_proposal(peak, box) for peak, box in sorted(found, reverse=True)[:3]]

    def _locate(self, frame: Frame, box: Box) -> tuple[float, Box]:
        peak, right, down = self._filter.locate(self._sample(frame, box))
        cell = self._window(box).w / CELLS
        x, y = box.centre[0] + right * cell, box.centre[1] + down * cell
        return peak, Box.around((min(max(x, 0.0), frame.width), min(max(y, 0.0), frame.height)), box.size)

    def _window(self, box: Box) -> Box:
        return Box.around(box.centre, (self._reach * max(box.side, MIN_SIDE),) * 2)

    def _sample(self, frame: Frame, box: Box) -> Pixels:
        self._before.levels = frame.levels  # Or a change of contrast would pass for motion.
        patches = (each.crop(self._window(box), (CELLS * CELL,) * 2, "edge") for each in (frame, self._before))
        return features(*(cv2.cvtColor(patch, cv2.COLOR_RGB2GRAY) for patch in patches))


def _proposal(peak: float, box: Box) -> Proposal:
    return Proposal(box, min(max(peak / CLEAR_PEAK, 0.0), 1.0), learns=peak > LEARNING_PEAK, cues={"peak": peak})
