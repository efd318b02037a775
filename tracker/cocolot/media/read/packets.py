"""A video stream's packets, up to the first point where the container has lost data.

FFmpeg's demuxers skip corrupt bytes and report no error, which would renumber every later frame. A timestamp gap
alone proves nothing, since the frame rate may be variable, so each check here also needs evidence from the container.
"""

import re
import statistics
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, closing
from itertools import pairwise, takewhile
from typing import BinaryIO

import av

from cocolot.media.read.container import VideoContainer

# H.264 and HEVC reorder at most this many frames.
MAX_REORDER_DEPTH = 16
# An interval this much over the median is a gap. Telecined video alternates intervals of 2 and 3 fields.
GAP_FACTOR = 1.6
# The other formats' durations are estimates.
FORMATS_WITH_STATED_DURATION = ("mov", "matroska", "flv", "asf")
# Matroska and FLV store packets back to back, with at most this many bytes of headers between two.
MAX_HEADER_SIZE = 64
# (stride, offset) of the sync byte in MPEG-TS, M2TS and DVB files.
SYNC_BYTE_LAYOUTS = ((188, 0), (192, 4), (204, 0))
SYNC_BYTE = b"\x47"
PAYLOAD_START_FLAG = 0x4000
SEGMENT_ID, CLUSTER_ID = b"\x18\x53\x80\x67", b"\x1f\x43\xb6\x75"
MAX_START_TIME = 0.1
SECTOR_SIZE = 512
AVI_CHUNK_HEADER_SIZE = 8
MAX_READ_SIZE = 1 << 22


class DataLossError(Exception):
    """Frames are missing or corrupt from this point on."""


