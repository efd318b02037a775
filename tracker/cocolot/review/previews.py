"""A reduced image of every frame, for videos in which a seek decodes too many pixels to feel immediate."""

import math
import shutil
import tempfile
import threading
from array import array
from contextlib import closing, suppress

import numpy as np

from cocolot.errors import CocolotError
from cocolot.exports.indexed_video import IndexedVideo
from cocolot.review.frames import FrameServer, decode_frames, encode_image
from cocolot.runtime.settings import cache_folder

# A seek that decodes fewer pixels, those of 15 frames of 1080p, needs no preview.
MAX_SEEK_PIXEL_COUNT = 15 * 1920 * 1080
MAX_PIXEL_COUNT, MAX_FILE_BYTES, EXPECTED_BYTES_PER_PIXEL = 960 * 540, 2 << 30, 0.2
JPEG_QUALITY = 75


class PreviewCache:
    """Is filled in frame order, on a thread that yields to `frames`. `size` is None if the video needs no previews.

    The images are in a file without a name, which the system removes even if the process is killed.
    """

    def __init__(self, video: IndexedVideo, frames: FrameServer) -> None:
        self._video, self._frames = video, frames
        self._offsets, self._lock, self._is_closed = array("q", [0]), threading.Lock(), False
        self.size: tuple[int, int] | None = None
        self._thread = threading.Thread(target=self._write_previews, daemon=True)
        if _count_seek_pixels(video) > MAX_SEEK_PIXEL_COUNT:
            # The temporary directory may be held in memory.
            (directory := cache_folder()).mkdir(parents=True, exist_ok=True)
            self._max_bytes = min(MAX_FILE_BYTES, shutil.disk_usage(directory).free // 4)
            pixel_count = min(MAX_PIXEL_COUNT, self._max_bytes / len(video.times) / EXPECTED_BYTES_PER_PIXEL)
            scale_factor = min(math.sqrt(pixel_count / (video.width * video.height)), 1)
            self.size = max(round(video.width * scale_factor), 1), max(round(video.height * scale_factor), 1)
            self._file = tempfile.TemporaryFile(dir=directory)  # noqa: SIM115
            self._thread.start()

    @property
    def frame_count(self) -> int:
        """Frames before this index have a preview."""
        return len(self._offsets) - 1

    @property
    def is_writing(self) -> bool:
        return self._thread.is_alive()

    def read_preview(self, frame_index: int) -> bytes:
        if not 0 <= frame_index < self.frame_count:
            raise CocolotError(f"Frame {frame_index} has no preview. Request the frame itself.")
        with self._lock:
            self._file.seek(self._offsets[frame_index])
            return self._file.read(self._offsets[frame_index + 1] - self._offsets[frame_index])

    def close(self) -> None:
        if self.size:
            self._is_closed = True
            self._thread.join()
            with suppress(OSError):
                self._file.close()

    def _write_previews(self) -> None:
        """After damage or a full disk, the remaining frames are only slower to reach."""
        data = b""
        with suppress(CocolotError, OSError), closing(decode_frames(self._video, 0)) as frames:
            for frame_index, convert_frame in frames:
                previous_data, data = data, encode_image(convert_frame(), JPEG_QUALITY, self.size)
                while self.frame_count <= frame_index:  # A dropped frame repeats the one before it.
                    self._append_preview(data if self.frame_count == frame_index else previous_data or data)
                self._frames.wait_until_idle(timeout=1.0)
                if self._is_closed or self._offsets[-1] > self._max_bytes:
                    return

    def _append_preview(self, data: bytes) -> None:
        with self._lock:
            self._file.seek(self._offsets[-1])
            self._file.write(data)
            self._file.flush()
            self._offsets.append(self._offsets[-1] + len(data))


def _count_seek_pixels(video: IndexedVideo) -> int:
    """Return the number of pixels that the slowest seek decodes."""
    if not (stream := video.source.video):
        return 0
    return int(np.diff([0, *stream.index.keyframe_indices, len(video.times)]).max()) * video.width * video.height
