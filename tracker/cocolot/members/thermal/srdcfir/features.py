"""SRDCFir's 43 features for each cell of 4x4 pixels: 31 of HOG, 11 of channel-coded intensity and one of motion."""

from functools import cache

import cv2
import numpy as np

from cocolot.geometry.frame import Pixels

CELL = 4
DIRECTIONS = 18
INTENSITIES = 11
INTENSITY_WEIGHT = 1.5
GREY_STEP = 4  # Grey levels are counted in bins this wide before they are coded.
NOISE = 2.0  # Gradients weaker than about this many grey levels are not scaled up to full strength.
MOTION = 25  # A pixel that changed by more grey levels than this has moved.


def features(grey: Pixels, before: Pixels) -> Pixels:
    """Rows x columns x 43, from a square 8-bit patch and the same place in the previous frame."""
    cells = len(grey) // CELL
    intensity = _histograms(grey // GREY_STEP, 256 // GREY_STEP) @ _channel_code()
    moved = (cv2.absdiff(grey, before) > MOTION).astype(np.float32)
    return np.dstack(
        [_hog(grey), INTENSITY_WEIGHT * intensity, cv2.resize(moved, (cells, cells), interpolation=cv2.INTER_AREA)]
    )


def _hog(grey: Pixels) -> Pixels:
    """Felzenszwalb's variant: 18 directions, 9 orientations, and the energy under each of four normalisations."""
    dx, dy = (cv2.Sobel(grey, cv2.CV_32F, x, 1 - x, ksize=1) for x in (1, 0))
    strength, angle = cv2.cartToPolar(dx, dy)
    nearest = (angle * (DIRECTIONS / (2 * np.pi)) + 0.5).astype(np.uint8) % DIRECTIONS
    directed = _histograms(nearest, DIRECTIONS, strength)
    undirected = directed[..., : DIRECTIONS // 2] + directed[..., DIRECTIONS // 2 :]
    energy = cv2.copyMakeBorder(np.einsum("ijk,ijk->ij", undirected, undirected), 1, 1, 1, 1, cv2.BORDER_REPLICATE)
    blocks = (energy[:-1, :-1] + energy[:-1, 1:] + energy[1:, :-1] + energy[1:, 1:] + NOISE**2) ** -0.5
    gains = np.stack([blocks[:-1, :-1], blocks[:-1, 1:], blocks[1:, :-1], blocks[1:, 1:]])
    clipped = np.minimum(gains[..., None] * np.dstack([directed, undirected]), np.float32(0.2))
    texture = clipped[..., :DIRECTIONS] @ np.full(DIRECTIONS, DIRECTIONS**-0.5, np.float32)
    return np.dstack([clipped.sum(0) / 2, *texture])


def _histograms(bins: Pixels, count: int, weights: Pixels | None = None) -> Pixels:
    """For each cell, the mean weight of its pixels in each of `count` bins."""
    cells = len(bins) // CELL
    index, shares = _pooling(cells, count)
    shares = shares if weights is None else shares * weights
    sums = np.bincount((index + bins).ravel(), shares.ravel(), cells * cells * count)
    return sums.astype(np.float32).reshape(cells, cells, count)


@cache
def _pooling(cells: int, count: int) -> tuple[Pixels, Pixels]:
    """Where the histograms of each pixel's four nearest cells start, and its bilinear share in each."""
    place = (np.arange(cells * CELL) + 0.5) / CELL - 0.5
    nearest = np.floor(place).astype(np.intp) + np.array([[0], [1]])
    shares = (1 - abs(place - nearest)) / CELL
    nearest = nearest.clip(0, cells - 1)
    rows, columns = np.s_[:, None, :, None], np.s_[None, :, None, :]
    return (nearest[rows] * cells + nearest[columns]) * count, shares[rows] * shares[columns]


@cache
def _channel_code() -> Pixels:
    """Each bin of grey levels as three overlapping cos² channels, which sum to 1."""
    place = np.linspace(0.5, INTENSITIES - 1.5, 256 // GREY_STEP)
    distance = np.minimum(abs(place[:, None] - np.arange(INTENSITIES)), 1.5)
    return (np.cos(np.pi / 3 * distance) ** 2 / 1.5).astype(np.float32)
