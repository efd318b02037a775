"""The index of a video's frames: their timestamps, times and keyframes."""

import heapq
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from fractions import Fraction

import av

from cocolot.media.read.container import VideoContainer
from cocolot.media.read.packets import MAX_REORDER_DEPTH

DEFAULT_FRAME_RATE = 25
NO_TIMESTAMP = -(2**63)
# In MP4 and Matroska, each packet of these codecs is one frame. VP8 and MPEG-4 have packets that are not shown.
ONE_FRAME_PER_PACKET_CODECS = ("h264", "hevc", "vp9", "av1", "mjpeg", "png", "prores", "dnxhd", "ffv1", "rawvideo")
MAX_PROGRESSIVE_FIELD_ORDER = 1


class VideoIndex:
    """The frames found so far, in display order; `is_complete` once the last is among them.

    `times[i]` is the time of frame `i` in seconds after frame 0, and `timestamps[i]` its timestamp in the stream.
    `keyframe_indices` are the frames from which decoding can start, and `keyframe_positions` maps their timestamps
    to byte positions, since concatenated files repeat timestamps.
    """

    def __init__(self, time_base: Fraction, frame_rate: Fraction | None) -> None:
        self.times = array("d")
        self.timestamps = array("q")
        self.keyframe_indices = array("q")
        self.keyframe_positions: dict[int, int | None] = {}
        self.is_complete = False
        self._time_base = float(time_base)
        self._nominal_interval = float(1 / (frame_rate or DEFAULT_FRAME_RATE))
        self._origin: tuple[int, float] | None = None
        self._max_timestamp = NO_TIMESTAMP

    def __len__(self) -> int:
        return len(self.times)

    def append_frame(self, timestamp: int | None, is_keyframe: bool, time: float | None = None) -> None:
        """Add the next frame. Without a `time` or an increasing `timestamp`, it follows at the nominal rate."""
        if time is None:
            time = self.times[-1] + self._nominal_interval if self.times else 0.0
            if timestamp is not None:
                if self._origin is None or timestamp <= self.timestamps[-1]:
                    self._origin = timestamp, time  # Concatenated files restart their timestamps.
                time = self._origin[1] + (timestamp - self._origin[0]) * self._time_base
            else:
                self._origin = None
        else:
            self._origin = None if timestamp is None else (timestamp, time)
        if timestamp is not None and timestamp > self._max_timestamp:
            self._max_timestamp = timestamp
            if is_keyframe:
                self.keyframe_indices.append(len(self))
        self.times.append(time)
        self.timestamps.append(NO_TIMESTAMP if timestamp is None else timestamp)

    def record_keyframe_positions(self, packets: Iterable[av.Packet]) -> Iterator[av.Packet]:
        for packet in packets:
            if packet.is_keyframe and packet.pts is not None:
                self.keyframe_positions.setdefault(packet.pts, packet.pos)
            yield packet

    def find_frame(self, time: float) -> int:
        """Return the index of the frame that is displayed at `time`, to within a microsecond."""
        return max(bisect_right(self.times, time + 1e-6) - 1, 0)

    def list_seek_points(self, frame_index: int) -> Iterator[tuple[int, int]]:
        """Yield `(keyframe_index, seek_timestamp)` for the last keyframe up to `frame_index`, but not for frame 0.

        A demuxer may land after the timestamp that it is given, so each further item seeks twice as far back.
        """
        position = bisect_left(self.keyframe_indices, frame_index + 1) - 1
        distance = 0
        while position >= distance and self.keyframe_indices[position]:
            yield self.keyframe_indices[position], self.timestamps[self.keyframe_indices[position - distance]]
            distance = 2 * distance or 1


def has_one_frame_per_packet(video: VideoContainer) -> bool:
    decoder = video.stream.codec_context
    return (
        video.format in ("mov", "matroska")
        and decoder.codec.canonical_name in ONE_FRAME_PER_PACKET_CODECS
        and decoder.field_order <= MAX_PROGRESSIVE_FIELD_ORDER
    )


def scan_packets(packets: Iterable[av.Packet], has_b_frames: bool) -> Iterator[tuple[int, bool] | None]:
    """Yield `(timestamp, is_keyframe)` for each frame in display order, without decoding, and None after the last.

    Stops early, leaving the rest to the decoder, where the timestamps do not determine the frames: at a start
    between keyframes, at missing or repeated timestamps, and where B-frames are timestamped in decoding order.
    """
    heap: list[tuple[int, bool]] = []
    first_timestamp = last_timestamp = max_timestamp = NO_TIMESTAMP
    is_ordered = not has_b_frames
    for packet in packets:
        if packet.pts is None or (first_timestamp == NO_TIMESTAMP and not packet.is_keyframe):
            return
        if first_timestamp == NO_TIMESTAMP:
            first_timestamp = packet.pts
        if packet.pts < first_timestamp or packet.pts <= last_timestamp or packet.pts in (item[0] for item in heap):
            return
        is_ordered |= packet.pts < max_timestamp
        max_timestamp = max(max_timestamp, packet.pts)
        if not packet.is_discard:
            heapq.heappush(heap, (packet.pts, packet.is_keyframe))
        if len(heap) > 2 * MAX_REORDER_DEPTH:
            if not is_ordered:
                return
            last_timestamp, is_keyframe = heapq.heappop(heap)
            yield last_timestamp, is_keyframe
    if is_ordered:
        yield from sorted(heap)
        yield None
