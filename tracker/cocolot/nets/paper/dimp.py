"""SuperDiMP's networks (Bhat et al., ICCV 2019; Danelljan et al., CVPR 2020). Keys are its checkpoint's.

Boxes are rows of x, y, w, h in the pixels of a 352-pixel patch.
"""

from collections import OrderedDict
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cocolot.nets.paper.inference import conv_block
from cocolot.nets.paper.prroi import LocalMap
from cocolot.nets.pixels import imagenet_scaled
from cocolot.nets.resnet import ResNet
from cocolot.runtime.graphs import graphed

PATCH, STRIDE, CELLS, SCORES, CHANNELS, TAPS = 352, 16, 22, 23, 512, 4
TABLE, ENTRIES_PER_CELL = 100, 10


class Features(NamedTuple):
    """One patch: ResNet's second and third stage, and the 22x22x512 `sample` that the filter scores."""

    fine: Tensor
    coarse: Tensor
    sample: Tensor


def correlate(samples: Tensor, kernel: Tensor) -> Tensor:
    """The Nx23x23 scores of Nx22x22x512 samples under a 512x4x4 filter.

    A convolution with one output channel leaves most of a processor idle, so this multiplies every cell by every
    tap in one product and then adds the shifted results.
    """
    products = samples.flatten(1, 2) @ kernel.flip(1, 2).flatten(1)
    return F.fold(products.mT, SCORES, TAPS, padding=1)[:, 0]


def correlate_adjoint(samples: Tensor, residuals: Tensor) -> Tensor:
    """The gradient for the filter of the sum of `residuals` times the scores."""
    shifted = F.unfold(residuals[:, None], TAPS, padding=1).transpose(0, 1).flatten(1)
    return (shifted @ samples.flatten(0, 2)).T.reshape(CHANNELS, TAPS, TAPS).flip(1, 2)


