"""A correlation filter with a spatial penalty, learned in the Fourier domain."""

import numpy as np
from scipy import fft

from cocolot.geometry.frame import Pixels

PENALTY_AT_CENTRE = 0.1
PENALTY_AT_EDGE = 3.0
LABEL_SIGMA = 1 / 16  # In target sides.
SUB_GRID = np.linspace(-1, 1, 65)


class RegularisedFilter:
    """Minimises the running mean of |filter ⋆ sample - label|², plus |penalty · filter|².

    Samples are square feature maps with an odd number of `cells` a side, around a target of `size` (width, height)
    cells. The penalty grows with the square of the distance from the target's centre, so that the filter can learn
    from a wide area without coming to rest on the background.
    """

    def __init__(self, cells: int, size: tuple[float, float]) -> None:
        self._shape = cells, cells
        offsets = np.arange(cells) - cells // 2
        reach = (2 * offsets / size[0]) ** 2 + (2 * offsets[:, None] / size[1]) ** 2
        penalty = PENALTY_AT_CENTRE + (PENALTY_AT_EDGE - PENALTY_AT_CENTRE) * reach
        self._penalty = (penalty**2).astype(np.float32)[..., None]
        taper = np.hanning(cells + 2)[1:-1].astype(np.float32)
        self._taper = np.outer(taper, taper)[..., None]
        self._offsets = fft.ifftshift(offsets)
        label = np.exp(-(self._offsets**2 + self._offsets[:, None] ** 2) / (2 * LABEL_SIGMA**2 * size[0] * size[1]))
        self._label = fft.rfft2(label).real.astype(np.float32)[..., None]
        # A real map's half spectrum stands for every column but the first twice.
        self._counts = np.array([1] + [2] * (cells // 2), np.float32)
        self._spectrum: Pixels | None = None

    def learn(self, sample: Pixels, rate: float, steps: int) -> None:
        """Gives `sample` the share `rate` of all that is remembered, then improves the filter by `steps` iterations."""
        x = _forward(sample * self._taper)
        if self._spectrum is None:
            self._spectrum, self._goal = np.zeros_like(x), np.zeros_like(x)
            self._gram = np.zeros((*x.shape, x.shape[-1]), x.dtype)
        self._goal += rate * (x * self._label - self._goal)
        for gram, row in zip(self._gram, x, strict=True):  # A row at a time stays in the processor's cache.
            gram *= np.float32(1 - rate)
            gram += (rate * row)[:, :, None] * row.conj()[:, None, :]
        self._descend(self._spectrum, steps)

    def locate(self, sample: Pixels) -> tuple[float, float, float]:
        """The response's peak, and its x and y in cells from the sample's centre, to a fraction of a cell."""
        assert self._spectrum is not None
        response = np.vecdot(self._spectrum, _forward(sample * self._taper))
        row, column = np.unravel_index(fft.irfft2(response, self._shape).argmax(), self._shape)
        # The response is a Fourier series, so it has an exact value between the cells too.
        ys, xs = self._offsets[row] + SUB_GRID, self._offsets[column] + SUB_GRID
        turn = 2j * np.pi / self._shape[0]
        down = np.exp(turn * np.outer(ys, self._offsets))
        across = np.exp(turn * np.outer(np.arange(len(self._counts)), xs))
        fine = (down @ (response * self._counts) @ across).real / self._shape[0] ** 2
        row, column = np.unravel_index(fine.argmax(), fine.shape)
        return float(fine[row, column]), float(xs[column]), float(ys[row])

    def _descend(self, spectrum: Pixels, steps: int) -> None:
        """Preconditioned conjugate gradients on the normal equations, in place."""
        diagonal = np.einsum("...ii->...i", self._gram).real
        scale = (diagonal + diagonal.mean(-1, keepdims=True) + 1) ** -0.5
        spread = 1 / (1 + self._penalty / diagonal.mean())
        residual = self._goal - self._apply(spectrum)
        direction, previous = np.zeros_like(spectrum), 1.0
        for _ in range(steps):
            # The data term is nearly diagonal among frequencies and the penalty among cells: each is undone there.
            guess = scale * self._weighted(scale * residual, spread)
            progress = self._dot(residual, guess)
            if progress < 1e-12:
                break
            direction = guess + progress / previous * direction
            change = self._apply(direction)
            length = progress / self._dot(direction, change)
            spectrum += length * direction
            residual -= length * change
            previous = progress

    def _apply(self, spectrum: Pixels) -> Pixels:
        return (self._gram @ spectrum[..., None])[..., 0] + self._weighted(spectrum, self._penalty)

    def _weighted(self, spectrum: Pixels, weights: Pixels) -> Pixels:
        return _forward(fft.irfft2(spectrum, self._shape, axes=(0, 1)) * weights)

    def _dot(self, first: Pixels, second: Pixels) -> float:
        return float(np.vecdot(first, second).real.sum(0) @ self._counts)


def _forward(maps: Pixels) -> Pixels:
    return fft.rfft2(maps, axes=(0, 1))
