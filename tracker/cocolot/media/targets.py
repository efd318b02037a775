"""Annotations: what a user states about a target on one frame."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import count, pairwise
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from cocolot.errors import CocolotError, abridge
from cocolot.geometry.box import Box, checked_box
from cocolot.geometry.mask import validate_mask
from cocolot.geometry.points import validate_points
from cocolot.media.read.images import read_image
from cocolot.multi import MAX_TARGETS
from cocolot.persistence.target_file import SavedTarget

MAX_NAME = 60
type Mark = Literal["absent", "end"]


@dataclass(frozen=True)
class Annotation:
    """A prompt, a saved target to search for, or a mark, for the target `name` on frame `frame_index`.

    A prompt is a `box`, a mask file, both, or points. The mark "absent" holds until the next prompt, and "end" is the
    target's last frame. `location` is the option or the table's line that gave it, for messages.
    """

    name: str
    frame_index: int
    box: Box | None = None
    mask_path: Path | None = None
    points: tuple[tuple[float, float], ...] = ()
    negative_points: tuple[tuple[float, float], ...] = ()
    target_path: Path | None = None
    mark: Mark | None = None
    location: str = field(default="An annotation", repr=False, compare=False)

    @property
    def has_points(self) -> bool:
        return bool(self.points or self.negative_points)

    @property
    def is_prompt(self) -> bool:
        return not (self.mark or self.target_path)

    @property
    def input_path(self) -> Path | None:
        return self.mask_path or self.target_path

    def read_mask(self) -> NDArray[np.uint64] | None:
        """Return the mask file with one value for each color, so that a file of several labels is not binary."""
        if self.mask_path is None:
            return None
        channels = np.atleast_3d(read_image(self.mask_path))
        if channels.dtype.kind == "f":
            raise CocolotError(f"{self.mask_path} holds floats. Save the mask as a PNG of 0 and 255.")
        return channels @ (1 << 16 * np.arange(channels.shape[2], dtype=np.uint64))


def organize_annotations(annotations: Iterable[Annotation]) -> list[Annotation]:
    """Name and merge `annotations`, and sort them by target, in order of appearance, then by frame.

    Raises for contradictions, for too many targets, and for names that cannot each name a directory.
    """
    annotations_by_name: dict[str, list[Annotation]] = {}
    for annotation in _assign_names(list(annotations)):
        annotations_by_name.setdefault(annotation.name, []).append(annotation)
    if len(annotations_by_name) > MAX_TARGETS:
        raise CocolotError(
            f"There are {len(annotations_by_name)} targets, and the limit is {MAX_TARGETS}. "
            "Give the boxes of one target one name, or track the targets in several passes."
        )
    used_names: set[str] = set()
    for name, (first, *_) in annotations_by_name.items():
        if len(name) > MAX_NAME or re.search(r"[\x00-\x1f\ud800-\udfff]", name):
            raise CocolotError(
                f"{first.location}: the name is not plain text of up to {MAX_NAME} characters. Change it."
            )
        if name.casefold() in used_names:
            raise CocolotError(
                f"{first.location}: the name {name!r} is used twice, in different letter case. "
                "Spell it alike for one target, or choose another name for a second target."
            )
        used_names.add(name.casefold())
    return [annotation for group in annotations_by_name.values() for annotation in _order_annotations(group)]


def list_target_names(annotations: Iterable[Annotation]) -> list[str]:
    return list(dict.fromkeys(annotation.name for annotation in annotations))


def check_annotations(annotations: Iterable[Annotation], width: int, height: int) -> None:
    """Raise for a prompt that does not fit frames of `width` by `height` pixels, or for a file that cannot be read."""
    for annotation in annotations:
        try:
            box = annotation.box and checked_box(annotation.box, width, height)
            validate_points(annotation.points, annotation.negative_points, width, height)
            if (mask := annotation.read_mask()) is not None:
                validate_mask(mask, box, width, height)
            if annotation.target_path:
                SavedTarget.read_file(annotation.target_path)
        except CocolotError as error:
            raise CocolotError(f"{annotation.location}: {error}") from None


def check_pixel_units(box: Box, location: str) -> None:
    """Raise for a box of about one pixel at the origin, whose values must be fractions of the frame."""
    if all(abs(value) < 1.5 for value in box) and min(box.size) > 0 and any(value % 1 for value in box):
        raise CocolotError(
            f"{location}: the values are from 0 to 1, but a box is in pixels. "
            "Multiply them by the frame's width and height."
        )


def _assign_names(annotations: list[Annotation]) -> list[Annotation]:
    """Number unnamed targets from 1. A frame's unnamed points are one target, and an unnamed mark is the only one's."""
    given_names = {annotation.name for annotation in annotations if not annotation.mark}
    unused_names = (str(index) for index in count(1) if str(index) not in given_names)
    point_names: dict[int, str] = {}
    starts = []
    for annotation in annotations:
        if not annotation.mark:
            name = annotation.name or (annotation.has_points and point_names.get(annotation.frame_index))
            starts.append(replace(annotation, name=name or next(unused_names)))
            if annotation.has_points and not annotation.name:
                point_names[annotation.frame_index] = starts[-1].name
    names = dict.fromkeys(list_target_names(starts))
    default_name = next(iter(names)) if len(names) == 1 else ""
    marks = [replace(annotation, name=annotation.name or default_name) for annotation in annotations if annotation.mark]
    for mark in marks:
        if mark.name not in names:
            raise CocolotError(f"{mark.location} names no target with a box. Name one of: {abridge(list(names))}.")
    return starts + marks


def _order_annotations(annotations: list[Annotation]) -> list[Annotation]:
    """Sort one target's annotations, and merge those that are parts of one prompt."""
    ordered: list[Annotation] = []
    for annotation in sorted(annotations, key=lambda item: (item.frame_index, item.mark == "end")):
        if ordered and ordered[-1].frame_index == annotation.frame_index and annotation.mark != "end":
            ordered[-1] = _merge_prompts(ordered[-1], annotation)
        else:
            ordered.append(annotation)
    for previous, annotation in pairwise(ordered):
        if previous.mark == "end":
            raise CocolotError(
                f"{annotation.location} is on frame {annotation.frame_index}, but {annotation.name!r} ends on frame "
                f"{previous.frame_index}. Remove one of the two, or mark the target absent there instead."
            )
        if annotation.target_path:
            raise CocolotError(f"{annotation.location} must be the first annotation of its target. Use another name.")
    return ordered


def _merge_prompts(first: Annotation, second: Annotation) -> Annotation:
    if first.has_points and second.has_points:
        negative_points = first.negative_points + second.negative_points
        return replace(first, points=first.points + second.points, negative_points=negative_points)
    if bool(first.box) + bool(second.box) == bool(first.mask_path) + bool(second.mask_path) == 1 and not (
        first.has_points or second.has_points or not (first.is_prompt and second.is_prompt)
    ):
        return replace(first, box=first.box or second.box, mask_path=first.mask_path or second.mask_path)
    raise CocolotError(
        f"{second.location}: the name {second.name!r} is used twice on frame {second.frame_index}, also by "
        f"{first.location}. Give each target its own name, and a correction its own frame."
    )
