"""A one-dimensional correlation filter over sizes, on gradient histograms."""

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from cocolot.geometry.box import Box
from cocolot.geometry.frame import Frame

SCALES, STEP, RATE = 17, 1.04, 0.025
SIDE, CELLS, BINS = 64, 8, 8
CONTEXT = 1.2
CLEAR, MARGIN = 0.85, 0.03

_OFFSETS = np.arange(SCALES) - SCALES // 2
_REACH = STEP ** (SCALES // 2) * (CELLS + 1) / CELLS


def _pooling() -> NDArray[np.float32]:
    """For each scale and cell, the weights of a crop's pixels along one axis, so that one crop serves all scales."""
    cell = (SIDE / _REACH / CELLS * STEP**_OFFSETS)[:, None, None]
    centres = SIDE / 2 + cell * (np.arange(CELLS)[:, None] - (CELLS - 1) / 2)
    return ((1 - np.abs(np.arange(SIDE) + 0.5 - centres) / cell).clip(0) / cell).astype(np.float32)


_POOL = torch.from_numpy(_pooling())
# The votes are laid out by row, orientation bin and column. The bins wrap around.
_VOTE_INDICES = (np.arange(SIDE)[:, None] * BINS * SIDE + np.arange(SIDE)).ravel()
_BIN_OFFSETS = np.arange(BINS + 2) % BINS * SIDE
_TAPERED_FOURIER = np.fft.rfft(np.diag(np.hanning(SCALES + 2)[1:-1]), axis=0)
_LABEL = np.fft.rfft(np.exp(-0.5 * np.fft.ifftshift(_OFFSETS) ** 2))


class ScaleFilter:
    def __init__(self, frame: Frame, box: Box) -> None:
        self.template = _histograms(frame, box)
        self.energy = _cross_spectrum(self.template, self.template).real

    def change(self, frame: Frame, box: Box) -> float:
        """The factor by which the target at `box` is larger than `box`.

        The filter is steady but slow. A plain match of the template at another size overrules it where that is clear.
        """
        histograms, middle = _histograms(frame, box), self.template[SCALES // 2]
        likeness = histograms @ middle / (np.linalg.norm(middle) + 1e-3)
        if likeness.max() > max(CLEAR, likeness[SCALES // 2] + MARGIN):
            return float(STEP ** _OFFSETS[likeness.argmax()])
        match = _cross_spectrum(self.template, histograms)
        response = np.fft.irfft(_LABEL * match / (self.energy + 1e-2), 16 * SCALES)
        offset = (int(response.argmax()) + 8 * SCALES) % (16 * SCALES) / 16 - SCALES / 2
        return float(STEP ** np.clip(offset, -3, 3))

    def learn(self, frame: Frame, box: Box, frames: int) -> None:
        """Learns as much as from that many `frames`."""
        histograms = _histograms(frame, box)
        self.template += RATE * frames * (histograms - self.template)
        self.energy += RATE * frames * (_cross_spectrum(histograms, histograms).real - self.energy)


def _cross_spectrum(first: NDArray[np.float32], second: NDArray[np.float32]) -> NDArray[np.complex128]:
    """Along the scales, summed over the features."""
    return ((_TAPERED_FOURIER.conj() @ (first @ second.T)) * _TAPERED_FOURIER).sum(1)


def _histograms(frame: Frame, box: Box) -> NDArray[np.float32]:
    """A unit vector of gradient histograms for each scale."""
    grey = cv2.cvtColor(frame.crop(box.scaled(CONTEXT * _REACH), (SIDE, SIDE), "edge"), cv2.COLOR_RGB2GRAY)
    strength, angle = cv2.cartToPolar(cv2.Sobel(grey, cv2.CV_32F, 1, 0), cv2.Sobel(grey, cv2.CV_32F, 0, 1))
    position = angle.ravel() * np.float32(BINS / (2 * np.pi))
    lower_bin = position.astype(np.intp)
    upper_votes = strength.ravel() * (position - lower_bin.astype(np.float32))
    votes = np.zeros(SIDE * BINS * SIDE, np.float32)
    votes[_VOTE_INDICES + _BIN_OFFSETS.take(lower_bin)] = strength.ravel() - upper_votes
    votes[_VOTE_INDICES + _BIN_OFFSETS.take(lower_bin + 1)] = upper_votes
    # Torch does the products: NumPy's would wake threads that then spin on the cores that the networks need.
    rows = (_POOL.flatten(0, 1) @ torch.from_numpy(votes).view(SIDE, -1)).view(SCALES, CELLS * BINS, SIDE)
    cells = (_POOL @ rows.mT).sqrt().flatten(1).numpy()
    cells -= cells.mean(1, keepdims=True)
    return cells / (np.linalg.norm(cells, axis=1, keepdims=True) + 1e-3)