class FilterInitialiser(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.filter_conv = nn.Conv2d(CHANNELS, CHANNELS, 3, padding=1)

    def forward(self, samples: Tensor, boxes: Tensor) -> Tensor:
        maps = (LocalMap(self.filter_conv, sample[None].permute(0, 3, 1, 2), STRIDE, 1) for sample in samples)
        return torch.cat([local.pool(box[None], TAPS) for local, box in zip(maps, boxes, strict=True)]).mean(0)


class FilterOptimiser(nn.Module):
    """Steepest descent on a learned least-squares loss, which is a hinge away from the target."""

    def __init__(self) -> None:
        super().__init__()
        self.log_step_length, self.filter_reg = nn.Parameter(torch.empty(1)), nn.Parameter(torch.empty(1))
        self.label_map_predictor, self.spatial_weight_predictor = (nn.Conv2d(TABLE, 1, 1, bias=False) for _ in range(2))
        self.target_mask_predictor = nn.Sequential(nn.Conv2d(TABLE, 1, 1, bias=False))

    @property
    def ridge(self) -> Tensor:
        return self.filter_reg.square().clamp(min=1e-6)

    def maps(self, boxes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each box's label, target mask and spatial weight: learned functions of the distance from its centre."""
        centres = (boxes[:, :2] + boxes[:, 2:] / 2) / STRIDE
        offsets = torch.arange(SCORES, device=boxes.device) - centres[..., None]
        place = (torch.hypot(offsets[:, 0, None, :], offsets[:, 1, :, None]) * ENTRIES_PER_CELL).clamp(max=TABLE - 1)
        below = place.long().clamp(max=TABLE - 2)
        predictors = self.label_map_predictor, self.target_mask_predictor[0], self.spatial_weight_predictor
        tables = torch.stack([predictor.get_parameter("weight").flatten() for predictor in predictors])
        label, mask, weight = torch.lerp(tables[:, below], tables[:, below + 1], place - below)
        return label, mask.sigmoid(), weight

    def forward(self, kernel: Tensor, samples: Tensor, boxes: Tensor, weights: Tensor, steps: int) -> Tensor:
        """The filter after `steps` steps on samples whose `weights` sum to 1."""
        label, mask, spatial = self.maps(boxes)
        importance = weights.sqrt()[:, None, None] * spatial
        scores = correlate(samples, kernel)
        for _ in range(steps):
            slope = (1 + mask + (1 - mask) * scores.sign()) / 2
            residuals = slope * importance.square() * (slope * scores - label)
            gradient = correlate_adjoint(samples, residuals) + self.ridge * kernel
            response, norm = correlate(samples, gradient), gradient.square().sum()
            curvature = (importance * slope * response).square().sum() + self.ridge * norm
            length = self.log_step_length.exp() * norm / curvature.clamp(min=1e-8)
            kernel, scores = kernel - length * gradient, scores - length * response
        return kernel


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.feature_extractor = nn.Sequential(nn.Conv2d(1024, CHANNELS, 3, padding=1, bias=False))
        self.filter_initializer, self.filter_optimizer = FilterInitialiser(), FilterOptimiser()

    def forward(self, coarse: Tensor) -> Tensor:
        sample = self.feature_extractor(coarse)[0].permute(1, 2, 0)
        return sample * (CELLS**2 / TAPS**2 / (sample.square().sum() + 1e-5)).sqrt()


def _linear_block(inputs: int) -> nn.Sequential:
    return nn.Sequential(OrderedDict(linear=nn.Linear(inputs, 256), bn=nn.BatchNorm1d(256), relu=nn.ReLU()))


class OverlapNet(nn.Module):
    """Predicts how well a box fits the target of the first frame."""

    def __init__(self) -> None:
        super().__init__()
        self.conv3_1r, self.fc3_1r = conv_block(512, 128), conv_block(128, 256, 3, 0)
        self.conv4_1r = conv_block(1024, 256)
        self.fc34_3r, self.fc34_4r = conv_block(512, 256, 1, 0), conv_block(512, 256, 1, 0)
        self.conv3_1t, self.conv3_2t = conv_block(512, 256), conv_block(256, 256)
        self.conv4_1t, self.conv4_2t = conv_block(1024, 256), conv_block(256, 256)
        self.fc3_rt, self.fc4_rt = _linear_block(256 * 5 * 5), _linear_block(256 * 3 * 3)
        self.iou_predictor = nn.Linear(512, 1)

    def modulation(self, features: Features, box: Tensor) -> tuple[Tensor, Tensor]:
        """The target's look, as a gain for each channel of the fine and of the coarse map."""
        fine = self.fc3_1r(LocalMap(self.conv3_1r, features.fine, STRIDE // 2, 1).pool(box[None], 3))
        both = torch.cat([fine, LocalMap(self.conv4_1r, features.coarse, STRIDE, 1).pool(box[None], 1)], 1)
        return self.fc34_3r(both), self.fc34_4r(both)

    def scorer(self, features: Features, modulation: tuple[Tensor, Tensor]) -> Callable[[Tensor], Tensor]:
        """A differentiable function from boxes in this patch to their scores."""
        fine = LocalMap(lambda x: self.conv3_2t(self.conv3_1t(x)) * modulation[0], features.fine, STRIDE // 2, 2, 2)
        coarse = LocalMap(lambda x: self.conv4_2t(self.conv4_1t(x)) * modulation[1], features.coarse, STRIDE, 2, 1)

        def score(boxes: Tensor) -> Tensor:
            hidden = self.fc3_rt(fine.pool(boxes, 5).flatten(1)), self.fc4_rt(coarse.pool(boxes, 3).flatten(1))
            return self.iou_predictor(torch.cat(hidden, 1))[:, 0]

        return score


class DimpNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.feature_extractor = ResNet(50, 3)
        self.classifier, self.bb_regressor = Classifier(), OverlapNet()

    @graphed
    def forward(self, patch: Tensor) -> Features:
        """The features of a 352x352x3 RGB patch."""
        _, fine, coarse = self.feature_extractor(imagenet_scaled(patch[None]))
        return Features(fine, coarse, self.classifier(coarse))
