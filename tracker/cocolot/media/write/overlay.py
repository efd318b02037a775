"""The overlay video."""

import io
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import av

from cocolot.media.frame_result import FrameResult
from cocolot.media.view.painter import Painter
from cocolot.media.write.encoder import VIDEO_FORMATS, VideoEncoder, VideoSettings
from cocolot.media.write.guard import is_regular_file
from cocolot.media.write.writer import Writer


class OverlayWriter(Writer):
    """Encodes painted frames at a constant rate, repeating the last one for each frame that has no result."""

    def __init__(self, file: BinaryIO, suffix: str, names: Sequence[str], settings: VideoSettings) -> None:
        container_format, container_options, _ = VIDEO_FORMATS[suffix.lower()]
        self._file = file
        # FFmpeg ignores a short write, which a buffered writer completes or raises.
        self._buffer = io.BufferedWriter(io.FileIO(file.fileno(), "w", closefd=False), buffer_size=1)
        self._container = av.open(self._buffer, "w", container_format, container_options=container_options)
        self._encoder = VideoEncoder(self._container, suffix, settings)
        self._stream, self._painter = self._encoder.stream, Painter(names, self._encoder.size)
        self._first_index, self._encoded_count, self._has_failed = 0, 0, False
        self._last_frame: av.VideoFrame | None = None

    def write_frame(self, frame_result: FrameResult) -> None:
        if self._last_frame is None:
            self._first_index = frame_result.frame_index
        frame = self._encoder.convert_image(self._painter.paint_frame(frame_result))
        while self._last_frame and self._first_index + self._encoded_count < frame_result.frame_index:
            self._encode_frame(self._last_frame)
        self._encode_frame(frame)
        self._last_frame = frame

    def close(self) -> None:
        try:
            with self._buffer, self._container:
                if not self._has_failed:
                    self._container.mux(self._stream.encode(None))
        except OSError, av.FFmpegError:
            if not self._has_failed:
                self._has_failed = True
                raise
        finally:
            saved_count = self._count_saved_frames() if self._has_failed else self._encoded_count
            self.last_saved_index = self._first_index + saved_count - 1 if saved_count else None

    def _encode_frame(self, frame: av.VideoFrame) -> None:
        frame.pts = self._encoded_count
        try:
            self._container.mux(self._stream.encode(frame))
        except OSError, av.FFmpegError:
            self._has_failed = True
            raise
        self._encoded_count += 1

    def _count_saved_frames(self) -> int:
        """Return how many frames can be read back: the muxer buffers up to a keyframe interval, and has lost that."""
        saved_count = 0
        if is_regular_file(self._file):
            with suppress(av.FFmpegError), av.open(Path(self._file.name).absolute()) as container:
                for packet in container.demux():
                    saved_count += bool(packet.size) and not packet.is_corrupt
        return saved_count
