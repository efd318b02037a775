"""SuperDiMP following one target: it looks, and is then told whether to learn from what it saw."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from cocolot.geometry.box import Box
from cocolot.geometry.frame import Pixels
from cocolot.members.paper.dimp.memory import Memory
from cocolot.members.paper.dimp.patches import ROTATIONS, Floats, Target, View, cut_patch, first_patches
from cocolot.members.paper.dimp.peaks import Flag, localise
from cocolot.members.paper.dimp.refine import JITTERED, ascend, best_box, with_jittered
from cocolot.nets.paper.dimp import CHANNELS, PATCH, DimpNet, Features, correlate
from cocolot.runtime.graphs import graphed
from cocolot.runtime.transfer import upload_array

FIRST_STEPS, REFRESH_STEPS, HARD_STEPS = 10, 2, 1
RATE, HARD_RATE = 0.01, 0.02
DROPPED_COPIES, DROPOUT = 2, 0.2
MAX_OUTSIDE = 0.3


@dataclass(frozen=True)
class Recipe:
    """With no `seed` there are no random shifts, dropped channels or jittered boxes."""

    seed: int | None
    rotations: tuple[int, ...] = ROTATIONS
    refresh_interval: int = 20


@dataclass(frozen=True)
class Sighting:
    """What one patch showed. `refined` says whether the overlap network gave the target's box."""

    target: Target
    flag: Flag
    refined: bool
    scores: Tensor
    sample: Tensor
    view: View

    @property
    def learns(self) -> bool:
        return self.flag in (Flag.NORMAL, Flag.HARD_NEGATIVE)


class Track:
    def __init__(self, net: DimpNet, image: Pixels, box: Box, recipe: Recipe) -> None:
        self._net, self._recipe, self._device = net, recipe, next(net.parameters()).device
        self.target, self.steps = Target.of(box), 0
        self._refined_centre: Floats | None = None
        random = self._random(0)
        draws = random.random((8, 2)) if random else np.full((8, 2), 0.5)
        samples: list[Tensor] = []
        boxes: list[Tensor] = []
        for patch, place in first_patches(image, self.target, draws, recipe.rotations):
            features = net(self._tensor(patch))
            samples.append(features.sample)
            boxes.append(self._tensor(place))
            if len(samples) == 1:
                self.modulation = net.bb_regressor.modulation(features, boxes[0])
        for kept in random.random((DROPPED_COPIES, CHANNELS)) >= DROPOUT if random else ():
            samples.append(samples[0] * self._tensor(kept) / (1 - DROPOUT))
            boxes.append(boxes[0])
        self.memory = Memory(torch.stack(samples), torch.stack(boxes))
        self.kernel = net.classifier.filter_initializer(*self.memory.contents()[:2])
        self._optimise(FIRST_STEPS)

    def look(self, image: Pixels, target: Target) -> Sighting:
        """Searches around `target`. Changes nothing."""
        patch, bounds = cut_patch(image, target.centre, target.scale * PATCH, PATCH, inside=True)
        view, features = View.of(bounds), self._net(self._tensor(patch))
        scores = correlate(features.sample[None], self.kernel)[0]
        shift, flag = localise(scores.cpu().numpy(), target, view)
        refined = None
        if flag is not Flag.NOT_FOUND:
            margin = MAX_OUTSIDE * target.size
            centre = np.clip(view.centre + shift, -margin, np.array(image.shape[:2], np.float32) + margin)
            target = replace(target, centre=centre)
            refined = self._refine(features, target, view)
            if refined is None and self._refined_centre is not None:
                target = replace(target, centre=self._refined_centre)
        return Sighting(refined or target, flag, refined is not None, scores, features.sample, view)

    def advance(self, sighting: Sighting, learn: bool) -> None:
        self.steps += 1
        self.target = sighting.target
        if sighting.refined:
            self._refined_centre = sighting.target.centre
        if not learn:
            return
        hard = sighting.flag is Flag.HARD_NEGATIVE
        self.memory.add(sighting.sample, self._tensor(sighting.view.to_patch(self.target)), HARD_RATE if hard else RATE)
        if hard or self.steps % self._recipe.refresh_interval == 0:
            self._optimise(HARD_STEPS if hard else REFRESH_STEPS)

    def _refine(self, features: Features, target: Target, view: View) -> Target | None:
        random = self._random(self.steps + 1)
        starts = with_jittered(view.to_patch(target), random.random((JITTERED, 4)) if random else np.empty((0, 4)))
        boxes, scores = _ascended(self._net, features, self.modulation, self._tensor(starts))
        box = best_box(boxes.cpu().numpy(), scores.cpu().numpy())
        return None if box is None else view.to_frame(box)

    def _optimise(self, steps: int) -> None:
        self.kernel = self._net.classifier.filter_optimizer(self.kernel, *self.memory.contents(), steps)

    def _random(self, step: int) -> np.random.Generator | None:
        """Each step has its own stream, so that looking twice changes nothing."""
        return None if self._recipe.seed is None else np.random.default_rng([self._recipe.seed, step])

    def _tensor(self, values: Pixels) -> Tensor:
        return upload_array(values, self._device)


@graphed
def _ascended(
    net: DimpNet, features: Features, modulation: tuple[Tensor, Tensor], starts: Tensor
) -> tuple[Tensor, Tensor]:
    return ascend(net.bb_regressor.scorer(features, modulation), starts)
