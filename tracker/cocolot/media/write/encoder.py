"""Encoding RGB images as a video stream that players accept."""

import math
from dataclasses import dataclass
from fractions import Fraction

import av
import cv2
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from cocolot.geometry.frame import Pixels
from cocolot.media.read.display import DisplayTags

H264 = "libx264", {"preset": "veryfast", "crf": "20", "tune": "zerolatency"}
VP9 = "libvpx-vp9", {"deadline": "realtime", "cpu-used": "8", "crf": "28", "b": "0", "lag-in-frames": "0"}
# Written in fragments and made an ordinary file on closing, an MP4 plays even if it is never closed.
FRAGMENTED = {"movflags": "hybrid_fragmented+frag_keyframe", "flush_packets": "1"}
VIDEO_FORMATS = {
    ".mp4": ("mp4", FRAGMENTED, H264),
    ".mov": ("mov", FRAGMENTED, H264),
    ".mkv": ("matroska", {}, H264),
    ".avi": ("avi", {}, H264),
    ".webm": ("webm", {}, VP9),
}
KEYFRAME_INTERVAL = 60
# The largest frame of H.264's highest level is 8192x4352.
MAX_PIXEL_COUNT = 8192 * 4320
BT601_MATRIX = 6
# H.273 matrix code points, and the converter's name for each.
COLOR_MATRICES = {1: Colorspace.ITU709, 5: Colorspace.ITU601, 6: Colorspace.ITU601, 9: Colorspace.BT2020}


@dataclass(frozen=True)
class VideoSettings:
    """`size` is the source's (width, height)."""

    size: tuple[int, int]
    frame_rate: Fraction
    tags: DisplayTags


class VideoEncoder:
    """Adds `stream` to `container`, with the codec for `suffix` and the source's display tags.

    `size` is the (width, height) of the images to convert: the source's, scaled down if over `MAX_PIXEL_COUNT`. An odd
    width or height then gains one repeated line, as players need.
    """

    def __init__(self, container: OutputContainer, suffix: str, settings: VideoSettings) -> None:
        _, _, (codec, codec_options) = VIDEO_FORMATS[suffix.lower()]
        scale_factor = min(math.sqrt(MAX_PIXEL_COUNT / math.prod(settings.size)), 1.0)
        width, height = (int(side * scale_factor) for side in settings.size)
        stream = container.add_stream(codec, settings.frame_rate.limit_denominator(1001), options=codec_options)
        assert isinstance(stream, av.VideoStream)
        encoder, tags = stream.codec_context, settings.tags
        encoder.width, encoder.height, encoder.pix_fmt = width + width % 2, height + height % 2, "yuv420p"
        encoder.gop_size, encoder.color_range = KEYFRAME_INTERVAL, ColorRange.MPEG
        encoder.colorspace = tags.color_matrix if tags.color_matrix in COLOR_MATRICES else BT601_MATRIX
        encoder.color_primaries, encoder.color_trc = tags.color_primaries, tags.color_transfer
        encoder.sample_aspect_ratio = tags.sample_aspect_ratio
        self.size, self.stream, self._reformatter = (width, height), stream, VideoReformatter()

    def convert_image(self, image: Pixels) -> av.VideoFrame:
        """Return the frame to encode for an 8-bit RGB `image` of `size`."""
        width, height = self.size
        image = cv2.copyMakeBorder(image, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        return self._reformatter.reformat(
            av.VideoFrame.from_numpy_buffer(image.astype(np.uint8, copy=False), "rgb24"),
            format="yuv420p",
            dst_colorspace=COLOR_MATRICES[self.stream.codec_context.colorspace],
            dst_color_range=ColorRange.MPEG,
        )
