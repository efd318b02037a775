"""Aligns the edge of a coarse mask with the frame's colors."""

import cv2
import numpy as np
from numpy.typing import NDArray

from cocolot.geometry.box import Box
from cocolot.geometry.frame import Frame
from cocolot.geometry.mask import Mask

UPSAMPLING_FACTOR = 4
# In cells of the coarse mask: the margin around its bounding box, and the radius of the local mean colors.
MARGIN, COLOR_RADIUS = 3, 1.0
# Logits beyond the first value are certain. A pixel's color changes its logit by at most the second.
CERTAIN_LOGIT, COLOR_WEIGHT = 1.0, 1.5
# A mean color needs at least this fraction of the neighborhood.
MIN_LOCAL_FRACTION = 0.001
# Colors from 0 to 1 that are closer than this, squared, are not told apart.
MIN_COLOR_DISTANCE = 0.005


def refine_edges(mask: Mask, frame: Frame) -> Mask:
    """Move each pixel's logit towards the side, target or background, whose local mean color is nearer to its own."""
    row_count, column_count = mask.logits.shape
    bounds = Box(*cv2.boundingRect((mask.logits > 0).astype(np.uint8)))
    bounds = Box.around(bounds.centre, (bounds.w + 2 * MARGIN, bounds.h + 2 * MARGIN))
    x, y, w, h = map(round, bounds.clipped(column_count, row_count))
    cell_x, cell_y = mask.window.w / column_count, mask.window.h / row_count
    window = Box(mask.window.x + x * cell_x, mask.window.y + y * cell_y, w * cell_x, h * cell_y)
    size = UPSAMPLING_FACTOR * w, UPSAMPLING_FACTOR * h
    logits = np.asarray(cv2.resize(mask.logits[y : y + h, x : x + w], size), np.float32)
    colors = np.divide(frame.crop(window, size, "edge"), 255, dtype=np.float32)
    target, background = (_compute_color_distances(colors, sign * logits > CERTAIN_LOGIT) for sign in (1, -1))
    evidence = np.nan_to_num((background - target) / (background + target + MIN_COLOR_DISTANCE))
    return Mask(logits + COLOR_WEIGHT * evidence, window)


def _compute_color_distances(colors: NDArray[np.float32], is_selected: NDArray[np.bool_]) -> NDArray[np.float32]:
    """Each pixel's squared distance from the mean color of the selected pixels near it. NaN if none is near."""
    weights, deviation = is_selected.astype(np.float32), COLOR_RADIUS * UPSAMPLING_FACTOR
    sums, counts = (cv2.GaussianBlur(layer, (0, 0), deviation) for layer in (colors * weights[..., None], weights))
    counts[counts < MIN_LOCAL_FRACTION] = np.nan
    return np.square(colors - sums / counts[..., None]).sum(2)
