"""MDNet's training boxes and their crops. Boxes are rows of x, y, w, h."""

import math
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from cocolot.geometry.box import Box, iou
from cocolot.geometry.frame import Pixels
from cocolot.nets.paper.mdnet import SIZE
from cocolot.runtime.transfer import upload_array

Boxes = NDArray[np.float64]

MIN_SIDE = 10
CONTEXT = 16
# The release meant grey, and got dark red by giving OpenCV one number for three channels.
BORDER = (128, 0, 0)


@dataclass(frozen=True)
class Sampler:
    """Draws `count` boxes within a range of `overlap` with the target, moved by `shift` sizes and scaled by `zoom`."""

    kind: Literal["gaussian", "uniform", "whole"]
    count: int
    overlap: tuple[float, float]
    shift: float = 0.0
    zoom: float = 1.0

    def __call__(self, target: Box, bound: int, random: np.random.RandomState) -> Boxes:
        """Fewer than `count` result if three rounds do not find enough. `bound` limits both axes."""
        found = np.empty((0, 4))
        for surplus in (2, 4, 8):
            if missing := self.count - len(found):
                boxes = self._draw(target, surplus * missing, bound, random)
                overlaps = iou(boxes, target)
                found = np.vstack([found, boxes[(overlaps >= self.overlap[0]) & (overlaps <= self.overlap[1])]])
                found = found[: self.count]
        return found

    def _draw(self, target: Box, count: int, bound: int, random: np.random.RandomState) -> Boxes:
        size = np.array(target.size)
        if self.kind == "whole":
            side = int(2 * math.sqrt(count))
            rows, columns = np.divmod(random.permutation(side * side)[:count], side)
            centres = size / 2 + np.stack([columns, rows], 1) / (side - 1) * (bound - size / 2 - 1)
        else:
            centres = target.centre + self.shift * size.mean() * self._noise((count, 2), random)
        sizes = (size * self.zoom ** self._noise((count, 1), random)).clip(MIN_SIDE, max(bound - MIN_SIDE, MIN_SIDE))
        return np.hstack([centres.clip(0, bound) - sizes / 2, sizes])

    def _noise(self, shape: tuple[int, int], random: np.random.RandomState) -> Boxes:
        if self.kind == "gaussian":
            return (random.standard_normal(shape) / 2).clip(-1, 1)
        return 2 * random.random_sample(shape) - 1


def distinct_grids(boxes: Boxes, width: int, height: int) -> tuple[Boxes, NDArray[np.intp]]:
    """The different crops that boxes give, each as its first sample's x, y and its steps, and each box's crop.

    All boxes beyond the frame give one flat crop, and so do half of the first frame's negatives.
    """
    steps = boxes[:, 2:] * (SIZE + 2 * CONTEXT) / SIZE**2
    starts = boxes[:, :2] + boxes[:, 2:] / 2 - SIZE / 2 * steps
    grids = np.hstack([starts, steps])
    grids[((starts >= (width, height)) | (starts + (SIZE - 1) * steps <= -1)).any(1)] = (-2, -2, 0, 0)
    grids, index = np.unique(grids, axis=0, return_inverse=True)
    return grids, index.ravel()


def crops(image: Pixels, grids: Boxes) -> Pixels:
    """The bilinear samples of each grid, as one Nx107x107x3 batch."""
    batch = np.empty((len(grids), SIZE, SIZE, 3), np.uint8)
    for (x, y, step_x, step_y), crop in zip(grids, batch, strict=True):
        to_image = np.array([[step_x, 0, x], [0, step_y, y]])
        cv2.warpAffine(image, to_image, (SIZE, SIZE), crop, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, borderValue=BORDER)
    return batch


def upload_image(image: Pixels, device: torch.device) -> Tensor:
    """Return `image` minus BORDER as a 1x3xHxW float tensor, so that zero padding stands for BORDER."""
    # Torch warns of a read-only array, which a user's image may be.
    pixels = upload_array(np.require(image, requirements="W"), device)
    return (pixels - upload_array(np.array(BORDER, np.float32), device)).permute(2, 0, 1)[None]


def sample_crops_on_device(image: Tensor, grids: Boxes) -> Tensor:
    """The values of `crops`, within one level, from the result of `upload_image`. OpenCV is faster on a CPU."""
    positions = grids[:, :2, None] + grids[:, 2:, None] * np.arange(SIZE)
    normalized = (2 * positions + 1) / np.array([[image.shape[3]], [image.shape[2]]]) - 1
    x, y = upload_array(normalized.astype(np.float32), image.device).unbind(1)
    points = torch.stack(torch.broadcast_tensors(x[:, None], y[:, :, None]), 3)
    samples = F.grid_sample(image.expand(len(grids), -1, -1, -1), points, align_corners=False)
    samples = samples.permute(0, 2, 3, 1).contiguous()
    return samples.round_().add_(upload_array(np.array(BORDER, np.float32), image.device))