class PacketReader:
    """Iterates once over the packets of `video.stream`, from the container's current position."""

    def __init__(self, video: VideoContainer, *, is_after_seek: bool = False) -> None:
        self._video, self._is_after_seek = video, is_after_seek
        self._file: BinaryIO | None = None
        self._recent_timestamps: deque[int] = deque(maxlen=2 * MAX_REORDER_DEPTH)
        self._layouts = list(SYNC_BYTE_LAYOUTS)
        self._checked_position: int | None = None
        self._start_time = self._end_time = 0.0

    def __iter__(self) -> Iterator[av.Packet]:
        if self._video.is_real_time:
            yield from (packet for packet in self._video.container.demux(self._video.stream) if packet.size)
            return
        with ExitStack() as stack:
            self._file = stack.enter_context(self._video.path.open("rb")) if self._video.path else None
            yield from self._read_checked_packets()

    def _read_checked_packets(self) -> Iterator[av.Packet]:
        """Yield each packet once the next is found intact, because lost bytes may begin inside it."""
        packets = self._demux_packets()
        lookahead: deque[tuple[av.Packet, bool]] = deque()
        previous: av.Packet | None = None
        while item := lookahead.popleft() if lookahead else next(packets, None):
            packet, follows_skipped_bytes = item
            if self._video.format == "avi":
                self._check_avi_position(packet)
            elif self._video.format == "mpegts":
                follows_skipped_bytes = self._count_pes_headers(packet.pos) > 1
            if previous is not None:
                if follows_skipped_bytes or previous.is_corrupt:
                    while len(lookahead) < MAX_REORDER_DEPTH and (item := next(packets, None)):
                        lookahead.append(item)
                    self._check_discontinuity(previous, [packet, *(later for later, _ in lookahead)])
                if _restarts_timestamps(previous, packet):
                    self._recent_timestamps.clear()
                yield previous
            previous = packet
            if packet.pts is not None:
                self._recent_timestamps.append(packet.pts)
        if previous is not None:
            if previous.is_corrupt:
                raise DataLossError("it ends in the middle of a frame")
            self._check_end(previous)
            yield previous

    def _demux_packets(self) -> Iterator[tuple[av.Packet, bool]]:
        """Yield each video packet, and whether the demuxer skipped bytes since the last one."""
        is_contiguous_format = self._video.format in ("matroska", "flv")
        stream_index = self._video.stream.index
        last_position, end_position, has_skipped_bytes = 0, 0, False
        for packet in self._video.container.demux():
            if not packet.size:
                continue
            if (timestamp := packet.dts if packet.pts is None else packet.pts) is not None and packet.time_base:
                time_base = float(packet.time_base)
                self._start_time = min(self._start_time, timestamp * time_base)  # Audio often starts before 0.
                self._end_time = max(self._end_time, (timestamp + (packet.duration or 0)) * time_base)
            if self._video.format == "matroska" and not (end_position or self._is_after_seek):
                self._check_first_cluster(packet)
            if is_contiguous_format:
                position = packet.pos or last_position  # Laced packets share one position.
                has_skipped_bytes |= bool(end_position) and position > end_position + MAX_HEADER_SIZE
                side_data_size = sum(side_data.data_size for side_data in packet.iter_sidedata())
                is_laced = position == last_position
                end_position = (end_position if is_laced else position) + packet.size + side_data_size
                last_position = position
            if packet.stream_index == stream_index:
                yield packet, has_skipped_bytes
                has_skipped_bytes = False
        # No Matroska element begins with a zero. A block's position is that of its header, of 4 bytes.
        if self._video.format == "matroska" and end_position and self._read_bytes(end_position + 4, 16) == bytes(16):
            raise DataLossError("its end is overwritten with zeros")

    def _check_first_cluster(self, packet: av.Packet) -> None:
        """A Matroska file may start late, but not behind another cluster or a zeroed sector."""
        if (packet.pts or 0) * packet.time_base > MAX_START_TIME:
            skipped_bytes = self._read_bytes(0, min(packet.pos or 0, MAX_READ_SIZE))
            if skipped_bytes.count(CLUSTER_ID) > 1 or bytes(SECTOR_SIZE) in skipped_bytes:
                raise DataLossError("its first frames cannot be read")

    def _check_avi_position(self, packet: av.Packet) -> None:
        """The demuxer numbers chunks by counting them, while the file's index holds their true numbers."""
        entries = self._video.stream.index_entries
        entry_index = entries.search_timestamp(packet.dts or 0, backward=False, any_frame=True)
        if entry_index >= 0 and entries[entry_index].pos + AVI_CHUNK_HEADER_SIZE < (packet.pos or 0):
            raise DataLossError("frames that its index lists cannot be read")
        # If the first chunk is lost, FFmpeg shifts the index to match the next one.
        if entry_index == 0 and self._file:
            chunk_id = self._read_bytes(0, min(packet.pos or 0, MAX_READ_SIZE)).partition(b"movi")[2][:4]
            if not chunk_id.strip(b"\0"):
                raise DataLossError("its first frames cannot be read")

    def _count_pes_headers(self, end: int | None) -> int:
        """Return how often the stream's payload starts in an MPEG-TS file, from the last call's `end` to this one.

        Raises if a sync byte is missing: transport packets are counted modulo 16, so FFmpeg misses one loss in 16.
        """
        start = self._checked_position
        self._checked_position = start if end is None else end
        if not self._file or start is None or end is None or end <= start:
            return 0
        data = self._read_bytes(start, end - start)
        self._layouts = [
            (stride, offset) for stride, offset in self._layouts if not data[offset::stride].strip(SYNC_BYTE)
        ]
        if not self._layouts:
            raise DataLossError("transport packets are missing")
        stride, offset = self._layouts[0]
        header = divmod(PAYLOAD_START_FLAG | self._video.stream.id, 256)
        return list(zip(data[offset + 1 :: stride], data[offset + 2 :: stride], strict=False)).count(header)

    def _check_discontinuity(self, previous: av.Packet, following: list[av.Packet]) -> None:
        """Accept only a discontinuity that lost no frame: padding, or the join of two concatenated files."""
        if previous.is_corrupt and not any(packet.is_keyframe for packet in following[:2]):
            raise DataLossError("a packet is corrupt")
        # The next file's timestamps may fall on or between this one's, which would shorten the estimated interval.
        pairs = takewhile(lambda pair: not _restarts_timestamps(*pair), pairwise([previous, *following]))
        following = [packet for _, packet in pairs]
        earlier = sorted(self._recent_timestamps)[-MAX_REORDER_DEPTH:]
        later = [packet.pts for packet in following if packet.pts is not None]
        if not earlier or not later:
            return
        timestamps = sorted(earlier + later)
        max_interval = GAP_FACTOR * self._estimate_interval(timestamps)
        if self._video.format == "matroska":  # It stores no decoding timestamps.
            timestamps = timestamps[: timestamps.index(max(earlier[-1], later[0])) + 1]
        else:
            timestamps = [packet.dts for packet in (previous, *following[:2]) if packet.dts is not None]
        if any(second - first > max_interval for first, second in pairwise(timestamps)):
            raise DataLossError("frames are missing")

    def _check_end(self, last_packet: av.Packet) -> None:
        video = self._video
        stated_size, file_size = self._read_segment_end(), video.container.size or 0
        if stated_size and stated_size > file_size:
            raise DataLossError(f"its header states {stated_size} bytes, but it has {file_size}")
        entries = video.stream.index_entries
        if video.format in ("avi", "mov") and len(entries) and entries[-1].pos > (last_packet.pos or 0):
            raise DataLossError("frames that its index lists cannot be read")
        stated_duration = video.duration if video.format in FORMATS_WITH_STATED_DURATION else 0.0
        duration = self._end_time - self._start_time
        if video.format == "avi":
            chunk_count = (last_packet.dts or 0) + 1 + self._count_trailing_empty_chunks(last_packet)
            stated_duration, duration = (float(count * video.time_base) for count in (video.stream.frames, chunk_count))
        if duration < stated_duration - max(2.5 / (video.frame_rate or 25), 0.1):
            if not (self._is_after_seek and video.path):
                raise DataLossError(f"its header states {stated_duration:.1f} s, but it ends after {duration:.1f} s")
            # The seek may have skipped the end of a longer audio stream, so only a pass over the whole file can tell.
            with closing(VideoContainer(video.path, str(video.path))) as whole_video:
                deque(PacketReader(whole_video), maxlen=0)
        if video.format == "mpegts" and self._file and last_packet.pos is not None:
            self._count_pes_headers(file_size)
            if all((file_size - last_packet.pos) % stride for stride, _ in self._layouts):
                raise DataLossError("it ends in the middle of a transport packet")
        # A clip trimmed without re-encoding may lack its last B-frames too, so a complete file is accepted.
        if video.format != "mov" and not stated_size and self._lacks_last_b_frames():
            raise DataLossError("its last frames are missing")

    def _lacks_last_b_frames(self) -> bool:
        """Return whether a stream of constant rate has a timestamp gap among its last reordered frames."""
        timestamps = sorted(self._recent_timestamps)[-MAX_REORDER_DEPTH:]
        reorder_depth = self._video.stream.codec_context.reorder_depth
        if not reorder_depth or len(timestamps) < 3:
            return False
        max_interval = GAP_FACTOR * self._estimate_interval(timestamps)
        is_gap = [second - first > max_interval for first, second in pairwise(timestamps)]
        return any(is_gap[-reorder_depth:]) and not any(is_gap[:-reorder_depth])

    def _estimate_interval(self, timestamps: list[int]) -> float:
        return statistics.median_low(second - first for first, second in pairwise(timestamps))

    def _count_trailing_empty_chunks(self, last_packet: av.Packet) -> int:
        """Return how many frames an AVI recorder dropped after `last_packet`."""
        tail = self._read_bytes((last_packet.pos or 0) + last_packet.size, MAX_READ_SIZE)
        return len(re.findall(rb"d[bc]\0{4}", tail.partition(b"idx1")[0]))

    def _read_bytes(self, position: int, byte_count: int) -> bytes:
        """Return nothing for a pipe or a stream."""
        if not self._file:
            return b""
        self._file.seek(position)
        return self._file.read(byte_count)

    def _read_segment_end(self) -> int | None:
        """Return the file size in a Matroska header, which FFmpeg does not expose; None if it is left open."""
        if not self._file or self._video.format != "matroska":
            return None
        before, segment_id, after = self._read_bytes(0, 128).partition(SEGMENT_ID)
        # An EBML size begins with one zero bit for each byte after its first, and then a one. All ones is "unknown".
        length = 9 - int.from_bytes(after[:1]).bit_length()
        unknown_size = (1 << 7 * length) - 1
        size = int.from_bytes(after[:length]) & unknown_size
        return len(before) + len(segment_id) + length + size if 0 < size < unknown_size else None


def _restarts_timestamps(previous: av.Packet, packet: av.Packet) -> bool:
    """Return whether `packet` begins the next of several concatenated files."""
    return previous.dts is not None and packet.dts is not None and packet.dts <= previous.dts
