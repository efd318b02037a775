"""The redetection experiment of the VOT long-term challenges: its geometry, its labels and its measure."""

import math
from dataclasses import dataclass, replace

import numpy as np

from cocolot.geometry.box import Box
from cocolot.measures.arrays import Floats
from cocolot.measures.regions import Mask
from cocolot.measures.runs import Labels, Run

MIN_REDETECTION_OVERLAP = 0.5


@dataclass(frozen=True)
class Jump:
    """The toolkit's settings, with its stock stacks' values.

    The first frame is shown `initialization` times at the top left of a black canvas `scaling` times its size. Up to
    frame `length`, the canvas then holds only a square patch of `padding` times the target's longer side, bottom right.
    """

    length: int = 200
    initialization: int = 5
    padding: float = 2
    scaling: float = 3

    def compute_canvas_size(self, frame_size: tuple[int, int]) -> tuple[int, int]:
        width, height = frame_size
        return max(round(width * self.scaling), width), max(round(height * self.scaling), height)

    def compute_patch(self, labels: Labels, frame_size: tuple[int, int]) -> Box:
        """Return the patch in the first frame's pixels. It may extend past the frame, but fits the canvas."""
        # The toolkit's precision, so that its regions and the label file round to the same pixel.
        box = Box(*labels.boxes[0].astype(np.float32).tolist())
        side = max(math.floor(max(box.size) * max(self.padding, 1) + 0.5), 1)
        width, height = (min(side, extent) for extent in self.compute_canvas_size(frame_size))
        return Box(math.floor(box.centre[0]) - width // 2, math.floor(box.centre[1]) - height // 2, width, height)

    def compute_oblong_patch(self, labels: Labels, frame_size: tuple[int, int]) -> Box:
        """Return the patch that results stored by releases 0.1.0 to 0.2.1 were tracked on."""
        x, y, width, height = labels.boxes[0].tolist()
        inset = int(labels.shapes is not None and isinstance(labels.shapes[0], Mask))
        box = Box(round(x), round(y), round(x + width) - round(x) - inset, round(y + height) - round(y) - inset)
        padded = box.clipped(*frame_size).scaled(max(self.padding, 1)).clipped(*frame_size)
        return Box(*map(round, padded)).intersection(Box(0, 0, *frame_size))

    def compute_offset(self, patch: Box, frame_size: tuple[int, int]) -> tuple[int, int]:
        """Return the translation that moves `patch` into the canvas's bottom right corner."""
        width, height = self.compute_canvas_size(frame_size)
        return int(width - patch.x - patch.w), int(height - patch.y - patch.h)

    def build_labels(self, labels: Labels, patch: Box, frame_size: tuple[int, int]) -> Labels:
        """Return the experiment's labels, given the source sequence's."""
        dx, dy = self.compute_offset(patch, frame_size)
        has_moved = np.arange(self.length) >= self.initialization
        boxes = labels.boxes[0] + np.outer(has_moved, (dx, dy, 0, 0))
        if labels.shapes is None or (shape := labels.shapes[0]) is None:
            return Labels(labels.name, boxes)
        moved = replace(shape, x=shape.x + dx, y=shape.y + dy) if isinstance(shape, Mask) else np.add(shape, (dx, dy))
        return Labels(labels.name, boxes, shapes=np.fromiter((shape, moved), object)[has_moved.astype(int)])


def compute_redetection_delay(run: Run) -> float:
    """Return the toolkit's count of frames from the first without overlap to the first above 0.5, both included.

    It is 0 for a tracker that follows the jump without a loss, and NaN for one that never finds the target.
    """
    overlap: Floats = run.overlap[(run.labels.boxes != run.labels.boxes[0]).any(axis=1)]
    if overlap.all():
        return 0.0 if (overlap > MIN_REDETECTION_OVERLAP).any() else np.nan
    is_found = overlap[overlap.argmin() :] > MIN_REDETECTION_OVERLAP
    return float(is_found.argmax() + 1) if is_found.any() else np.nan
