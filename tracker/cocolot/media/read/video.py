"""Video files, cameras and streams as numbered frames."""

import math
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, suppress
from functools import partial
from itertools import chain, pairwise, repeat
from pathlib import Path

import av

from cocolot.errors import CocolotError
from cocolot.geometry.frame import Pixels
from cocolot.media.read.container import VideoContainer, describe_error
from cocolot.media.read.convert import FrameConverter
from cocolot.media.read.decoder import FrameDecoder
from cocolot.media.read.display import DisplayTags
from cocolot.media.read.index import NO_TIMESTAMP, VideoIndex, has_one_frame_per_packet, scan_packets
from cocolot.media.read.packets import DataLossError, PacketReader
from cocolot.media.read.reconnect import decode_with_reconnection

type NumberedFrames = Generator[tuple[int, av.VideoFrame]]


class Video:
    """The main stream of a `VideoContainer`. A file can be read many times, from any frame; anything else, once.

    `index` grows as frames are read or skipped. `frame_count` is only the header's estimate, and `display_tags` are
    known once a frame has been read. A live source that breaks is opened again for `reconnect_timeout` seconds, or
    until `interrupted` is set.
    """

    def __init__(
        self,
        address: Path | str,
        name: str,
        *,
        is_camera: bool = False,
        reconnect_timeout: float = 0,
        interrupted: threading.Event | None = None,
    ) -> None:
        video = VideoContainer(address, name, is_camera=is_camera)
        self._unread_container: VideoContainer | None = video
        self._path, self._name = video.path, name
        self._reconnect_timeout, self._interrupted = reconnect_timeout, interrupted or threading.Event()
        # A server states the size of a recording, even of one whose duration is unknown. A playlist's size is its own.
        has_size = (video.container.size or 0) > 0 and video.format not in ("hls", "dash", "sdp")
        self.is_live = is_camera or (video.is_real_time and not has_size)
        self.frame_rate = video.frame_rate
        estimated_count = round(video.duration * (video.frame_rate or 0))
        self.frame_count = (video.stream.frames or estimated_count or None) if video.path else None
        self.display_tags = DisplayTags()
        self.index = VideoIndex(video.time_base, video.frame_rate)
        self._chunks_per_frame = _count_chunks_per_frame(video) if video.format == "avi" and not self.is_live else None
        self._scanner: Generator[int] | None = None
        if video.path and has_one_frame_per_packet(video):
            self._scanner = _scan_file(video.path, name, self.index)

    def read_frames(self, start: int = 0, repeat_dropped: bool = False) -> Generator[tuple[int, Pixels]]:
        """Yield `(frame_index, image)` from frame `start` on. Raises after the last intact one if data is lost.

        A frame that the recorder dropped is skipped, unless `repeat_dropped` fills it with the one before it.
        """
        convert_previous, next_index = None, start
        with closing(self.decode_frames(start)) as frames:
            for frame_index, convert_frame in frames:
                if repeat_dropped or convert_previous is None:  # A player shows the first frame from time 0.
                    for dropped_index in range(next_index, frame_index):
                        yield dropped_index, (convert_previous or convert_frame)()
                if frame_index >= start:
                    yield frame_index, convert_frame()
                convert_previous, next_index = convert_frame, max(frame_index + 1, start)

    def decode_frames(self, start: int) -> Generator[tuple[int, Callable[[], Pixels]]]:
        """Yield each frame from a keyframe up to `start` on, with a function that converts it to an image."""
        converter = None
        video, frames = self._open_at_frame(start)
        with closing(video), closing(frames):
            for frame_index, frame in frames:
                if converter is None:
                    converter = FrameConverter(video.stream, frame)
                    self.display_tags = converter.display_tags
                yield frame_index, partial(converter.convert_frame, frame)

    def complete_index(self) -> VideoIndex:
        """Return the index of all frames. That takes decoding them, unless the packets alone determine it."""
        self._extend_index_to_time(math.inf)
        return self.index

    def find_frame(self, time: float) -> int:
        """Return the index of the frame that is displayed at `time`, or the frame count if the video ends earlier."""
        self._extend_index_to_time(time)
        times = self.index.times
        last_interval = times[-1] - times[-2] if len(times) > 1 else float(1 / (self.frame_rate or 1))
        return self.index.find_frame(time) if times and time + 1e-6 < times[-1] + last_interval else len(times)

    def close(self) -> None:
        """Release what no iterator of `read_frames` holds."""
        if self._unread_container:
            self._unread_container.close()
            self._unread_container = None
        if self._scanner:
            self._scanner.close()

    def _open_container(self) -> VideoContainer:
        video, self._unread_container = self._unread_container, None
        if video:
            return video
        if self._path is None:
            raise CocolotError(f"{self._name} cannot be read twice or out of order. Save it to a file first.")
        return VideoContainer(self._path, self._name)

    def _extend_index(self, frame_index: float) -> None:
        while self._scanner and len(self.index) <= frame_index and next(self._scanner, None):
            pass

    def _extend_index_to_time(self, time: float) -> None:
        def is_covered() -> bool:
            return self.index.is_complete or bool(self.index.times and self.index.times[-1] > time + 1e-6)

        while not is_covered() and self._scanner and next(self._scanner, None):
            pass
        if not is_covered():
            video, frames = self._open_at_frame(len(self.index))
            with closing(video), closing(frames):
                while not is_covered() and next(frames, None):
                    pass

    def _open_at_frame(self, frame_index: int) -> tuple[VideoContainer, NumberedFrames]:
        """Return an open container and its frames, from the last keyframe up to `frame_index` that can be sought."""
        if frame_index and self._path:
            self._extend_index(frame_index)
            for keyframe_index, seek_timestamp in self.index.list_seek_points(frame_index):
                video = self._open_container()
                with suppress(av.FFmpegError, DataLossError):
                    if frames := _seek_keyframe(video, self.index, keyframe_index, seek_timestamp):
                        return video, self._number_frames(video, zip(frames, repeat(None)), keyframe_index)
                video.close()
        video = self._open_container()
        if self.is_live and self._reconnect_timeout:
            live_frames = decode_with_reconnection(video, self._reconnect_timeout, self._interrupted)
            return video, self._number_frames(video, live_frames, 0)
        packets = self.index.record_keyframe_positions(PacketReader(video)) if self._path else PacketReader(video)
        return video, self._number_frames(video, zip(FrameDecoder(video).decode_frames(packets), repeat(None)), 0)

    def _number_frames(
        self, video: VideoContainer, frames: Iterable[tuple[av.VideoFrame, float | None]], start: int
    ) -> NumberedFrames:
        """Number `frames` from `start`, and add them to the index or verify them against it.

        Each frame comes with the seconds of the outage before it, if there was one.
        """
        index, frame_index = self.index, start
        chunk_origin = None
        try:
            for frame, outage_seconds in frames:
                time = None if outage_seconds is None else index.times[-1] + outage_seconds
                if self._chunks_per_frame:
                    # AVI has a chunk for every frame interval. An empty one marks a frame that was dropped.
                    frame_duration = float(self._chunks_per_frame * video.time_base)
                    if frame.dts is not None:
                        chunk_index = frame.dts // self._chunks_per_frame
                        if chunk_origin is None:
                            # A reordered frame has the `dts` of the later packet that made the decoder output it.
                            is_relative = start or video.stream.codec_context.reorder_depth
                            chunk_origin = chunk_index - start if is_relative else 0
                        frame_index = max(frame_index, chunk_index - chunk_origin)
                    while len(index) < frame_index:
                        index.append_frame(None, False, len(index) * frame_duration)
                    time = frame_index * frame_duration
                if frame_index == len(index):
                    index.append_frame(frame.pts, frame.key_frame, time)
                elif time is None and index.timestamps[frame_index] not in (frame.pts, NO_TIMESTAMP):
                    raise DataLossError("a frame cannot be decoded")
                yield frame_index, frame
                frame_index += 1
        except (av.FFmpegError, DataLossError) as error:
            if video.is_real_time:
                problem, hint = "broke off", "Check the connection"
            else:
                problem, hint = "is truncated or corrupt", "Copy or export it again to get the rest"
            raise CocolotError(
                f"{self._name} {problem} at frame {frame_index}: {describe_error(error)}. {hint}."
            ) from None
        index.is_complete = True


