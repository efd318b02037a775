"""Converting a decoded frame to the image that a player shows."""

import struct
from fractions import Fraction

import av
from av.video.reformatter import VideoReformatter

from cocolot.geometry.frame import Pixels
from cocolot.media.read.container import convert_to_fraction
from cocolot.media.read.display import DisplayTags, composite_on_black


class FrameConverter:
    """Applies the container's cropping, then the rotation and mirroring. `first_frame` supplies the stream's tags."""

    def __init__(self, stream: av.VideoStream, first_frame: av.VideoFrame) -> None:
        self._reformatter = VideoReformatter()
        self._uses_alpha = False
        self._crop_margins = struct.unpack("<4I", stream.cctx.coded_side_data.get("frame_cropping", bytes(16)))
        matrix = first_frame.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = struct.unpack_from("5i", bytes(matrix)) if matrix else (1, 0, 0, 0, 1)
        self._is_transposed = abs(b) > abs(a)
        self._step_x, self._step_y = (-1 if value < 0 else 1 for value in ((c, b) if self._is_transposed else (a, d)))
        ratio = convert_to_fraction(stream.sample_aspect_ratio) or Fraction(1)
        self.display_tags = DisplayTags(
            1 / ratio if self._is_transposed else ratio,
            first_frame.color_primaries,
            first_frame.color_trc,
            first_frame.colorspace,
        )

    def convert_frame(self, frame: av.VideoFrame) -> Pixels:
        pixel_format = _select_pixel_format(frame.format)
        pixels = self._reformatter.reformat(frame, format=pixel_format).to_ndarray()
        top, bottom, left, right = self._crop_margins
        if top + bottom < frame.height and left + right < frame.width:
            pixels = pixels[top : frame.height - bottom, left : frame.width - right]
        if pixel_format.startswith("rgba"):
            # Screen recorders store 32-bit pixels whose fourth byte is always 0, which is not transparency.
            self._uses_alpha = self._uses_alpha or bool(pixels[..., 3].any())
            pixels = composite_on_black(pixels) if self._uses_alpha else pixels[..., :3]
        if self._is_transposed:
            pixels = pixels.swapaxes(0, 1)
        return pixels[:: self._step_y, :: self._step_x]


def _select_pixel_format(stored_format: av.VideoFormat) -> str:
    """Grey keeps its depth, as does 16-bit colour. The 10 and 12 bits of consumer cameras are meant for a screen."""
    components = stored_format.components
    if stored_format.has_palette or len(components) in (2, 4):
        return "rgba64le" if components[0].bits >= 16 else "rgba"
    if len(components) == 1:
        return "gray16le" if components[0].bits > 8 else "gray"
    return "rgb48le" if components[0].bits >= 16 else "rgb24"
