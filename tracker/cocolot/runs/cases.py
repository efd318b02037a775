"""Sequences derived from a labelled one: later starts, a lower frame rate, long-term events and a thermal look."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from cocolot.data.sequence import FrameTransform, Sequence
from cocolot.geometry.box import Box
from cocolot.geometry.frame import Frame, Pixels
from cocolot.geometry.levels import Levels
from cocolot.measures.arrays import Floats
from cocolot.measures.runs import Labels

PLAIN = "plain"
ABSENCE_FRAME_COUNT = 20
BOX_JITTER = 0.03
THIRD_RATE_SPAN = 180
# This case takes a second sequence, so it is not among CASES.
SHOTS, SHOTS_SPAN = "shots", 400


def derive_start(sequence: Sequence, start_index: int, jitter: float = BOX_JITTER) -> Sequence:
    """Start 0 is `sequence` itself. Start n begins n tenths in, from a box with a relative error of `jitter`.

    The start is delayed to a frame whose box has about its full area, as no user would mark a half-occluded target.
    """
    if not start_index:
        return sequence
    labels = sequence.labels
    areas = np.nan_to_num(labels.boxes[:, 2] * labels.boxes[:, 3])
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(areas, (0, 10)), 11)
    unoccluded = np.flatnonzero((windows.min(1) > 0) & (areas >= 0.8 * windows.max(1)))
    first = int(next(iter(unoccluded[unoccluded >= start_index * len(areas) // 10]), 0))
    generator = np.random.default_rng([zlib.crc32(labels.name.encode()), start_index])
    box = labels.boxes[first] + np.tile(labels.boxes[first, 2:], 2) * generator.normal(0, jitter, 4)
    return replace(sequence.select_frames(range(first, len(sequence))), initial_box=Box(*box.tolist()))


def _select_every_third(sequence: Sequence) -> Sequence:
    return sequence.select_frames(range(0, min(len(sequence), THIRD_RATE_SPAN), 3))


def _cut_frames(sequence: Sequence) -> Sequence:
    """Remove the fifth of the frames before the middle, so that the target jumps."""
    removed = range(max(3 * len(sequence) // 10, 1), len(sequence) // 2)
    return sequence.select_frames(index for index in range(len(sequence)) if index not in removed)


@dataclass(frozen=True, eq=False)
class _Occlusion:
    frame_range: range
    origin: tuple[int, int]
    size: tuple[int, int]
    panel: Pixels = field(repr=False)

    def __call__(self, index: int, image: Pixels) -> Pixels:
        image = _normalize_pixels(image)
        if index in self.frame_range:
            (x, y), (width, height), image = self.origin, self.size, image.copy()
            image[y : y + height, x : x + width] = self.panel
        return image


def _add_occluder(sequence: Sequence) -> Sequence:
    """A static panel, cut from the first frame's corner farthest from the target, occludes it for 20 frames."""
    boxes, first_image = sequence.labels.boxes, _read_first_frame(sequence)
    occluded = range(max(len(boxes) // 3, 1), min(len(boxes) // 3 + ABSENCE_FRAME_COUNT, len(boxes)))
    height, width = first_image.shape[:2]
    covered = boxes[occluded][~np.isnan(boxes[occluded, 0])]
    if not len(covered):
        return sequence
    top_left, bottom_right = covered[:, :2].min(0), (covered[:, :2] + covered[:, 2:]).max(0)
    x, y, w, h = map(round, Box(*top_left, *(bottom_right - top_left)).scaled(1.2).clipped(width, height))
    centre = Box(*boxes[0]).centre
    left, top = (2 * extent // 3 * (at < extent / 2) for at, extent in zip(centre, (width, height), strict=True))
    corner = first_image[top : top + height // 3 + 1, left : left + width // 3 + 1]
    size = min(w, width - x), min(h, height - y)
    panel = cv2.resize(corner, size, interpolation=cv2.INTER_AREA)
    boxes = boxes.copy()
    boxes[occluded] = np.nan
    return _apply_transform(sequence, _Occlusion(occluded, (x, y), size, panel), boxes)


@dataclass(frozen=True)
class _Pan:
    shifts: tuple[float, ...]
    fill: tuple[float, ...] = field(repr=False)

    def __call__(self, index: int, image: Pixels) -> Pixels:
        matrix = np.array([[1.0, 0, -self.shifts[index]], [0, 1, 0]])
        return cv2.warpAffine(_normalize_pixels(image), matrix, image.shape[1::-1], borderValue=self.fill)


def _add_exit(sequence: Sequence) -> Sequence:
    """The view pans until the target is outside it, stays for 20 frames, and pans back."""
    boxes, first_image = sequence.labels.boxes, _read_first_frame(sequence)
    height, width = first_image.shape[:2]
    keyframes = len(boxes) // 4 + ABSENCE_FRAME_COUNT * np.arange(4)
    max_shift = np.nanmax((boxes[:, 0] + boxes[:, 2])[: keyframes[-1]]) + 1
    shifts = np.interp(np.arange(len(boxes)), keyframes, [0, max_shift, max_shift, 0]).round()
    shifted_boxes = np.full_like(boxes, np.nan)
    for index in np.flatnonzero(sequence.labels.visible):
        box = Box(boxes[index, 0] - shifts[index], *boxes[index, 1:])
        if (visible_box := box.intersection(Box(0, 0, width, height))).area >= box.area / 4:
            shifted_boxes[index] = visible_box
    return _apply_transform(sequence, _Pan(tuple(shifts.tolist()), tuple(cv2.mean(first_image))), shifted_boxes)


@dataclass(frozen=True)
class _ThermalLook:
    intensity_unit: float

    def __call__(self, index: int, image: Pixels) -> Pixels:
        image = _normalize_pixels(image)
        grey = cv2.GaussianBlur(image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), (0, 0), 1.2)
        noise = np.random.default_rng(index).normal(64, 2, grey.shape)
        return (grey / 2 + self.intensity_unit * noise).astype(image.dtype)


def _simulate_thermal(sequence: Sequence) -> Sequence:
    """Grey, blurred, noisy and of half the contrast. In 16-bit frames the noise scales with the target's contrast."""
    frame = Frame(_read_first_frame(sequence))
    Levels().apply(frame, Box(*sequence.labels.boxes[0]))
    unit = float(frame.levels[1] - frame.levels[0]) / 255 if frame.deep else 1.0
    return replace(sequence, transform=_ThermalLook(unit))


@dataclass(frozen=True, eq=False)
class _ForeignShot:
    frame_range: range
    donor_name: str
    image: Pixels = field(repr=False)

    def __call__(self, index: int, image: Pixels) -> Pixels:
        return self.image if index in self.frame_range else _normalize_pixels(image)


def insert_foreign_shot(sequence: Sequence, donor: Sequence) -> Sequence:
    """Three short shots: the start at a quarter of the rate, `donor`'s target where this one was, and a later time."""
    frame_count = min(len(sequence), SHOTS_SPAN)
    first_shot = list(range(0, min(max(frame_count // 2, 1), 130), 4))
    later_shots = range(max(3 * frame_count // 4, first_shot[-1] + 1), frame_count, 2)[:10]
    sequence = sequence.select_frames([*first_shot, *later_shots])
    foreign = range(len(first_shot), min(len(first_shot) + 3, len(sequence)))
    boxes, donor_box = sequence.labels.boxes.copy(), donor.start_box
    last_box = Box(*boxes[np.flatnonzero(sequence.labels.visible[: len(first_shot)])[-1]])
    frame, scale_factor = Frame(_read_first_frame(sequence)), last_box.side / donor_box.side
    matrix = np.c_[scale_factor * np.eye(2), np.subtract(last_box.centre, np.multiply(scale_factor, donor_box.centre))]
    donor_image = Frame(next(donor.read_frames())).rgb
    image = cv2.warpAffine(donor_image, matrix, (frame.width, frame.height), borderMode=cv2.BORDER_REFLECT)
    if frame.deep:
        Levels().apply(frame, sequence.start_box)
        image = np.interp(image[..., 1], (0, 255), np.maximum(frame.levels, frame.raw.min())).astype(frame.raw.dtype)
    boxes[foreign] = np.nan
    return _apply_transform(sequence, _ForeignShot(foreign, donor.labels.name, image), boxes)


CASES: dict[str, Callable[[Sequence], Sequence]] = {
    PLAIN: lambda sequence: sequence,
    "third-rate": _select_every_third,
    "cut": _cut_frames,
    "occluder": _add_occluder,
    "exit": _add_exit,
    "thermal": _simulate_thermal,
}
# These change the target's pixels, so its stored masks no longer apply.
CASES_WITHOUT_MASKS = ("occluder", "exit", SHOTS)


def _apply_transform(sequence: Sequence, transform: FrameTransform, boxes: Floats) -> Sequence:
    relabelled = sequence.replace_target(labels=Labels(sequence.labels.name, boxes), masks=None)
    return replace(relabelled, transform=transform, initial_box=sequence.start_box)


def _read_first_frame(sequence: Sequence) -> Pixels:
    return _normalize_pixels(next(sequence.read_frames()))


def _normalize_pixels(image: Pixels) -> Pixels:
    """Return 8-bit RGB, or raw values unscaled, so that the tracker sets their contrast as in the plain case."""
    frame = Frame(image)
    return (
        np.ascontiguousarray(frame.raw, np.uint16 if frame.raw.dtype.kind == "u" else np.float32)
        if frame.deep
        else frame.rgb
    )
