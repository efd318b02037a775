"""The meta-updater's view of one target: a record of every step, from which it decides when to learn."""

from collections import deque

import numpy as np
import torch
from torch import Tensor

from cocolot.geometry.box import Box
from cocolot.geometry.frame import Frame
from cocolot.nets.paper.meta_updater import SPANS, MetaUpdaterNet
from cocolot.nets.paper.metric import MetricNet, metric_crop
from cocolot.runtime.transfer import upload_array

# Where a record holds the distance of the box's embedding from the first one.
DISTANCE = 5


class Gate:
    """`start` is the number of records from which it has an opinion."""

    def __init__(self, metric: MetricNet, updater: MetaUpdaterNet, frame: Frame, box: Box, start: int) -> None:
        self._metric, self._updater, self._start = metric, updater, start
        self._device = next(metric.parameters()).device
        self._anchor = self._embed(frame, box)
        self._earlier: deque[Tensor] = deque(maxlen=SPANS[0] - 1)
        self._count = 0

    def record(self, frame: Frame, box: Box, scores: Tensor) -> Tensor:
        """The box's corners as fractions of the frame, the peak, the change of look, and the code of a shrunk map."""
        corners = np.array([box.x, box.y, box.x + box.w, box.y + box.h], np.float32)
        fractions = upload_array(corners / np.array([frame.width, frame.height] * 2, np.float32), self._device)
        distance = torch.dist(self._embed(frame, box), self._anchor)
        return torch.cat([fractions, scores.max()[None], distance[None], self._updater.encode(scores[None])[0]])

    def logits(self, record: Tensor) -> list[float] | None:
        """The logits of keeping and of updating, were `record` the latest. None before the start."""
        if self._count + 1 < self._start:
            return None
        return self._updater(torch.stack([*self._earlier, record])[None])[0].tolist()

    def append(self, record: Tensor) -> None:
        self._earlier.append(record)
        self._count += 1

    def _embed(self, frame: Frame, box: Box) -> Tensor:
        return self._metric(upload_array(metric_crop(frame.rgb, box), self._device)[None])[0]
