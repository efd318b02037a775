"""A video file or a directory of frames whose size and frame times are known."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from fractions import Fraction
from functools import cached_property
from pathlib import Path

import numpy as np

from cocolot.errors import CocolotError
from cocolot.geometry.box import Box
from cocolot.geometry.frame import Pixels
from cocolot.measures.arrays import Floats
from cocolot.media.frames import Source
from cocolot.media.read.file_order import number_frame_files
from cocolot.media.read.index import NO_TIMESTAMP

DEFAULT_FRAME_RATE = 30
MIN_FRAME_RATE, MAX_FRAME_RATE = 0.01, 1000
MISMATCH_HINT = "Give the video that was tracked."


class IndexedVideo:
    """Raises unless the video has frame `last_index`. Its size is that of frame `first_index`.

    `fps` is the rate of a directory of frames. `times` holds each frame's time in seconds; for a truncated video, up to
    the damage, which `truncation_error` then describes.
    """

    def __init__(
        self, video_path: str | os.PathLike[str], fps: float | None = None, first_index: int = 0, last_index: int = 0
    ) -> None:
        self.path = Path(os.path.expanduser(video_path))  # noqa: PTH111
        if os.fspath(video_path) in ("", "-") or not (self.path.is_file() or self.path.is_dir()):
            raise CocolotError(f"The video {video_path} is not a file or a directory. Check the path.")
        self.source, self.fps, self.truncation_error = Source(video_path), fps, ""
        with closing(self.source):
            self.frame_rate = self._select_frame_rate()
            self.times = self._compute_times(last_index)
            with closing(self.source.read_frames(first_index)) as frames:
                self.height, self.width = next(frames)[1].shape[:2]
        self.input_paths = [*(self.source.files or [self.path])]

    @cached_property
    def name(self) -> str:
        """The video's name, in characters that any file name or file pattern can hold."""
        path = Path(os.path.abspath(self.path))  # noqa: PTH100
        return sanitize_file_name(path.name if path.is_dir() else path.stem) or "video"

    @cached_property
    def stored_frame_indices(self) -> Sequence[int]:
        """The frames that the source holds: all but missing image files and those that an AVI's recorder dropped."""
        if self.source.video is None:
            frame_indices, _ = number_frame_files(self.source.files)
            return frame_indices if frame_indices[-1] + 1 == len(self.times) else range(len(self.times))
        if NO_TIMESTAMP not in self.source.video.index.timestamps:
            return range(len(self.times))
        return [index for index, _ in self.source.read_frames(0, len(self.times) - 1, repeat_dropped=False)]

    def clip_box(self, box: Box) -> Box:
        return box.intersection(Box(0.0, 0.0, float(self.width), float(self.height)))

    def read_frames(
        self, start: int = 0, end: int | None = None, *, repeat_dropped: bool = True
    ) -> Iterator[tuple[int, Pixels]]:
        """Like `Source.read_frames`, and raises for a frame of another size."""
        with (
            closing(self.source),
            closing(self.source.read_frames(start, end, repeat_dropped=repeat_dropped)) as frames,
        ):
            for frame_index, image in frames:
                if image.shape[:2] != (self.height, self.width):
                    raise CocolotError(
                        f"{self.source.describe_frame(frame_index)} is {image.shape[1]}x{image.shape[0]}, but the "
                        f"tracked frames are {self.width}x{self.height}. Give frames of one size."
                    )
                yield frame_index, image

    def _select_frame_rate(self) -> Fraction:
        if self.fps is None:
            return self.source.frame_rate or Fraction(DEFAULT_FRAME_RATE)
        if self.source.video:
            raise CocolotError(f"--fps is for a directory of frames, and {self.path} has its own times. Remove --fps.")
        if not MIN_FRAME_RATE <= self.fps <= MAX_FRAME_RATE:
            raise CocolotError(f"--fps must be from {MIN_FRAME_RATE} to {MAX_FRAME_RATE}, got {self.fps:g}.")
        return Fraction(self.fps).limit_denominator(1001)

    def _compute_times(self, last_index: int) -> Floats:
        if video := self.source.video:
            try:
                video.complete_index()
            except CocolotError as error:
                if len(video.index) <= last_index:  # Damage after the last row does not affect labels.
                    raise
                self.truncation_error = str(error)
            times = np.array(video.index.times)
        else:
            times = np.arange(self.source.frame_count or 0) / float(self.frame_rate)
        if last_index >= len(times) > 0:
            raise CocolotError(
                f"The track reaches frame {last_index}, but {self.path} has frames 0 to {len(times) - 1}. "
                + MISMATCH_HINT
            )
        return times


def sanitize_file_name(name: str) -> str:
    return re.sub(r"[^\w-]+", "_", name).strip("_")
