"""The whole video again, with saved tracks drawn or blurred, and with its audio and frame times."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from cocolot.errors import CocolotError
from cocolot.exports.audio import AUDIO_CODECS, AudioCopier
from cocolot.exports.blur import Blur
from cocolot.exports.destination import stage_file
from cocolot.exports.tracked_video import Row, TrackedVideo
from cocolot.geometry.frame import Pixels
from cocolot.geometry.mask import Mask
from cocolot.media.frame_result import FrameResult
from cocolot.media.read.container import VideoContainer, describe_error
from cocolot.media.read.index import NO_TIMESTAMP, VideoIndex
from cocolot.media.threads import ReadAhead
from cocolot.media.view.painter import Painter
from cocolot.media.write.encoder import VIDEO_FORMATS, VideoEncoder, VideoSettings
from cocolot.tracker import Result

# AVI is left out, because it has no timestamps.
CONTAINER_FORMATS = {suffix: name for suffix, (name, *_) in VIDEO_FORMATS.items() if name in AUDIO_CODECS}
# With its index first, a file plays while it downloads.
CONTAINER_OPTIONS = {"mp4": {"movflags": "faststart"}, "mov": {"movflags": "faststart"}}
# Finer time bases overflow the 32-bit durations of MP4.
MIN_TIME_BASE = Fraction(1, 120000)


def render_video(
    video: TrackedVideo,
    output_path: str | os.PathLike[str],
    *,
    blur: Blur | None = None,
    include_audio: bool = True,
    overwrite: bool = False,
    report_progress: Callable[[int], None] = lambda _: None,
) -> None:
    """Write the overlay or, if it is given, the `blur`. A failure changes nothing.

    The source's metadata, thumbnails and other streams are not copied: they could show what the blur hides.
    `report_progress` gets the number of frames passed.
    """
    output_path = Path(output_path).expanduser()
    with stage_file(output_path, [*CONTAINER_FORMATS], video.input_paths, overwrite=overwrite) as temporary_path:
        try:
            with ExitStack() as stack:
                _encode_video(stack, video, temporary_path, output_path.suffix, blur, include_audio, report_progress)
        except av.FFmpegError as error:
            if isinstance(error, OSError):
                raise
            raise CocolotError(
                f"{output_path} cannot be encoded: {describe_error(error)}. Check the free space; or try the suffix "
                ".mkv, or --no-audio."
            ) from None


def _encode_video(
    stack: ExitStack,
    video: TrackedVideo,
    path: Path,
    suffix: str,
    blur: Blur | None,
    include_audio: bool,
    report_progress: Callable[[int], None],
) -> None:
    container_format = CONTAINER_FORMATS[suffix.lower()]
    options = CONTAINER_OPTIONS.get(container_format, {})
    output = stack.enter_context(av.open(path, "w", container_format, container_options=options))
    settings = VideoSettings((video.width, video.height), video.frame_rate, video.source.display_tags)
    encoder = VideoEncoder(output, suffix, settings)
    audio, time_base, delay = None, 1 / video.frame_rate, 0.0
    if video.source.video:
        source = stack.enter_context(closing(VideoContainer(video.path.absolute(), str(video.path))))
        time_base = max(source.time_base, MIN_TIME_BASE)
        if include_audio and source.container.streams.audio:
            delay, origins = _align_streams(source, video.source.video.index)
            audio = AudioCopier(source.container, output, origins)
    encoder.stream.codec_context.time_base = encoder.stream.time_base = time_base
    # The last frame lasts one nominal interval.
    times = np.append(video.times, video.times[-1] + float(1 / video.frame_rate)) + delay
    timestamps = np.rint(times / float(time_base)).astype(np.int64) - np.arange(len(times))
    timestamps = np.maximum.accumulate(timestamps) + np.arange(len(times))  # Strictly increasing.
    for frame_index, image in stack.enter_context(closing(ReadAhead(_paint_frames(video, encoder.size, blur)))):
        frame = encoder.convert_image(image)
        frame.time_base, frame.pts = time_base, int(timestamps[frame_index])
        frame.duration = int(timestamps[frame_index + 1]) - frame.pts
        output.mux(encoder.stream.encode(frame))
        if audio:
            audio.copy_until(times[frame_index])
        report_progress(frame_index + 1)
    output.mux(encoder.stream.encode(None))
    if audio:
        audio.finish()


def _align_streams(source: VideoContainer, index: VideoIndex) -> tuple[float, list[Fraction]]:
    """Return the first frame's delay after the source's earliest stream starts, and `AudioCopier`'s `origins`."""
    start_time = Fraction(source.container.start_time or 0, av.time_base)
    timestamps = np.array(index.timestamps)
    if timestamps[0] == NO_TIMESTAMP or source.format == "avi":
        return 0.0, [start_time]
    delay = max(index.timestamps[0] * source.time_base - start_time, Fraction(0))
    frame_indices = np.flatnonzero(timestamps != NO_TIMESTAMP)
    part_starts = [0, *frame_indices[1:][np.diff(timestamps[frame_indices]) < 0].tolist()]
    return float(delay), [
        index.timestamps[i] * source.time_base - Fraction(index.times[i]) - delay for i in part_starts
    ]


def _paint_frames(video: TrackedVideo, size: tuple[int, int], blur: Blur | None) -> Iterator[tuple[int, Pixels]]:
    painter = Painter([track.name for track in video.tracks], size)
    for frame_index, image in video.read_frames():
        rows = [] if blur else video.rows_by_frame.get(frame_index, [])
        results = {row.track.name: _create_result(video, row) for row in rows}
        canvas = painter.paint_frame(FrameResult(frame_index, image, results))
        if blur:
            blur.apply(canvas, frame_index)
        yield frame_index, canvas


def _create_result(video: TrackedVideo, row: Row) -> Result:
    pixels = video.read_mask(row)
    mask = None if pixels is None else Mask.of(pixels)
    return Result(row.box, row.confidence, row.visible, mask, (video.width, video.height))
