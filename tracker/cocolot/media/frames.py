"""Frames from a video file, a directory of images, a camera or a stream."""

import os
import threading
import warnings
from collections.abc import Generator, Iterator
from contextlib import closing
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING

from cocolot.errors import CocolotError
from cocolot.geometry.frame import Pixels
from cocolot.media.read.address import describe_url, is_url_like, normalize_url
from cocolot.media.read.display import DisplayTags
from cocolot.media.read.file_order import list_image_files, sort_frame_files
from cocolot.media.read.images import IMAGE_SUFFIXES, list_pages, read_image
from cocolot.media.read.series import ImageSeries

if TYPE_CHECKING:
    from cocolot.media.read.video import Video

__all__ = ["Source", "list_frame_files", "read_frames", "read_image"]

DEFAULT_FRAME_RATE = 30
DEFAULT_RECONNECT_TIMEOUT = 30.0


def read_frames(
    source: str | os.PathLike[str], reconnect_timeout: float = DEFAULT_RECONNECT_TIMEOUT
) -> Iterator[Pixels]:
    """Return every frame of a `Source` as a player shows it: HxWx3 RGB or HxW grey, at the stored depth."""
    opened_source = Source(source, reconnect_timeout)
    if opened_source.notice:
        warnings.warn(opened_source.notice, stacklevel=2)
    return (image for _, image in opened_source.read_frames())


def list_frame_files(directory: str | os.PathLike[str]) -> list[Path]:
    """Return the frames in `directory` in natural order. Raises if they are not one series."""
    return sort_frame_files(list_image_files(directory))


def is_camera_name(source: str) -> bool:
    return source.startswith("/dev/video") or (source.startswith("camera:") and not os.path.exists(source))  # noqa: PTH110


def is_stream_name(source: str) -> bool:
    """Return whether `Source` would open a camera, a URL or a pipe, which may send frames from then on."""
    path = Path(os.path.expanduser(source))  # noqa: PTH111
    if source != "-" and os.path.exists(path):  # noqa: PTH110
        return not (path.is_file() or path.is_dir())
    return source == "-" or is_camera_name(source) or is_url_like(source)


