"""A correlation filter of limited support, learned from a fixed number of weighted samples."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from cocolot.geometry.box import Box
from cocolot.runtime.graphs import graphed

SLOTS = 30
RIDGE = 0.1
RATE = 0.1
FIRST_SHARE = 0.25


class FilterModel:
    """Fits a Gaussian peak at the target and at most zero elsewhere, so that easy background costs it nothing.

    Feature maps are CxNxN. Boxes are in cells. The filter is an NxN kernel whose centre is the map's corner.
    """

    def __init__(self, samples: list[tuple[Tensor, Box]]) -> None:
        first = samples[0][0]
        channels, self.cells = first.shape[0], first.shape[1]
        self.axis = np.arange(self.cells, dtype=np.float32)
        frequencies = self.cells * (self.cells // 2 + 1)
        # Frequency first, so that correlating every sample is one batched matrix product.
        self.spectra = first.new_zeros(frequencies, SLOTS, 2 * channels)
        self.labels = np.zeros((SLOTS, self.cells, self.cells), np.float32)
        self.kept = len(samples)
        self.weights = np.zeros(SLOTS, np.float32)
        self.weights[: self.kept] = 1 / self.kept
        self.kernel = torch.zeros_like(first)
        for slot, (features, box) in enumerate(samples):
            self._store(slot, features, box)
        self.fit(samples[0][1], 30)

    def get_spectrum(self, size: torch.Size) -> Tensor:
        """The kernel's spectrum for a map of `size`, which is at least as large as the kernel."""
        return self.spectrum if size == self.kernel.shape[1:] else _widened(self.kernel, size)

    def add(self, features: Tensor, box: Box) -> None:
        """Replaces the lightest later sample. The first frame's samples keep a share of the weight for good."""
        slot = self.kept + int(self.weights[self.kept :].argmin())
        self._store(slot, features, box)
        self.weights *= 1 - RATE
        self.weights[slot] = RATE
        first, later = self.weights[: self.kept], self.weights[self.kept :]
        share = max(float(first.sum()), FIRST_SHARE)
        first.fill(share / self.kept)
        later *= (1 - share) / later.sum()

    def fit(self, box: Box, steps: int) -> None:
        """Improves the kernel, confined to the size of `box`."""
        distance = np.minimum(self.axis, self.cells - self.axis)
        inside = (distance[:, None] <= max(box.h / 2, 1.0) + 0.25) & (distance <= max(box.w / 2, 1.0) + 0.25)
        labels, weights, support = map(torch.from_numpy, (self.labels, self.weights[:, None, None], inside))
        self.kernel, self.spectrum = _fitted(self.kernel, self.spectra, labels, weights, support, steps)

    def _store(self, slot: int, features: Tensor, box: Box) -> None:
        self.spectra[:, slot] = torch.view_as_real(torch.fft.rfft2(features).flatten(1).T).flatten(1)
        x, y = (self.axis + 0.5 - centre for centre in box.centre)
        spread = max(box.side / 7, 0.7)
        # The floor keeps out subnormal numbers, on which a processor is slow.
        self.labels[slot] = np.exp(np.maximum(-(y[:, None] ** 2 + x**2) / (2 * spread**2), -20))


@graphed
def compute_responses(features: Tensor, *spectra: Tensor) -> Tensor:
    """Each kernel's score at each cell of `features`, given the kernels' spectra. The map wraps at its edges."""
    transformed = torch.fft.rfft2(features)
    products = torch.stack([(transformed * spectrum.conj()).sum(0) for spectrum in spectra])
    return torch.fft.irfft2(products, features.shape[1:])


def _widened(kernel: Tensor, size: torch.Size) -> Tensor:
    """The kernel's spectrum on a larger map."""
    cells = kernel.shape[1]
    padded = F.pad(torch.fft.fftshift(kernel, (1, 2)), (0, size[1] - cells, 0, size[0] - cells))
    return torch.fft.rfft2(padded.roll((-(cells // 2),) * 2, (1, 2)))


@graphed
def _fitted(
    kernel: Tensor, spectra: Tensor, labels: Tensor, weights: Tensor, support: Tensor, steps: int
) -> tuple[Tensor, Tensor]:
    """The kernel after `steps` steps of Gauss-Newton conjugate gradient, and its spectrum."""
    kernel = kernel * support
    scores, peak = _correlate(spectra, kernel), labels > 0.05
    direction, previous, previous_norm = torch.zeros_like(kernel), torch.zeros_like(kernel), kernel.new_ones(())
    for _ in range(steps):
        active = weights * (peak | (scores > 0))
        gradient = _adjoint(spectra, active * (scores - labels)) * support + RIDGE * kernel
        norm = gradient.square().sum().clamp(min=1e-12)
        direction = ((norm - (gradient * previous).sum()) / previous_norm).clamp(min=0) * direction - gradient
        change = _correlate(spectra, direction)
        curvature = (active * change.square()).sum() + RIDGE * direction.square().sum()
        length = -(gradient * direction).sum() / curvature.clamp(min=1e-12)
        kernel, scores = kernel + length * direction, scores + length * change
        previous, previous_norm = gradient, norm
    return kernel, torch.fft.rfft2(kernel)


# Both products below are complex ones, written over real and imaginary parts because real kernels are faster.


def _correlate(spectra: Tensor, kernel: Tensor) -> Tensor:
    spectrum = torch.fft.rfft2(kernel).flatten(1).T
    products = torch.view_as_real(torch.stack([spectrum, 1j * spectrum], 1)).flatten(2) @ spectra.mT
    return _spatial(torch.complex(products[:, 0], products[:, 1]), kernel.shape[1])


def _adjoint(spectra: Tensor, residuals: Tensor) -> Tensor:
    rows = torch.view_as_real(torch.fft.rfft2(residuals).flatten(1).T).mT.contiguous()
    products = torch.view_as_complex((rows @ spectra).unflatten(2, (-1, 2)))
    return _spatial(products[:, 0] - 1j * products[:, 1], residuals.shape[1])


def _spatial(spectra: Tensor, cells: int) -> Tensor:
    return torch.fft.irfft2(spectra.T.unflatten(1, (cells, -1)), (cells, cells))
