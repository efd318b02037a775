"""Masks as PNG files, with a directory for each target."""

import re
from pathlib import Path

import cv2
import numpy as np

from cocolot.media.frame_result import FrameResult
from cocolot.media.write.atomic import write_atomically
from cocolot.media.write.writer import Writer


def get_mask_directory(parent_directory: Path, name: str) -> Path:
    """Characters that are special in a path are percent-encoded."""
    return parent_directory / re.sub(r'[/\\:*?"<>|%]|^\.|\.$', lambda match: f"%{ord(match[0]):02X}", name)


class MaskWriter(Writer):
    """255 on the target and 0 elsewhere. It first removes an earlier run's masks, so that two runs never mix."""

    def __init__(self, directories: dict[str, Path]) -> None:
        self._directories = directories
        for directory in directories.values():
            for stale_path in directory.glob("[0-9]" * 8 + ".png"):
                stale_path.unlink()

    def write_frame(self, frame_result: FrameResult) -> None:
        for name in frame_result.results:
            mask = frame_result.render_mask(name)
            pixels = np.zeros(frame_result.image.shape[:2], np.uint8) if mask is None else mask * np.uint8(255)
            with write_atomically(self._directories[name] / f"{frame_result.frame_index:08d}.png") as path:
                path.write_bytes(cv2.imencode(".png", pixels)[1].tobytes())
        self.last_saved_index = frame_result.frame_index
