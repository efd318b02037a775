"""A frozen linear probe on the segmenter's own features, which tells the target's pixels from leaked ones."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from cocolot.geometry.box import Box
from cocolot.geometry.mask import Mask
from cocolot.nets.probe import fit_probe

FeatureMaps = tuple[Tensor, ...]


class MaskProbe:
    """Fitted on crops of the first frame and never updated, so it cannot drift with the masks that it scores."""

    def __init__(self, crops: Sequence[tuple[Box, FeatureMaps]], mask: Mask) -> None:
        """`crops` are windows with their feature maps, and `mask` marks the target in the frame."""
        rows, labels = [], []
        for window, maps in crops:
            size = maps[1].shape[1]
            rows.append(torch.cat([_resize(_normalize(cells), size) for cells in maps], 3).flatten(0, 2))
            labels.append(torch.from_numpy(mask.sample(window, (size, size))).flatten())
        features, is_target = torch.cat(rows), torch.cat(labels).to(rows[0].device)
        weights, self.bias = fit_probe(features[is_target], features[~is_target])
        self.weights = weights[:, None].split([cells.shape[3] for cells in crops[0][1]])

    def score_pixels(self, maps: FeatureMaps) -> Tensor:
        """About 1 on the target and -1 on the background, at the resolution of the decoder's masks."""
        size = maps[0].shape[1]
        scores = (_resize(_normalize(cells) @ weights, size) for cells, weights in zip(maps, self.weights, strict=True))
        return sum(scores, self.bias)[0, ..., 0]


def _normalize(cells: Tensor) -> Tensor:
    return F.normalize(cells, dim=3)


def _resize(cells: Tensor, size: int) -> Tensor:
    return F.interpolate(cells.permute(0, 3, 1, 2), (size, size), mode="bilinear").permute(0, 2, 3, 1)
