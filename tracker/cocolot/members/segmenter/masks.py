"""From the segmenter's logits to candidate masks, and from masks to the kind of box that the user drew."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from cocolot.geometry.box import Box

MIN_COMPONENT_FRACTION, MAX_COMPONENT_COUNT = 0.2, 4
# The weight of the first frame's size ratio against the usual one, and the largest ratio that counts.
FIRST_FRAME_WEIGHT, MAX_SIZE_RATIO = 0.7, 1.5
# Boxes are drawn about this many frame pixels outside the mask, which matters on small targets.
MARGIN = 0.5


@dataclass(frozen=True)
class BoxStyle:
    """The fraction of a mask that a box leaves out at each side, and how much larger than that a usual label is."""

    trimmed_fraction: float
    usual_size_ratio: float


# The first is hardly moved by a stray limb or a speck. The second holds the limbs.
TRIMMED, FULL_EXTENT = BoxStyle(0.02, 1.1), BoxStyle(0.001, 1.0)


@dataclass(frozen=True)
class MaskCandidate:
    """The network's mask `index`, whole or one connected component of it, at the decoder's resolution."""

    index: int
    logits: NDArray[np.float32]
    is_whole: bool

    @cached_property
    def pixels(self) -> NDArray[np.bool_]:
        """The mask at the crop's resolution."""
        return cv2.resize(self.logits, None, fx=4, fy=4) > 0

    @cached_property
    def trimmed_box(self) -> Box:
        return compute_mask_box(self.pixels, TRIMMED)


@dataclass(frozen=True)
class BoxCalibration:
    """Where a label lies around a mask's box: its offset, in sizes of that box, and its size as a multiple."""

    offset: NDArray[np.float64]
    size_ratio: NDArray[np.float64]

    @classmethod
    def fit(cls, mask_box: Box, label: Box, style: BoxStyle) -> BoxCalibration:
        mask_size = np.add(mask_box.size, 2 * MARGIN)
        ratio = np.divide(label.size, mask_size).clip(max=MAX_SIZE_RATIO)
        max_offset = np.abs(ratio - 1) / 2
        offset = (np.subtract(label.centre, mask_box.centre) / mask_size).clip(-max_offset, max_offset)
        size_ratio = ratio**FIRST_FRAME_WEIGHT * style.usual_size_ratio ** (1 - FIRST_FRAME_WEIGHT)
        return cls(offset * FIRST_FRAME_WEIGHT / 2, size_ratio)

    def apply(self, mask_box: Box) -> Box:
        size = np.add(mask_box.size, 2 * MARGIN)
        return Box.around((mask_box.centre + self.offset * size).tolist(), (self.size_ratio * size).tolist())


def compute_mask_box(pixels: NDArray[np.bool_], style: BoxStyle) -> Box:
    """The box between the quantiles of a mask, which must not be empty."""
    edges = []
    quantiles = np.array([style.trimmed_fraction, 1 - style.trimmed_fraction])
    for axis in (0, 1):
        mass = np.cumsum(cv2.reduce(pixels.view(np.uint8), axis, cv2.REDUCE_SUM, dtype=cv2.CV_32S))
        edges.append(np.interp(mass[-1] * quantiles, np.concatenate([[0], mass]), np.arange(len(mass) + 1)))
    (left, right), (top, bottom) = np.array(edges).tolist()
    return Box(left, top, right - left, bottom - top)


def compute_mask_area(pixels: NDArray[np.bool_], window: Box) -> float:
    """In pixels of the frame, for a mask on a crop of `window`."""
    return int(np.count_nonzero(pixels)) / pixels.size * window.area


def split_mask(logits: NDArray[np.float32], index: int) -> Iterator[MaskCandidate]:
    """The mask without its specks and, as it may have leaked onto a distractor, each of its components alone."""
    label_count, labels, stats, _ = cv2.connectedComponentsWithStats((logits > 0).view(np.uint8))
    if label_count == 1:
        return
    areas = stats[1:, cv2.CC_STAT_AREA]
    component_count = min(int((areas >= MIN_COMPONENT_FRACTION * areas.max()).sum()), MAX_COMPONENT_COUNT)
    components = 1 + np.argsort(-areas, kind="stable")[:component_count]
    for retained in [components, *(components[:, None] if component_count > 1 else [])]:
        is_dropped = np.ones(label_count, bool)
        is_dropped[[0, *retained]] = False
        cleaned = np.where(is_dropped.take(labels.astype(np.intp)), np.float32(-1), logits)
        if (candidate := MaskCandidate(index, cleaned, len(retained) == component_count)).pixels.any():
            yield candidate


def rasterize_box(box: Box, size: int) -> NDArray[np.bool_]:
    """The box as a mask of `size` by `size` pixels, with at least one pixel set."""
    x, y, w, h = box.clipped(size, size)
    pixels = np.zeros((size, size), bool)
    pixels[round(y) : round(y) + max(round(h), 1), round(x) : round(x) + max(round(w), 1)] = True
    return pixels


def describe_mask(
    candidate: MaskCandidate, probe_scores: NDArray[np.float32], window: Box, frame: Box
) -> dict[str, float]:
    """The cues that a mask's own pixels give. It is truncated where it reaches an edge of `window` inside `frame`."""
    logits, is_target = candidate.logits, candidate.logits > 0
    edges = (is_target[:, 0], is_target[0], is_target[:, -1], is_target[-1])
    margins = (window.x, window.y, frame.w - window.x - window.w, frame.h - window.y - window.h)
    evidence = probe_scores.clip(0)
    return {
        "area": compute_mask_area(candidate.pixels, window),
        "is_whole": float(candidate.is_whole),
        "is_truncated": float(any(edge.any() and margin > 1 for edge, margin in zip(edges, margins, strict=True))),
        "stability": float(np.count_nonzero(logits > 1) / np.count_nonzero(logits > -1)),
        "fill_fraction": int(np.count_nonzero(candidate.pixels)) / candidate.trimmed_box.area,
        "probe_mean": float(probe_scores[is_target].mean()),
        "probe_precision": float((probe_scores[is_target] > 0).mean()),
        "probe_recall": float(evidence[is_target].sum() / (evidence.sum() + 1e-3)),
    }
