"""Frames in reverse order, in bounded memory."""

from bisect import bisect_right
from collections.abc import Generator
from contextlib import closing
from itertools import takewhile

from cocolot.geometry.frame import Pixels
from cocolot.media.frames import Source

MIN_CHUNK_FRAME_COUNT, MAX_CHUNK_FRAME_COUNT, MAX_CHUNK_BYTES = 64, 1024, 256 << 20


def read_frames_backward(
    source: Source, first_index: int, stop_index: int, frame_bytes: int
) -> Generator[tuple[int, Pixels]]:
    """Yield `(frame_index, image)` from frame `stop_index - 1` down to `first_index`. Frame `stop_index` must exist.

    Frames are decoded forward in chunks, each from a keyframe if that fits in MAX_CHUNK_BYTES at `frame_bytes` a frame.
    """
    max_frame_count = min(max(MAX_CHUNK_BYTES // frame_bytes, 1), MAX_CHUNK_FRAME_COUNT)
    while stop_index > first_index:
        start_index = stop_index - MIN_CHUNK_FRAME_COUNT
        if source.video and (keyframe_indices := source.video.index.keyframe_indices):
            start_index = min(start_index, keyframe_indices[max(bisect_right(keyframe_indices, start_index) - 1, 0)])
        start_index = max(start_index, stop_index - max_frame_count, first_index)
        chunk = _read_chunk(source, start_index, stop_index)
        while chunk:
            yield chunk.pop()
        stop_index = start_index


def _read_chunk(source: Source, start_index: int, stop_index: int) -> list[tuple[int, Pixels]]:
    """Unlike `read_frames` with an end, this accepts a range whose frames are all missing."""
    with closing(source.read_frames(start_index, repeat_dropped=False)) as frames:
        return list(takewhile(lambda item: item[0] < stop_index, frames))
