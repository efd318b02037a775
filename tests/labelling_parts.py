"""A member that makes masks and takes points without weights."""

from pathlib import Path

import cv2
import numpy as np

from cocolot.geometry.mask import Mask
from cocolot.members.thermal.hotspot import HotSpot
from media_clips import HEIGHT, WIDTH, wait_until


class MaskingHotSpot(HotSpot):
    """Its mask fills its box. Points select the bright connected components under them."""

    def init(self, frame, box, mask=None):
        super().init(frame, box, mask)
        self.mask_box = box

    def propose(self, frame, around=None):
        proposal = super().propose(frame, around)
        self.mask_box = proposal.box
        return proposal

    def mask(self):
        return Mask(np.ones((48, 48), np.float32), self.mask_box)

    def segment_points(self, frame, prompt):
        _, labels = cv2.connectedComponents((frame.rgb[..., 0] > 99).astype(np.uint8))
        columns, rows = prompt.points[prompt.is_positive].astype(int).T
        pixels = np.isin(labels, labels[rows, columns]) & (labels > 0)
        return Mask.of(pixels) if pixels.any() else None


class GatedHotSpot(MaskingHotSpot):
    """Waits before each update beyond the count in the file "frame-limit"."""

    def propose(self, frame, around=None):
        wait_until(lambda: frame.number <= int(Path("frame-limit").read_text()))
        return super().propose(frame, around)


def write_masking_preset(member="MaskingHotSpot"):
    """Write the preset in the working directory, and return the options that select it."""
    Path("masking.toml").write_text(f'extends = "HotSpot"\nmembers = ["labelling_parts.{member}"]')
    return "--tracker", "masking.toml"


def draw_box_mask(box):
    return cv2.rectangle(np.zeros((HEIGHT, WIDTH), np.uint8), box, 1, cv2.FILLED)
