"""Reading a source as it plays, dropping the frames that the consumer is too slow for."""

import os
import time
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from typing import NamedTuple

from cocolot.geometry.frame import Pixels
from cocolot.media.frames import DEFAULT_FRAME_RATE, DEFAULT_RECONNECT_TIMEOUT, Source
from cocolot.media.threads import ReadAhead

type NumberedImage = tuple[int, Pixels]


class LiveFrame(NamedTuple):
    """`frame_index` counts dropped frames too. `timestamp` is in seconds after frame 0."""

    frame_index: int
    timestamp: float
    image: Pixels


def read_live_frames(
    source: str | os.PathLike[str], reconnect_timeout: float = DEFAULT_RECONNECT_TIMEOUT
) -> Generator[LiveFrame]:
    """Yield the first frame of a `Source`, then always its newest. A recording plays at its own rate.

    The source is opened by the first `next`, and closed with the generator.
    """
    opened_source = Source(source, reconnect_timeout)
    if opened_source.notice:
        warnings.warn(opened_source.notice, stacklevel=2)
    frames = opened_source.read_frames(repeat_dropped=False)
    with closing(read_newest_frames(opened_source, frames, lambda frame_index: frame_index == 0)) as reader:
        for frame_index, image in reader:
            yield LiveFrame(frame_index, get_timestamp(opened_source, frame_index), image)


def read_newest_frames(
    source: Source, frames: Iterable[NumberedImage], is_required: Callable[[int], bool]
) -> ReadAhead[NumberedImage]:
    """Read `frames` of `source` on a thread. The next frame replaces an unread one, unless its index `is_required`."""
    paced_frames = _pace_frames(source, frames) if source.is_recording else frames
    return ReadAhead(paced_frames, lambda item: not is_required(item[0]), on_close=source.interrupted.set)


def get_timestamp(source: Source, frame_index: int) -> float:
    """Return `source.get_time`, or for images without a rate the time at DEFAULT_FRAME_RATE."""
    timestamp = source.get_time(frame_index)
    return frame_index / DEFAULT_FRAME_RATE if timestamp is None else timestamp


def _pace_frames(source: Source, frames: Iterable[NumberedImage]) -> Iterator[NumberedImage]:
    start_time = None
    for frame_index, image in frames:
        timestamp = get_timestamp(source, frame_index)
        start_time = time.monotonic() - timestamp if start_time is None else start_time
        if source.interrupted.wait(start_time + timestamp - time.monotonic()):
            return
        yield frame_index, image
