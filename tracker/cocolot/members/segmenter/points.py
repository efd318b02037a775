"""The first frame's mask, from a point prompt. A point has no scale, so it is tried on windows of several sizes."""

from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple, cast

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from cocolot.geometry.box import Box
from cocolot.geometry.frame import Frame
from cocolot.geometry.mask import Mask
from cocolot.geometry.points import PointPrompt
from cocolot.geometry.windows import from_crop
from cocolot.members.segmenter.probe import FeatureMaps
from cocolot.nets.sam.points import PointSegmenter
from cocolot.runtime.network import load_network

# The whole frame is encoded at about the size that SAM was trained on. At half of it, a point selects only parts of a
# large object, such as a swan without its neck.
FRAME_CROP_SIZE = 896
WINDOW_RATIO, MIN_WINDOW_SIZE = 0.6, 75
# A point is ambiguous between a part and the whole object, and a part such as a shirt usually scores higher. So the
# largest mask is selected among those with at least this fraction of the best score.
MIN_RELATIVE_SCORE = 1 / 3
# Masks whose boxes overlap by more are of one object.
SAME_OBJECT_IOU = 0.7


class _Candidate(NamedTuple):
    """`error_count` counts the points on the wrong side of `mask`. A truncated mask is usually the background."""

    mask: Mask
    box: Box
    score: float
    error_count: int
    is_truncated: bool


@cache
def load_point_segmenter(size: str, weights_path: Path) -> PointSegmenter:
    return cast(PointSegmenter, load_network(PointSegmenter, (size, FRAME_CROP_SIZE), weights_path))


def segment_points(
    encode: Callable[[Frame, Box], FeatureMaps], network: PointSegmenter, frame: Frame, prompt: PointPrompt
) -> Mask | None:
    """Return the mask of the object that `prompt` marks, or None if no mask holds a positive point."""
    candidates = []
    for window in _list_windows(frame, prompt):
        points = (prompt.points - window[:2]) / window.size
        is_inside = ((points >= 0) & (points < 1)).all(1)
        crop_prompt = PointPrompt(points[is_inside], prompt.is_positive[is_inside])
        if window == frame.box:
            maps: FeatureMaps = network.encode(
                torch.from_numpy(frame.crop(window, (FRAME_CROP_SIZE,) * 2, "edge"))[None]
            )
        else:
            maps = encode(frame, window)
        masks, qualities = network.prompt_points(
            [feature_map.cpu() for feature_map in maps],
            torch.from_numpy(crop_prompt.points),
            torch.from_numpy(crop_prompt.is_positive).long(),
        )
        for logits, quality in zip(masks[0].numpy(), qualities[0].tolist(), strict=True):
            if candidate := _create_candidate(logits, quality, window, frame, crop_prompt):
                candidates.append(candidate)
    if not candidates:
        return None
    best_rank = min((item.error_count, item.is_truncated) for item in candidates)
    candidates = [item for item in candidates if (item.error_count, item.is_truncated) == best_rank]
    min_score = MIN_RELATIVE_SCORE * max(item.score for item in candidates)
    largest = max((item for item in candidates if item.score >= min_score), key=lambda item: item.box.area)
    duplicates = (item for item in candidates if item.box.iou(largest.box) > SAME_OBJECT_IOU)
    return max(duplicates, key=lambda item: item.score).mask


def _list_windows(frame: Frame, prompt: PointPrompt) -> Iterator[Box]:
    """Yield the whole frame, then smaller and smaller windows inside it that hold every positive point."""
    positives = prompt.points[prompt.is_positive]
    center, extent = (positives.min(0) + positives.max(0)) / 2, np.ptp(positives, axis=0).max()
    yield frame.box
    size = max(frame.box.size) * WINDOW_RATIO
    while size >= max(MIN_WINDOW_SIZE, 1.2 * extent):
        window_size = np.minimum(size, frame.box.size)
        corner = np.clip(center - window_size / 2, 0, frame.box.size - window_size)
        yield Box(*corner.tolist(), *window_size.tolist())
        size *= WINDOW_RATIO


def _create_candidate(
    logits: NDArray[np.float32], quality: float, window: Box, frame: Frame, prompt: PointPrompt
) -> _Candidate | None:
    """Keep the connected components under the positive points of `prompt`, which are fractions of `window`."""
    logits = np.asarray(cv2.resize(logits, None, fx=4, fy=4), np.float32)
    crop_size, is_positive = len(logits), prompt.is_positive
    _, labels = cv2.connectedComponents((logits > 0).astype(np.uint8))
    columns, rows = (prompt.points * crop_size).astype(int).T
    pixels = np.isin(labels, labels[rows, columns][is_positive]) & (labels > 0)
    if not pixels.any():
        return None
    x, y, w, h = cv2.boundingRect(pixels.astype(np.uint8))
    touches_edge = np.array([x <= 2, y <= 2, x + w >= crop_size - 2, y + h >= crop_size - 2])
    margins = np.array([window.x, window.y, frame.width - window.x - window.w, frame.height - window.y - window.h])
    stability = np.count_nonzero(logits[pixels] > 1) / np.count_nonzero(logits > -1)
    return _Candidate(
        Mask(np.where(pixels, logits, -np.abs(logits)), window),
        from_crop(Box(x, y, w, h), window, crop_size),
        quality * float(stability) ** 0.5,
        int(np.count_nonzero(pixels[rows, columns] != is_positive)),
        bool((touches_edge & (margins > 1)).any() or touches_edge.sum() > 2),
    )
