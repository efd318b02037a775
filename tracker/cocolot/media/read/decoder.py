"""Decoding packets into frames, up to the first frame that is corrupt or missing."""

import heapq
from collections.abc import Iterable, Iterator

import av
from av.video.frame import PictureType

from cocolot.media.read.container import VideoContainer
from cocolot.media.read.index import has_one_frame_per_packet
from cocolot.media.read.packets import DataLossError
from cocolot.media.read.zero_runs import has_zeroed_data

# These decoders report errors only if asked. For H.264 and HEVC, "explode" would also reject faulty metadata.
ERROR_DETECTION = {"mjpeg": "explode", "png": "crccheck+explode", "ffv1": "crccheck+explode"}


class FrameDecoder:
    """Decodes one pass over `video.stream`. For a real-time source it skips errors, as a player does."""

    def __init__(self, video: VideoContainer) -> None:
        self._video, self._decoder = video, video.stream.codec_context
        codec_name = self._decoder.codec.canonical_name
        if video.path:  # Frame threads delay the output, which only a file can afford.
            self._decoder.thread_type = "AUTO"
        if not video.is_real_time and codec_name in ERROR_DETECTION:
            self._decoder.options["err_detect"] = ERROR_DETECTION[codec_name]
        self._is_lenient = video.is_real_time
        self._counts_packets = has_one_frame_per_packet(video) and not video.is_real_time
        self._pending_timestamps: list[int] = []
        self._has_output = self._has_reordered_packets = False
        self._unconfirmed_start: av.Packet | None = None

    def decode_frames(self, packets: Iterable[av.Packet]) -> Iterator[av.VideoFrame]:
        """Yield intact frames in display order. Raises `DataLossError` or `av.FFmpegError` after the last one."""
        # A B-frame is predicted from the next frame too, and is output before that one is found corrupt.
        withheld: list[av.VideoFrame] = []
        for frame in self._decode_packets(packets):
            self._check_frame(frame)
            withheld.append(frame)
            if frame.pict_type != PictureType.B or len(withheld) > 4 or self._video.is_real_time:
                yield from withheld
                withheld.clear()
        yield from withheld

    def _decode_packets(self, packets: Iterable[av.Packet]) -> Iterator[av.VideoFrame]:
        try:
            for packet_index, packet in enumerate(packets):
                if packet_index == 0 and not packet.is_keyframe:
                    self._handle_start_between_keyframes(packet)
                self._check_packet(packet)
                try:
                    yield from self._decoder.decode(packet)
                except av.InvalidDataError:
                    if not self._is_lenient:
                        raise
        except DataLossError:
            # Every packet so far is intact, but lost frames may belong before the last reordered ones.
            frames = self._decoder.decode(None)
            yield from frames[: max(len(frames) - self._decoder.reorder_depth, 0)]
            raise
        yield from self._decoder.decode(None)
        if self._counts_packets and self._has_output and self._pending_timestamps:
            raise DataLossError("a frame cannot be decoded")

    def _handle_start_between_keyframes(self, packet: av.Packet) -> None:
        """A recording may begin with frames that lack their references, unless its index lists a keyframe there."""
        entries = self._video.stream.index_entries
        is_indexed = self._video.format in ("mov", "matroska", "avi", "flv") and len(entries)
        if is_indexed and entries[0].is_keyframe and entries[0].pos <= (packet.pos or 0):
            self._unconfirmed_start = packet
        else:
            self._is_lenient = True

    def _check_packet(self, packet: av.Packet) -> None:
        if self._counts_packets and packet.pts is not None and not packet.is_discard:
            self._has_reordered_packets |= packet.pts < max(self._pending_timestamps, default=packet.pts)
            heapq.heappush(self._pending_timestamps, packet.pts)
        if not self._video.is_real_time and has_zeroed_data(packet, self._decoder):
            raise DataLossError("part of a frame is overwritten with zeros")

    def _check_frame(self, frame: av.VideoFrame) -> None:
        first_packet, self._unconfirmed_start = self._unconfirmed_start, None
        if first_packet and not first_packet.is_discard and (frame.pts is None or frame.pts != first_packet.pts):
            raise DataLossError("its first keyframe cannot be decoded")
        if frame.key_frame:
            self._is_lenient = self._video.is_real_time
        if not self._is_lenient and (frame.is_corrupt or frame.decode_error_flags):
            raise DataLossError("the decoder reports a corrupt frame")
        if self._counts_packets and frame.pts is not None:
            pending = self._pending_timestamps
            if pending and self._has_output and self._decoder.has_b_frames and not self._has_reordered_packets:
                frame.pts = pending[0]  # A raw stream that was copied into MP4 is timestamped in decoding order.
            while pending and pending[0] <= frame.pts:
                if heapq.heappop(pending) < frame.pts and self._has_output and not self._is_lenient:
                    raise DataLossError("a frame cannot be decoded")
        self._has_output = True
