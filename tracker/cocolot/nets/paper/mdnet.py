"""MDNet (Nam and Han, CVPR 2016): three fixed convolutions, and the layers from which a target's own head starts."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

SIZE, FEATURES, HIDDEN = 107, 4608, 512


def normalise_and_pool(x: Tensor) -> Tensor:
    """ReLU, response normalisation over each channel and the one before it, and max pooling. Overwrites `x`."""
    x = x.relu_()
    energy = torch.addcmul(x.new_ones(()), x, x, value=5e-5)
    energy[:, 1:].addcmul_(x[:, :-1], x[:, :-1], value=5e-5)
    # Two square roots give the power of -3/4 several times sooner than `pow`.
    x.mul_(energy.rsqrt_()).mul_(energy.sqrt_())
    return F.max_pool2d(x, 3, 2)


class MdNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Sequential(nn.Conv2d(3, 96, 7, 2))
        self.conv2 = nn.Sequential(nn.Conv2d(96, 256, 5, 2))
        self.conv3 = nn.Sequential(nn.Conv2d(256, 512, 3))
        self.fc4 = nn.ModuleDict({"0": nn.Linear(FEATURES, HIDDEN)})
        self.fc5 = nn.ModuleDict({"1": nn.Linear(HIDDEN, HIDDEN)})

    def forward(self, crops: Tensor) -> Tensor:
        """Nx107x107x3 RGB crops as Nx4608 features."""
        x = normalise_and_pool(self.conv1(crops.permute(0, 3, 1, 2).float() - 128))
        return self.conv3(normalise_and_pool(self.conv2(x))).relu_().flatten(1)
