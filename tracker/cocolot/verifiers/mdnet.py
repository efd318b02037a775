"""The paper's verifier: MDNet, trained online to tell the reported boxes from their surroundings."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from cocolot.geometry.box import Box
from cocolot.geometry.frame import Frame
from cocolot.nets.paper.authors import load
from cocolot.nets.paper.inference import in_float32
from cocolot.nets.paper.mdnet import FEATURES, MdNet
from cocolot.runtime.settings import Runtime
from cocolot.verifiers.base import Verifier
from cocolot.verifiers.mdnet_head import Examples, Head, Recent
from cocolot.verifiers.mdnet_samples import Boxes, Sampler, crops, distinct_grids, sample_crops_on_device, upload_image

POSITIVE = Sampler("gaussian", 50, (0.7, 1.0), 0.1, 1.3)
NEGATIVE = Sampler("uniform", 200, (0.0, 0.3), 2.0, 1.3)
FIRST_POSITIVE = replace(POSITIVE, count=500)
FIRST_NEGATIVES = (Sampler("uniform", 2500, (0.0, 0.5), 1.0, 1.6), Sampler("whole", 2500, (0.0, 0.5)))
FIRST_REMEMBERED_NEGATIVE = replace(NEGATIVE, overlap=(0.0, 0.5))
POSITIVE_SETS, NEGATIVE_SETS = 100, 30
FIRST_ITERATIONS, FIRST_RATE = 50, 0.0005
ITERATIONS, RATE, INTERVAL = 15, 0.001, 10
# Past 16 crops, the first layer's maps are too large for a CPU's cache and for the allocator to reuse.
CPU_BATCH, GPU_BATCH = 16, 256
# cuDNN plans each new batch size, so a GPU's larger batches are padded to a multiple of this.
GPU_BATCH_STEP = 16


class MdnetVerifier(Verifier):
    def __init__(self, runtime: Runtime, seed: Annotated[int, Field(ge=0, lt=2**32)] = 0) -> None:
        super().__init__(runtime)
        self._net, self._device, self._seed = load(MdNet, runtime), runtime.torch_device, seed

    @in_float32
    def init(self, frame: Frame, box: Box) -> None:
        self._random, self._collections = np.random.RandomState(self._seed), 0
        self.head = Head(self._net, self._random)
        positives = self._collect_positives(frame, box, FIRST_POSITIVE)
        negatives = self.examples(frame, self._sample(frame, box, *FIRST_NEGATIVES))
        self._train(positives, negatives, FIRST_ITERATIONS, FIRST_RATE)
        self.head.stop()
        self._positives = Recent(POSITIVE_SETS, FIRST_POSITIVE.count + POSITIVE_SETS * POSITIVE.count, self._device)
        self._negatives = Recent(NEGATIVE_SETS, NEGATIVE_SETS * NEGATIVE.count, self._device)
        self._positives.add(positives)
        self._negatives.add(self.examples(frame, self._sample(frame, box, FIRST_REMEMBERED_NEGATIVE)))

    @in_float32
    def score(self, frame: Frame, boxes: Sequence[Box]) -> list[float]:
        examples = self.examples(frame, np.array(boxes, np.float64).reshape(-1, 4))
        logits = self.head(examples.table)[:, 1].tolist()
        return [math.atan(0.2 * logits[row]) / math.pi + 0.5 for row in examples.rows]

    @in_float32
    def commit(self, frame: Frame, box: Box, learn: bool) -> None:
        if learn:
            self._positives.add(self._collect_positives(frame, box, POSITIVE))
            self._negatives.add(self.examples(frame, self._sample(frame, box, NEGATIVE)))
            self._collections += 1
        # As in the release, this trains on every frame for as long as the count rests on a multiple.
        if self._collections % INTERVAL == 0:
            self._train(self._positives.examples(), self._negatives.examples(), ITERATIONS, RATE)

    def examples(self, frame: Frame, boxes: Boxes) -> Examples:
        """The boxes' convolutional features."""
        grids, rows = distinct_grids(boxes, frame.width, frame.height)
        table = torch.empty(len(grids), FEATURES, device=self._device)
        batch_size = CPU_BATCH if table.is_cpu else GPU_BATCH
        for start in range(0, len(grids), batch_size):
            batch = grids[start : start + batch_size]
            table[start : start + batch_size] = self._net(self._sample_crops(frame, batch))[: len(batch)]
        return Examples(table, rows)

    def _sample_crops(self, frame: Frame, grids: Boxes) -> Tensor:
        """The crop of each grid on the device. On a GPU, padding may follow them."""
        if self._device.type == "cpu":
            return torch.from_numpy(crops(frame.rgb, grids))
        image = frame.compute_once(("mdnet_image", self._device), lambda: upload_image(frame.rgb, self._device))
        padding = -len(grids) % GPU_BATCH_STEP if len(grids) > GPU_BATCH_STEP else 0
        return sample_crops_on_device(image, np.vstack([grids, np.zeros((padding, 4))]))

    def _sample(self, frame: Frame, box: Box, *samplers: Sampler) -> Boxes:
        # The release bounds its samples by the number of values in the frame, where it meant the width and height.
        return np.vstack([sampler(box, frame.rgb.size, self._random) for sampler in samplers])

    def _collect_positives(self, frame: Frame, box: Box, sampler: Sampler) -> Examples:
        """Samples are at least ten pixels a side and centred past the top left corner, so some boxes have none."""
        boxes = self._sample(frame, box, sampler)
        return self.examples(frame, boxes if len(boxes) else np.array([box], np.float64))

    def _train(self, positives: Examples, negatives: Examples, iterations: int, rate: float) -> None:
        if len(negatives.rows):
            self.head.train(positives, negatives, iterations, rate)
