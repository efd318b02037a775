"""The benchmark's input: short sequences of JPEG frames, which every interface can read."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from cocolot.data.labels import read_boxes
from cocolot.data.sequence import Sequence
from cocolot.data.writer import write_jpeg_sequence
from cocolot.geometry.box import Box
from cocolot.geometry.frame import Frame, Pixels
from cocolot.geometry.levels import Levels
from cocolot.measures.arrays import Floats


def write_scaled_sequence(
    sequence: Sequence, directory: Path, frame_count: int, size: tuple[int, int] | None = None
) -> Path:
    """Write the first `frame_count` frames, scaled to fit `size`, and return `directory`.

    They keep their aspect ratio, with grey padding, so that a tracker sees the same image at every size.
    """

    def scale_frames() -> Iterator[tuple[Pixels, Floats]]:
        levels = Levels()
        for box, image in zip(sequence.labels.boxes[:frame_count], sequence.read_frames(), strict=False):
            frame = Frame(image)
            levels.apply(frame, sequence.start_box)
            width, height = size or (frame.width, frame.height)
            factor = min(width / frame.width, height / frame.height)
            interpolation = cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
            scaled = cv2.resize(frame.rgb, None, fx=factor, fy=factor, interpolation=interpolation)
            padded = np.full((height, width, 3), 128, np.uint8)
            padded[: scaled.shape[0], : scaled.shape[1]] = scaled[:height, :width]
            yield padded, box * factor

    return write_jpeg_sequence(directory, scale_frames())


def read_first_box(directory: Path) -> Box:
    return Box(*read_boxes(directory / "groundtruth.txt")[0].tolist())


def erase_target(image: Pixels, box: Box) -> Pixels:
    """Return `image` with the target erased, which makes a long-term tracker search."""
    x, y, w, h = map(round, box.scaled(1.5).clipped(image.shape[1], image.shape[0]))
    empty = image.copy()
    empty[y : y + h, x : x + w] = image.mean((0, 1))
    return empty
