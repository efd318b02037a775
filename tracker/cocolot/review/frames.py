"""Any frame of a video as a JPEG image, from one decoder that caches the frames around the latest request."""

import threading
from bisect import bisect_right
from collections.abc import Callable, Generator
from concurrent.futures import Future
from contextlib import closing
from functools import partial

import numpy as np
import simplejpeg

from cocolot.errors import CocolotError
from cocolot.exports.indexed_video import IndexedVideo
from cocolot.geometry.frame import Pixels
from cocolot.media.frame_result import FrameResult
from cocolot.media.view.painter import Painter

JPEG_QUALITY = 92
MAX_CACHE_BYTES, MIN_CACHE_LENGTH, MAX_CACHE_LENGTH = 384 << 20, 8, 256
type LazyFrames = Generator[tuple[int, Callable[[], Pixels]]]


def encode_image(image: Pixels, quality: int, size: tuple[int, int] | None = None) -> bytes:
    """Return `image` as the overlay shows it, in 8 bits, resized to `size`."""
    pixels = Painter([], size).paint_frame(FrameResult(0, image, {}))
    return bytes(simplejpeg.encode_jpeg(np.ascontiguousarray(pixels, np.uint8), quality, colorsubsampling="420"))


def decode_frames(video: IndexedVideo, start: int) -> LazyFrames:
    """Like `Video.decode_frames`, for image files too."""
    if video.source.video:
        yield from video.source.video.decode_frames(start)
    else:
        with closing(video.source.read_frames(start)) as frames:
            yield from ((frame_index, partial(np.asarray, image)) for frame_index, image in frames)


def find_stored_frame(video: IndexedVideo, frame_index: int) -> int:
    """Return the frame that a player shows in place of a missing one, or else `frame_index`."""
    indices = video.stored_frame_indices
    return indices[max(bisect_right(indices, frame_index) - 1, 0)]


class FrameServer:
    """Decodes on a thread. It checks for cancelled requests after each frame, so a long seek can be abandoned."""

    def __init__(self, video: IndexedVideo) -> None:
        self._video = video
        frame_bytes = video.width * video.height * 3
        self._cache_length = min(max(MAX_CACHE_BYTES // frame_bytes, MIN_CACHE_LENGTH), MAX_CACHE_LENGTH)
        self._cache: dict[int, Callable[[], Pixels]] = {}
        self._requests: list[tuple[int, Future[bytes]]] = []
        self._prefetch_indices: list[int] = []
        self._condition, self._is_closed = threading.Condition(), False
        self._frames: LazyFrames | None = None
        self._next_index = self._current_index = 0
        self._thread = threading.Thread(target=self._serve_requests, daemon=True)
        self._thread.start()

    def request_frame(self, frame_index: int) -> Future[bytes]:
        future: Future[bytes] = Future()
        with self._condition:
            self._requests.append((find_stored_frame(self._video, frame_index), future))
            self._condition.notify_all()
        return future

    def wait_until_idle(self, timeout: float) -> None:
        """Background work calls this, to leave the processor to a frame that the user is waiting for."""
        with self._condition:
            self._condition.wait_for(lambda: not self._requests or self._is_closed, timeout)

    def close(self) -> None:
        with self._condition:
            self._is_closed = True
            self._condition.notify_all()
        self._thread.join()
        self._close_frames()

    def _serve_requests(self) -> None:
        while True:
            with self._condition:
                self._requests = [request for request in self._requests if not request[1].done()]
                if not self._requests:
                    self._condition.notify_all()
                self._condition.wait_for(lambda: self._requests or self._prefetch_indices or self._is_closed)
                if self._is_closed:
                    return
                request = min(self._requests, key=lambda item: item[0] not in self._cache, default=None)
            if request:
                self._advance_request(*request)
            else:
                self._advance_prefetch()

    def _advance_request(self, frame_index: int, future: Future[bytes]) -> None:
        self._current_index = frame_index
        try:
            if frame_index not in self._cache:
                self._decode_towards(frame_index)
                return
            data = encode_image(self._cache[frame_index](), JPEG_QUALITY)
        except Exception as error:
            self._close_frames()
            if future.set_running_or_notify_cancel():
                future.set_exception(error)
            return
        # Decoding up to a frame just behind this one also caches those before it, for steps backward.
        offsets = (self._cache_length // 8, 1, -1, -self._cache_length // 8)
        indices = (min(frame_index + offset, len(self._video.times) - 1) for offset in offsets)
        self._prefetch_indices = [find_stored_frame(self._video, index) for index in indices]
        if future.set_running_or_notify_cancel():
            future.set_result(data)

    def _advance_prefetch(self) -> None:
        if self._prefetch_indices[0] in self._cache:
            del self._prefetch_indices[0]
            return
        try:
            self._decode_towards(self._prefetch_indices[0])
        except Exception:  # It is reported if that frame is requested.
            self._close_frames()
            self._prefetch_indices.clear()

    def _decode_towards(self, frame_index: int) -> None:
        """Decode one more frame, after a seek if `frame_index` is behind the decoder or far past another keyframe."""
        stream, seek_index = self._video.source.video, frame_index
        if stream:
            seek_index, _ = next(stream.index.list_seek_points(frame_index), (0, 0))
        # Seeking over a few frames would leave a gap in the cache, which only another seek could fill.
        min_next_index = min(seek_index, frame_index - self._cache_length // 4) if stream else frame_index
        if self._frames is None or not min_next_index <= self._next_index <= frame_index:
            self._close_frames()
            self._frames = decode_frames(self._video, frame_index)
            self._next_index = seek_index
        decoded_index, convert_frame = next(self._frames, (len(self._video.times), None))
        if convert_frame is None or decoded_index > frame_index:
            raise CocolotError(f"Frame {frame_index} cannot be decoded. Check that the video has not been changed.")
        # A seek may land before `seek_index`, and must not be repeated for that.
        self._next_index = max(decoded_index + 1, self._next_index)
        if len(self._cache) >= self._cache_length:
            del self._cache[max(self._cache, key=lambda index: abs(index - self._current_index))]
        self._cache[decoded_index] = convert_frame

    def _close_frames(self) -> None:
        if self._frames:
            self._frames.close()
        self._frames = None
