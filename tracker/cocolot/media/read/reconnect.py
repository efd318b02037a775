"""Decoding a camera or a live stream across the breaks in its connection."""

import threading
import time
import zlib
from collections.abc import Generator
from contextlib import closing, suppress

import av

from cocolot.errors import CocolotError
from cocolot.media.read.container import VideoContainer, describe_error
from cocolot.media.read.decoder import FrameDecoder
from cocolot.media.read.packets import DataLossError, PacketReader

RETRY_INTERVAL = 0.5


def decode_with_reconnection(
    video: VideoContainer, timeout: float, interrupted: threading.Event
) -> Generator[tuple[av.VideoFrame, float | None]]:
    """Yield each frame of `video`, and with the first after a break, the seconds since the frame before it.

    A closed connection is a break, as a live source has no end. Raises `DataLossError` once no frame has come for
    `timeout` seconds after a break. An HTTP server that at once sends its first frame again holds a recording of
    unstated size, which is read only once.
    """
    is_http = str(video.address).startswith("http")
    connection: VideoContainer | None = video
    first_checksum: int | None = None
    last_frame_time, deadline, attempt_count = 0.0, None, 0
    error: av.FFmpegError | None = None
    while True:
        try:
            with closing(_decode_container(connection)) as frames:
                for frame_index, frame in enumerate(frames):
                    outage_seconds = None
                    if frame_index == 0:
                        checksum = zlib.crc32(frame.to_ndarray(format="gray").tobytes())
                        if first_checksum is None:
                            first_checksum = checksum
                        elif is_http and attempt_count == 1 and checksum == first_checksum:
                            if error:
                                raise DataLossError(f"{describe_error(error)}, and it restarts from its first frame")
                            return
                        else:
                            outage_seconds = time.monotonic() - last_frame_time
                    last_frame_time, deadline, attempt_count, error = time.monotonic(), None, 0, None
                    yield frame, outage_seconds
        except av.FFmpegError as read_error:
            error = read_error
        deadline = deadline or time.monotonic() + timeout
        if time.monotonic() >= deadline:
            cause = describe_error(error) if error else "the connection was closed"
            raise DataLossError(f"{cause}, and it did not return within {timeout:g} s")
        if interrupted.wait(RETRY_INTERVAL):
            return
        connection, attempt_count = None, attempt_count + 1
        with suppress(CocolotError):
            connection = VideoContainer(video.address, "The source", is_camera=video.is_camera)


def _decode_container(video: VideoContainer | None) -> Generator[av.VideoFrame]:
    if video:
        with closing(video):
            yield from FrameDecoder(video).decode_frames(PacketReader(video))
