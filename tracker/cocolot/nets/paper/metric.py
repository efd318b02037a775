"""LTMU's metric network (Dai et al., CVPR 2020): boxes that look alike get nearby embeddings."""

import numpy as np
from PIL import Image
from torch import Tensor, nn

from cocolot.geometry.box import Box
from cocolot.geometry.frame import Pixels
from cocolot.nets.paper.windows import cut
from cocolot.nets.pixels import imagenet_scaled
from cocolot.nets.resnet import ResNet
from cocolot.runtime.graphs import graphed

SIZE, CONTEXT, GREY = 107, 16, 128


def metric_crop(image: Pixels, box: Box) -> Pixels:
    """The box with its context, through Pillow's antialiasing filter, on which the network was trained."""
    corner, size = np.array(box, np.float32).reshape(2, 2)
    centre, half = corner + size / 2, size / 2 + CONTEXT * size / SIZE
    left, top = map(int, centre - half + 0.5)
    right, bottom = map(int, centre + half + 0.5)
    window = cut(image, left, top, max(right - left, 1), max(bottom - top, 1), GREY)
    return np.array(Image.fromarray(window).resize((SIZE, SIZE), Image.Resampling.BILINEAR))


class MetricNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.model = ResNet(50, 4)
        block = nn.Sequential(nn.Linear(2048, 1024), nn.BatchNorm1d(1024), nn.LeakyReLU(0.1))
        self.distance = nn.ModuleDict({"add_block": block, "distance": nn.Sequential(nn.Linear(1024, 1024))})

    @graphed
    def forward(self, crops: Tensor) -> Tensor:
        """Nx107x107x3 RGB crops as Nx1024 embeddings."""
        pooled = self.model(imagenet_scaled(crops))[-1].mean((2, 3))
        return self.distance["distance"](self.distance["add_block"](pooled))
