"""Opening a video container and choosing its main stream."""

import re
import sys
from fractions import Fraction
from pathlib import Path

import av
from av.stream import Disposition

from cocolot.errors import CocolotError

TIMEOUT = 15.0
CAMERA_FORMAT = {"darwin": "avfoundation", "win32": "dshow"}.get(sys.platform, "v4l2")
# FFmpeg renders a text file as a video of a terminal.
TEXT_FORMATS = ("tty", "bin", "xbin", "adf", "idf")
THUMBNAIL = Disposition.attached_pic | Disposition.timed_thumbnails | Disposition.still_image
# RTSP over UDP loses packets, and firewalls block it. FFmpeg still uses UDP if the server has no TCP.
RTSP_OPTIONS = {"rtsp_flags": "prefer_tcp"}


class VideoContainer:
    """An open container and the video stream that a player would show.

    `address` is a regular file's `Path`, or a string: a URL, a pipe or a camera. `name` stands for it in messages.
    """

    def __init__(self, address: Path | str, name: str, *, is_camera: bool = False) -> None:
        self.address, self.is_camera = address, is_camera
        self.path = address if isinstance(address, Path) else None
        is_url = "://" in str(address)
        try:
            self.container = av.open(
                address,
                format=CAMERA_FORMAT if is_camera else None,
                container_options=RTSP_OPTIONS if str(address).startswith("rtsp") else {},
                timeout=TIMEOUT if is_url else None,
            )
        except (av.FFmpegError, ValueError) as error:
            hint = "it is whole and plays in a player" if self.path else "it is on and sends video"
            raise CocolotError(
                f"{name} cannot be opened as video: {describe_error(error)}. Check that {hint}."
            ) from None
        self.format = self.container.format.name.partition(",")[0]
        stream = _select_stream(self.container.streams.video)
        if stream is None or self.format in TEXT_FORMATS:
            self.close()
            raise CocolotError(f"{name} holds no video that can be decoded. Give a video or a directory of frames.")
        self.stream = stream
        # A real-time source loses data in normal use, and its frames have no numbers but those of this run.
        self.is_real_time = is_camera or (is_url and not self.container.duration)
        average_rate, guessed_rate = stream.average_rate, stream.guessed_rate
        # AVI's average rate counts the empty chunks that pad a frame to its duration.
        rate = (guessed_rate or average_rate) if self.format == "avi" else (average_rate or guessed_rate)
        self.frame_rate = convert_to_fraction(rate) if rate else None
        self.time_base = convert_to_fraction(stream.time_base)

    @property
    def duration(self) -> float:
        """In seconds, as the header states or FFmpeg estimates it; 0 if unknown."""
        return (self.container.duration or 0) / av.time_base

    def close(self) -> None:
        self.container.close()


def describe_error(error: Exception) -> str:
    """Return the cause without the address, which FFmpeg's message would quote."""
    if isinstance(error, av.ExitError):
        return f"nothing came for {TIMEOUT:g} s"
    return str(getattr(error, "strerror", None) or error)


def convert_to_fraction(value: av.rational.AVRational) -> Fraction:
    return Fraction(value.numerator, value.denominator or 1)


def _select_stream(streams: tuple[av.VideoStream, ...]) -> av.VideoStream | None:
    """Return the default stream among those that are no thumbnail or preview.

    Muxers flag the first stream as the default whatever it holds, so there the flag does not excuse a small size.
    """
    candidates = [stream for stream in streams if stream.codec_context and not stream.disposition & THUMBNAIL]
    if not candidates:
        return None
    max_duration = max(map(_get_stream_duration, candidates))
    candidates = [stream for stream in candidates if not 0 < _get_stream_duration(stream) < max_duration / 2]
    max_pixel_count = max(map(_count_pixels, candidates))

    def rank_stream(stream: av.VideoStream) -> tuple[bool, bool, int]:
        is_default = bool(stream.disposition & Disposition.default)
        is_large = 2 * _count_pixels(stream) > max_pixel_count
        return is_large or (is_default and stream is not streams[0]), is_default, -stream.index

    return max(candidates, key=rank_stream)


def _count_pixels(stream: av.VideoStream) -> int:
    return stream.codec_context.width * stream.codec_context.height


def _get_stream_duration(stream: av.VideoStream) -> float:
    """Return seconds, or 0 if unknown. Matroska states a stream's duration only in a tag."""
    if tag := re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", stream.metadata.get("DURATION", "")):
        return int(tag[1]) * 3600 + int(tag[2]) * 60 + float(tag[3])
    return float((stream.duration or 0) * stream.time_base)
