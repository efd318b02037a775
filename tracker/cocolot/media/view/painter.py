"""Drawing boxes, masks and confidences on frames."""

import colorsys
from collections.abc import Sequence

import cv2
import numpy as np

from cocolot.geometry.frame import Frame, Pixels
from cocolot.geometry.levels import Levels
from cocolot.media.frame_result import FrameResult

MASK_OPACITY = 0.45
FONT = cv2.FONT_HERSHEY_SIMPLEX
type Color = tuple[int, ...]


def get_target_color(index: int) -> Color:
    """Hues a golden ratio apart keep any number of consecutive targets distinct."""
    return tuple(round(255 * value) for value in colorsys.hsv_to_rgb((1 / 3 + index * 0.618034) % 1, 0.85, 1.0))


class Painter:
    """Paints one source's frames in order, since the intensity range of thermal frames is smoothed over time.

    `size` is the (width, height) of the painted images, by default the frame's.
    """

    def __init__(self, names: Sequence[str], size: tuple[int, int] | None = None) -> None:
        self._colors = {name: get_target_color(index) for index, name in enumerate(names)}
        self._size = size
        self._normalizer = Levels()

    def paint_frame(self, frame_result: FrameResult) -> Pixels:
        """Return a new 8-bit RGB image. A target that is absent has no box, and is listed in the top left corner."""
        frame = Frame(self._resize_image(frame_result.image, cv2.INTER_LINEAR))
        self._normalizer.apply(frame, frame.box)
        canvas = np.array(frame.rgb)
        scale_factor = frame.width / frame_result.image.shape[1]
        line_scale = max(max(canvas.shape[:2]) / 960, 0.75)
        for name in frame_result.results:
            if (mask := frame_result.render_mask(name)) is not None:
                _blend_mask(canvas, self._resize_image(mask.view(np.uint8), cv2.INTER_NEAREST), self._colors[name])
        list_bottom = 0
        for name, result in frame_result.results.items():
            color = self._colors[name]
            if result.visible:
                x, y, w, h = (value * scale_factor for value in result.box)
                corner = round(x), round(y)
                cv2.rectangle(canvas, corner, (round(x + w) - 1, round(y + h) - 1), color, round(2 * line_scale))
                _draw_label(canvas, f"{name} {result.confidence:.2f}", corner, color, line_scale, is_above=True)
            else:
                text = f"{name} absent {result.confidence:.2f}"
                list_bottom = _draw_label(canvas, text, (0, list_bottom), color, line_scale, is_above=False)
        return canvas

    def _resize_image(self, image: Pixels, interpolation: int) -> Pixels:
        if self._size is None or self._size == image.shape[1::-1]:
            return image
        return cv2.resize(image, self._size, interpolation=interpolation)


def _blend_mask(canvas: Pixels, mask: Pixels, color: Color) -> None:
    x, y, w, h = cv2.boundingRect(mask)
    if w:
        region = canvas[y : y + h, x : x + w]
        blend = np.column_stack([np.eye(3) * (1 - MASK_OPACITY), np.multiply(color, MASK_OPACITY)])
        cv2.copyTo(cv2.transform(region, blend), mask[y : y + h, x : x + w], region)


def _draw_label(canvas: Pixels, text: str, anchor: tuple[int, int], color: Color, scale: float, is_above: bool) -> int:
    """Draw black `text` on a rectangle of `color`, inside the frame. Return the y coordinate below the rectangle."""
    thickness, margin = max(round(scale), 1), round(3 * scale)
    (width, height), _ = cv2.getTextSize(text, FONT, scale / 2, thickness)
    width, height = width + 2 * margin, height + 2 * margin
    x, y = max(min(anchor[0], canvas.shape[1] - width), 0), max(anchor[1] - height * is_above, 0)
    cv2.rectangle(canvas, (x, y), (x + width, y + height), color, cv2.FILLED)
    cv2.putText(canvas, text, (x + margin, y + height - margin), FONT, scale / 2, (0, 0, 0), thickness, cv2.LINE_AA)
    return y + height + 1
