"""The networks' input: its scaling, and a typical picture."""

import cv2
import numpy as np
import torch
from torch import Tensor

MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def imagenet_scaled(pixels: Tensor) -> Tensor:
    """NxHxWx3 RGB values from 0 to 255, of any type, as Nx3xHxW floats with ImageNet's scaling."""
    # Plain numbers for constants: a CUDA graph cannot hold a copy from the host.
    planes = zip(pixels.float().unbind(3), MEAN, DEVIATION, strict=True)
    return torch.stack([(plane / 255 - mean) / deviation for plane, mean, deviation in planes], 1)


def typical_picture(side: int) -> Tensor:
    """A batch of one picture of overlapping discs of all sizes, whose statistics are close to a photograph's."""
    random = np.random.default_rng(0)
    picture = np.full((side, side, 3), 128, np.uint8)
    for radius in np.geomspace(side / 4, 2, 400):
        colour = (random.uniform(0, 255) + random.normal(0, 40, 3)).clip(0, 255)
        cv2.circle(picture, random.integers(0, side, 2).tolist(), int(radius), colour.tolist(), -1, cv2.LINE_AA)
    return torch.from_numpy(picture)[None]
