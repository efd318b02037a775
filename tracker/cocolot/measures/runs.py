"""The inputs of every measure: a target's labels, and a tracker's runs on it."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from cocolot.measures.arrays import Flags, Floats, Integers
from cocolot.measures.regions import Shapes, compute_overlaps

# Per-frame codes of a run. The first three are the toolkit's; a REGION frame may hold a NaN box.
SKIPPED, START, FAILURE, REGION = 0, 1, 2, 3
# Labels use the toolkit's code 0 for a frame that nobody labelled. EMPTY is a region without area, such as 0,0,0,0:
# like NaN it means absent here, but the toolkit's analyses score the first and skip the second.
UNLABELLED, EMPTY = 0, 4


@dataclass(frozen=True, eq=False)
class Labels:
    """One target's ground truth. Every array has one item per frame.

    `boxes` holds x, y, w, h bounding boxes, NaN where the target is absent or the frame is unlabelled. `shapes` holds
    the polygons and masks, if any. `codes` defaults to REGION on every frame. `frame_size` is the width and height
    that GOT-10k's measures clip boxes to.
    """

    name: str
    boxes: Floats
    tags: dict[str, Flags] = field(default_factory=dict)
    shapes: Shapes | None = None
    codes: Integers | None = None
    frame_size: tuple[int, int] | None = None

    def __len__(self) -> int:
        return len(self.boxes)

    @cached_property
    def visible(self) -> Flags:
        return ~np.isnan(self.boxes[:, 0])

    @cached_property
    def labelled(self) -> Flags:
        """True where the target is known to be visible or absent. Other frames are not scored."""
        return np.ones(len(self), bool) if self.codes is None else self.codes != UNLABELLED

    def select_frames(self, indices: slice | Integers | Flags) -> Labels:
        return replace(
            self,
            boxes=self.boxes[indices],
            tags={name: flags[indices] for name, flags in self.tags.items()},
            shapes=None if self.shapes is None else self.shapes[indices],
            codes=None if self.codes is None else self.codes[indices],
        )

    def mark_absent(self, absent: Flags) -> Labels:
        """Return labels with NaN on the `absent` frames."""
        return replace(
            self,
            boxes=np.where(absent[:, None], np.nan, self.boxes),
            shapes=None if self.shapes is None else np.where(absent, np.array(None), self.shapes),
            codes=None if self.codes is None else np.where(absent, REGION, self.codes),
        )

    def pad_unlabelled(self, frame_count: int) -> Labels:
        """Return labels extended to `frame_count` with unlabelled frames, as the toolkit reads a short file."""
        indices = np.arange(frame_count)
        is_padding = indices >= len(self)
        padded = self.select_frames(np.minimum(indices, len(self) - 1)).mark_absent(is_padding)
        return replace(padded, codes=np.where(is_padding, UNLABELLED, REGION if padded.codes is None else padded.codes))


@dataclass(frozen=True, eq=False)
class Run:
    """One pass over a sequence. Every array has one item per frame, and NaN for a missing box or value."""

    labels: Labels
    boxes: Floats
    codes: Integers
    stated_confidence: Floats | None = None
    seconds: Floats | None = None
    shapes: Shapes | None = None

    @cached_property
    def overlap(self) -> Floats:
        """0 wherever either region is missing, so that an empty box never matches an absent target."""
        return compute_overlaps(self, self.labels)

    @cached_property
    def confidence(self) -> Floats:
        """`stated_confidence`, or 1 for every box of a tracker that states none."""
        if self.stated_confidence is None:
            return np.where(np.isnan(self.boxes[:, 0]), np.nan, 1.0)
        return self.stated_confidence

    @cached_property
    def start_index(self) -> int:
        """The frame on which the tracker was initialized: 0, unless skipped frames lead up to a START."""
        index = int((self.codes != SKIPPED).argmax())
        return index if self.codes[index] == START else 0

    @cached_property
    def scored(self) -> Flags:
        """The labelled frames after `start_index`."""
        return self.labels.labelled & (np.arange(len(self.codes)) > self.start_index)


# One tracker's results: for each sequence, its repetitions.
Results = list[list[Run]]