def _scan_file(path: Path, name: str, index: VideoIndex) -> Generator[int]:
    """Add one more frame to `index` for each item, without decoding, and yield the number of frames scanned."""
    # The decoder reports lost data when it gets there.
    with closing(VideoContainer(path, name)) as video, suppress(DataLossError, av.FFmpegError):
        for frame_index, entry in enumerate(scan_packets(PacketReader(video), video.stream.codec_context.has_b_frames)):
            if entry is None:
                index.is_complete = True
            elif frame_index == len(index):
                index.append_frame(*entry)
            yield frame_index + 1


def _seek_keyframe(
    video: VideoContainer, index: VideoIndex, keyframe_index: int, seek_timestamp: int
) -> Iterator[av.VideoFrame] | None:
    """Return the frames from `keyframe_index` on, or None if seeking to `seek_timestamp` misses that keyframe."""
    timestamp = index.timestamps[keyframe_index]
    video.container.seek(seek_timestamp, stream=video.stream)
    packets = iter(PacketReader(video, is_after_seek=True))
    keyframe = next((packet for packet in packets if packet.is_keyframe and (packet.pts or 0) >= timestamp), None)
    if (
        keyframe is None
        or keyframe.pts != timestamp
        or index.keyframe_positions.get(timestamp, keyframe.pos) != keyframe.pos
    ):
        return None
    frames = FrameDecoder(video).decode_frames(index.record_keyframe_positions(chain([keyframe], packets)))
    # An open group of pictures begins with B-frames that are displayed before its keyframe.
    first_frame = next((frame for frame in frames if frame.pts is None or frame.pts >= timestamp), None)
    return chain([first_frame], frames) if first_frame and first_frame.pts == timestamp else None


def _count_chunks_per_frame(video: VideoContainer) -> int | None:
    """Return how many AVI chunks make one frame interval, or None if the frame rate is variable.

    A muxer that copies a stream pads every frame with empty chunks, which are not dropped frames.
    """
    timestamps = [entry.timestamp for entry in video.stream.index_entries]
    intervals = {second - first for first, second in pairwise(timestamps)} or {1}
    return min(intervals) if math.gcd(*intervals) == min(intervals) else None
