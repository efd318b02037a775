"""Compares the average overlap (AO) after a start from one click with that after a start from the box.

Usage: python benchmarks/click_starts.py SEQUENCES MASKS [PRESET]

MASKS holds NAME/*.png for some of the sequences. The click is at the first mask's point farthest from its edge. AO is
the mean IoU on the frames after the first on which the target is present.
"""

import sys
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from tabulate import tabulate

from cocolot import Tracker
from cocolot.data.discovery import load_dataset
from cocolot.data.masks import read_object_ids
from cocolot.data.sequence import Sequence
from cocolot.geometry.box import iou


def find_innermost_point(mask_path: Path) -> tuple[float, float]:
    mask = np.pad(read_object_ids(mask_path) > 0, 1).astype(np.uint8)
    x, y = cv2.minMaxLoc(cv2.distanceTransform(mask, cv2.DIST_L2, cv2.DIST_MASK_PRECISE))[3]
    return x - 0.5, y - 0.5


def measure_overlaps(tracker: Tracker, sequence: Sequence, **prompt: Any) -> tuple[float, float]:
    """Return the first box's IoU, and the AO."""
    frames, truth = sequence.read_frames(), sequence.labels.boxes[1:]
    first_box = tracker.init(next(frames), **prompt).box
    overlaps = iou([tracker.update(image).box for image in frames], truth)
    return first_box.iou(sequence.start_box), float(overlaps[~np.isnan(truth[:, 0])].mean())


def main(sequence_directory: str, mask_directory: str, preset: str = "CoCoLoT") -> None:
    tracker, overlaps = Tracker(preset), {}
    for sequence in load_dataset(Path(sequence_directory)).sequences:
        if mask_paths := sorted(Path(mask_directory, sequence.name).glob("*.png")):
            _, box_ao = measure_overlaps(tracker, sequence, box=sequence.start_box)
            first_iou, click_ao = measure_overlaps(tracker, sequence, points=find_innermost_point(mask_paths[0]))
            overlaps[sequence.name] = [box_ao, click_ao, click_ao - box_ao, first_iou]
    if not overlaps:
        sys.exit(f"{mask_directory} has no masks for these sequences.")
    overlaps["Mean"] = np.mean(list(overlaps.values()), axis=0).tolist()
    rows = [(name, *values) for name, values in overlaps.items()]
    print(tabulate(rows, ["", "Box AO", "Click AO", "Difference", "Click's first IoU"], floatfmt=".3f"))


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) in (3, 4) else sys.exit(__doc__)
