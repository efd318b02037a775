"""Precise RoI pooling (Jiang et al., ECCV 2018) in plain tensor operations, differentiable in features and boxes."""

import math
from collections.abc import Callable

import torch
from torch import Tensor


def precise_pool(features: Tensor, corners: Tensor, bins: int) -> Tensor:
    """The exact means of the bilinear interpolant of CxHxW features over the bins of N boxes: NxCxbinsxbins.

    `corners` are rows of left, top, right and bottom, in cells. Cell i sits at coordinate i, and the map is 0 beyond
    its edge. An empty or inverted box gives zeros.
    """
    channels, height, width = features.shape
    across = _bin_weights(corners[:, 0], corners[:, 2], bins, width)
    down = _bin_weights(corners[:, 1], corners[:, 3], bins, height)
    rows = (down @ features.permute(1, 2, 0).reshape(height, -1)).view(-1, bins, width, channels)
    return (across[:, None] @ rows).permute(0, 3, 1, 2)


def _bin_weights(start: Tensor, end: Tensor, bins: int, cells: int) -> Tensor:
    """Each cell's share of each bin along one axis: the mean of its triangular kernel over the bin."""
    length = ((end - start) / bins)[:, None, None]
    edges = start[:, None, None] + length * torch.arange(bins + 1, device=start.device)[:, None]
    offsets = (edges - torch.arange(cells, device=start.device)).clamp(-1, 1)
    integrals = offsets - offsets * offsets.abs() / 2
    return integrals.diff(dim=1) / torch.where(length > 0, length, math.inf)


class LocalMap:
    """The output of convolutions on a 1xCxHxW map, computed only around the boxes that are pooled from it.

    A target covers a few percent of a search patch, so this saves most of the work and changes no value. `reach` is
    how many cells away an input can affect an output, and `slack` how far boxes may move before more is computed.
    """

    def __init__(self, convolve: Callable[[Tensor], Tensor], source: Tensor, stride: int, reach: int, slack: int = 0):
        self._convolve, self._source, self._stride, self._reach, self._slack = convolve, source, stride, reach, slack
        self._valid: list[range] = []

    def pool(self, boxes: Tensor, bins: int) -> Tensor:
        """Pools rows of x, y, w, h, given in the pixels of the patch."""
        corners = torch.cat([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]], 1) / self._stride
        with torch.no_grad():
            self._cover(corners)
        return precise_pool(self._output, corners - self._origin, bins)

    def _cover(self, corners: Tensor) -> None:
        height, width = self._source.shape[2:]
        needed = [range(width), range(height)]
        # A GPU computes the whole map sooner than it tells the host where the boxes are.
        if corners.is_cpu:
            lows, highs = corners.nan_to_num().clamp(-1, max(width, height)).view(-1, 2).aminmax(dim=0)
            needed = [
                _grown(range(math.floor(low), math.ceil(high) + 1), 0, size)
                for low, high, size in zip(lows.tolist(), highs.tolist(), (width, height), strict=True)
            ]
        if self._valid and all(n[0] in v and n[-1] in v for n, v in zip(needed, self._valid, strict=True)):
            return
        self._valid = [_grown(needed[0], self._slack, width), _grown(needed[1], self._slack, height)]
        x, y = _grown(self._valid[0], self._reach, width), _grown(self._valid[1], self._reach, height)
        part = self._source[..., y.start : y.stop, x.start : x.stop].contiguous(memory_format=torch.channels_last)
        self._output = self._convolve(part)[0]
        self._origin = corners.new_tensor([x.start, y.start] * 2) if x.start or y.start else 0


def _grown(cells: range, margin: int, size: int) -> range:
    """`cells` with a margin, kept inside the map and never empty."""
    start = min(max(cells.start - margin, 0), size - 1)
    return range(start, min(max(cells.stop + margin, start + 1), size))
