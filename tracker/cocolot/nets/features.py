"""The correlation filter's features."""

from torch import Tensor

from cocolot.nets.pixels import imagenet_scaled, typical_picture
from cocolot.nets.resnet import ResNet
from cocolot.runtime.network import Network


class Features(ResNet, Network):
    """ResNet-18's second and third stages, channels-last, for square glances, crops and search tiles."""

    convolutional = True

    def __init__(self, glance: int, crop: int, tile: int) -> None:
        super().__init__(18, 3)
        self.sides = {"glance": glance, "crop": crop, "tile": tile}

    def examples(self) -> dict[str, tuple[Tensor, ...]]:
        return {name: (typical_picture(side),) for name, side in self.sides.items()}

    def crop(self, pixels: Tensor) -> tuple[Tensor, ...]:
        stages = self(imagenet_scaled(pixels).to(self.conv1.weight.dtype))
        return tuple(stage.permute(0, 2, 3, 1) for stage in stages[1:])

    glance = tile = crop