class Source:
    """A video file, a directory of frames, a multi-page TIFF, a stream's URL, "-" for standard input, or "camera:N".

    `path` is the file or the directory of frames, if it is one; those can be read many times. `video` holds a video's
    index of times and keyframes. `frame_count`, which for a video is an estimate, and `frame_rate` may be None.
    `notice` is to be shown to the user, unless it is empty. A camera or a live stream that breaks is opened again for
    `reconnect_timeout` seconds. Setting `interrupted` ends that wait.
    """

    def __init__(self, source: str | os.PathLike[str], reconnect_timeout: float = DEFAULT_RECONNECT_TIMEOUT) -> None:
        if not reconnect_timeout >= 0:
            raise CocolotError(f"The reconnection timeout must be a number of seconds >= 0, got {reconnect_timeout}.")
        self.name = text = os.fspath(source)
        self._reconnect_timeout, self.interrupted = reconnect_timeout, threading.Event()
        self.path: Path | None = None
        self.frame_count: int | None = None
        self.frame_rate: Fraction | None = None
        self.is_camera = is_camera_name(text)
        self._is_url = False
        self.notice = ""
        self.files: list[Path] = []
        self.video: Video | None = None
        self.series: ImageSeries | None = None
        path = Path(os.path.expanduser(text))  # noqa: PTH111  # Path.expanduser raises for "~draft.mp4".
        exists = bool(text) and os.path.exists(path)  # noqa: PTH110
        if text == "-":
            self.name = "Standard input"
            self._open_video("pipe:0")
        elif text.startswith("camera:") and self.is_camera:
            self._open_video(_get_camera_address(text.removeprefix("camera:")))
        elif is_url_like(text) and not exists:
            self.name, self._is_url = describe_url(text), True
            self._open_video(normalize_url(text))
        elif not exists:
            hint = f"For a camera, write camera:{text}" if text.isdecimal() else "Check the path"
            raise CocolotError(f"There is no file or directory named {text!r}. {hint}.")
        elif path.is_dir():
            self.path = _find_frame_directory(path)
            self._open_images(list_frame_files(self.path))
        elif path.is_file() and path.stat().st_size == 0:
            raise CocolotError(f"{text} is empty. Copy or export it again.")
        elif path.suffix.lower() in IMAGE_SUFFIXES:
            if len(list_pages(path)) == 1:
                raise CocolotError(f"{text} is an image file. Give a video, or a directory with an image per frame.")
            self.path = path
            self._open_images([path])
        else:
            self.path = path
            # Made absolute, a name with a colon is not taken for a protocol.
            self._open_video(path.absolute() if path.is_file() else str(path.absolute()))

    @property
    def display_tags(self) -> DisplayTags:
        """Known once a frame has been read."""
        return self.video.display_tags if self.video else DisplayTags()

    @property
    def is_seekable(self) -> bool:
        return self.path is not None and (self.path.is_file() or self.path.is_dir())

    @property
    def is_live(self) -> bool:
        """Whether it is a camera or an endless stream."""
        return bool(self.video and self.video.is_live)

    @property
    def is_recording(self) -> bool:
        """Whether all its frames exist already. A pipe may be either this or live, and counts as neither."""
        return self.is_seekable or (self._is_url and not self.is_live)

    def get_time(self, frame_index: int) -> float | None:
        """Return the seconds from frame 0 to a frame that has been read. Images have a time if `frame_rate` is set."""
        if self.video:
            return self.video.index.times[frame_index]
        return float(frame_index / self.frame_rate) if self.frame_rate else None

    def find_frame(self, time: float) -> int:
        """Return the index of the frame that is displayed at `time`. A time past the end gives an index past it."""
        if not self.is_seekable:
            raise CocolotError(f"{self.name} cannot seek, so a time does not determine a frame. Give a frame number.")
        if self.video:
            return self.video.find_frame(time)
        if not self.frame_rate:
            raise CocolotError(f"The images in {self.name} have no times. Add --fps, or give a frame number.")
        return int((time + 1e-6) * self.frame_rate)

    def read_frames(
        self, start: int = 0, end: int | None = None, *, repeat_dropped: bool = True
    ) -> Generator[tuple[int, Pixels]]:
        """Yield `(frame_index, image)` for frames `start` to `end`, both included and counted from 0.

        A missing image file leaves a gap in the indices. So does a frame that a video's recorder dropped, unless
        `repeat_dropped` fills it with the frame before it, as a player does.
        """
        is_empty = True
        if self.video:
            frames = self.video.read_frames(start, repeat_dropped)
        else:
            assert self.series
            frames = self.series.read_frames(start)
        with closing(frames):
            for frame_index, image in frames:
                if end is not None and frame_index > end:
                    break
                is_empty = False
                yield frame_index, image
                if frame_index == end:
                    break
        if is_empty:
            frame_count = len(self.video.index) if self.video else self.frame_count or 0
            if frame_count == 0:
                raise CocolotError(f"{self.name} holds no frames. Check that it plays in a player.")
            if start < frame_count:
                raise CocolotError(f"Frames {start} to {end} are missing from {self.name}. Choose other frames.")
            raise CocolotError(
                f"Frame {start} is past the end of {self.name}, whose frames are 0 to {frame_count - 1}. Start earlier."
            )

    def describe_frame(self, frame_index: int) -> str:
        file_name = f" ({self.series.get_path(frame_index).name})" if self.series else ""
        return f"Frame {frame_index} of {self.name}{file_name}"

    def close(self) -> None:
        if self.video:
            self.video.close()

    def _open_video(self, address: Path | str) -> None:
        from cocolot.media.read.video import Video  # Programs that read only images need not load FFmpeg.

        self.video = Video(
            address,
            self.name,
            is_camera=self.is_camera,
            reconnect_timeout=self._reconnect_timeout,
            interrupted=self.interrupted,
        )
        self.frame_count, self.frame_rate = self.video.frame_count, self.video.frame_rate

    def _open_images(self, paths: list[Path]) -> None:
        self.series = series = ImageSeries(paths)
        self.files, self.frame_count, self.notice = paths, series.frame_count, series.notice


def _get_camera_address(device: str) -> str:
    from cocolot.media.read.container import CAMERA_FORMAT

    if CAMERA_FORMAT == "dshow":
        return f"video={device}"
    return f"/dev/video{device}" if CAMERA_FORMAT == "v4l2" and device.isdecimal() else device


def _find_frame_directory(directory: Path) -> Path:
    """Return `directory`, or its one subdirectory with frames, as data sets keep them in `color` or `img`."""
    if list_image_files(directory):
        return directory
    subdirectories = sorted(
        path
        for path in directory.iterdir()
        if path.is_dir() and not path.name.startswith(".") and list_image_files(path)
    )
    if len(subdirectories) == 1:
        return subdirectories[0]
    hint = f"Name one of its subdirectories, such as {subdirectories[0]}" if subdirectories else "Give a video instead"
    raise CocolotError(f"{directory} holds no frames (JPEG, PNG, TIFF or BMP files). {hint}.")
