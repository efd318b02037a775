"""Validation of a user's image, and conversion of any part of it to 8 bits."""

import math
import sys
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from cocolot.errors import CocolotError

Pixels = NDArray[Any]

MAX_SIDE = 16384
SAMPLES_PER_AXIS = 128
# Interpolation overshoots the range 0 to 1 by up to this much.
UNIT_RANGE_TOLERANCE = 0.15
INPAINT_KERNEL_SIZE = 5
# `np.asarray` gives grey, RGB or RGBA values in these modes, and palette indices, inks or chroma in the others.
DIRECT_PIL_MODES = ("L", "LA", "RGB", "RGBA", "I", "I;16", "I;16B", "I;16L", "I;16N", "F")


def convert_to_array(value: Any, argument_name: str) -> Pixels:
    """Return `np.asarray(value)`, or raise a `CocolotError` that names `argument_name`."""
    try:
        return np.asarray(value)
    except Exception as error:  # Each array library raises its own types.
        if isinstance(value, tuple) and len(value) == 2:
            hint = "For the (ok, frame) pair of OpenCV's read(), pass frame[..., ::-1]."
        else:
            hint = "Pass a NumPy array; for a tensor, tensor.detach().cpu().numpy()."
        raise CocolotError(
            f"{argument_name} is a {type(value).__name__} that cannot be converted to an array. {hint}"
        ) from error


def validate_image(image: Any) -> Pixels:
    """Return an array or a PIL image as HxW (grey), HxWx2 (grey, alpha), HxWx3 (RGB) or HxWx4 (RGBA).

    An array is returned as a view, and only a bounded sample of its values is read.
    """
    pixels = convert_to_array(_convert_pil_mode(image), "image")
    if pixels.ndim not in (2, 3) or pixels.size == 0 or (pixels.ndim == 3 and pixels.shape[2] > 4):
        raise CocolotError(
            f"An image of shape {pixels.shape} is not a frame. Give an HxW, HxWx1, HxWx3 (RGB) or HxWx4 (RGBA) array."
        )
    _validate_size(pixels.shape[1], pixels.shape[0])
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    is_unsigned = pixels.dtype.kind == "u" and pixels.itemsize <= 2
    is_sensor_integer = pixels.dtype.kind in "iu" and pixels.itemsize in (2, 4) and pixels.ndim == 2
    if not (is_unsigned or is_sensor_integer or pixels.dtype.kind == "f"):
        raise CocolotError(f"A frame cannot hold {pixels.dtype}. Give uint8, uint16, or floats from 0 to 1.")
    if pixels.dtype.kind == "f" and pixels.ndim == 3 and not is_in_unit_range(sample := subsample(pixels)):
        if pixels.shape[2] == 3 and np.array_equal(sample[..., :2], sample[..., 1:], equal_nan=True):
            return pixels[..., 0]
        raise CocolotError(
            f"The range of this {pixels.dtype} colour frame, {sample.min():g} to {sample.max():g}, is ambiguous. "
            "Give uint8, floats from 0 to 1, or one channel of thermal values."
        )
    return pixels


def copy_pixels(pixels: Pixels) -> Pixels:
    """Return a copy in whichever memory order is fastest. NumPy copies a BGR or BGRA view one pixel at a time."""
    if pixels.ndim == 3 and abs(pixels.strides[1]) > pixels.shape[2] * abs(pixels.strides[2]):
        return pixels.transpose(2, 0, 1).copy().transpose(1, 2, 0)
    flips = tuple(slice(None, None, -1 if stride < 0 else 1) for stride in pixels.strides)
    return pixels[flips].copy("K")[flips]


def subsample(pixels: Pixels) -> Pixels:
    """Return a strided view with at most `SAMPLES_PER_AXIS` rows and columns."""
    row_step, column_step = (math.ceil(extent / SAMPLES_PER_AXIS) for extent in pixels.shape[:2])
    return pixels[::row_step, ::column_step]


def is_in_unit_range(pixels: Pixels) -> bool:
    """Return whether every value is from 0 to 1, within `UNIT_RANGE_TOLERANCE`. NaN is not."""
    return bool(pixels.min() >= -UNIT_RANGE_TOLERANCE and pixels.max() <= 1 + UNIT_RANGE_TOLERANCE)


def split_alpha(pixels: Pixels) -> tuple[Pixels, Pixels | None]:
    """Return views of the grey or RGB channels, and of the alpha channel if there is one."""
    if pixels.ndim == 2 or pixels.shape[2] == 3:
        return pixels, None
    return pixels[..., :3] if pixels.shape[2] == 4 else pixels[..., 0], pixels[..., -1]


def convert_to_uint8(pixels: Pixels, intensity_range: tuple[float, float]) -> Pixels:
    """Return contiguous 8-bit grey or RGB, composited over black, with `intensity_range` mapped onto 0 to 255."""
    colour, alpha = split_alpha(pixels)
    if colour.dtype != np.uint8 or intensity_range != (0, 255):
        colour = _quantize(colour, *intensity_range)
    if colour.ndim == 3 and colour.strides[1:] != (3, 1):
        # NumPy copies three long planes several times faster than many short pixels.
        colour = cv2.merge([np.ascontiguousarray(colour[..., channel]) for channel in range(3)])
    colour = np.ascontiguousarray(colour)
    if alpha is None:
        return colour
    if alpha.dtype != np.uint8:
        alpha = _quantize(alpha, 0, 1 if alpha.dtype.kind == "f" else 65535)
    return multiply_by_alpha(colour, np.ascontiguousarray(alpha))


def multiply_by_alpha(colour: Pixels, alpha: Pixels) -> Pixels:
    """Composite grey or three-channel `colour` over black. `alpha` is straight alpha of the same type."""
    max_alpha = 1.0 if alpha.dtype.kind == "f" else np.iinfo(alpha.dtype).max
    if alpha.min() == max_alpha:
        return colour
    return cv2.multiply(colour, alpha if colour.ndim == 2 else cv2.merge([alpha] * 3), scale=1 / max_alpha)


def inpaint_non_finite(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """Replace NaN and infinity with the mean of the finite neighbours, or, without any, the median finite value."""
    is_finite = np.isfinite(values)
    if is_finite.all():
        return values
    finite_sample = subsample(values)[subsample(is_finite)]
    median = np.median(finite_sample) if finite_sample.size else np.float32(0)
    # A convolution, since the running sum of a box filter would carry an outlier's rounding error along the row.
    taps = np.ones(INPAINT_KERNEL_SIZE, np.float32)
    deviation_sum, neighbour_count = (
        cv2.sepFilter2D(np.ascontiguousarray(layer, np.float32), -1, taps, taps)
        for layer in (np.where(is_finite, values - median, 0), is_finite)
    )
    return np.where(is_finite, values, median + deviation_sum / np.maximum(neighbour_count, 1))


def _quantize(pixels: Pixels, low: float, high: float) -> Pixels:
    # Overflow gives infinity, which is inpainted or clipped.
    with np.errstate(over="ignore", invalid="ignore"):
        values = (pixels.astype(np.float32) - np.float32(low)) * np.float32(255 / (high - low))
        if pixels.dtype.kind == "f":
            values = inpaint_non_finite(values)
        return (values + 0.5).clip(0, 255).astype(np.uint8)


def _convert_pil_mode(image: Any) -> Any:
    pil = sys.modules.get("PIL.Image")  # Without the module there is no PIL image, and no need to import it.
    if pil is None or not isinstance(image, pil.Image):
        return image
    _validate_size(*image.size)
    try:
        image.load()
        has_colour_key = "transparency" in image.info and image.mode in ("L", "RGB")
        if image.mode in DIRECT_PIL_MODES and not has_colour_key:
            return image
        return image.convert("RGBA" if image.has_transparency_data else "RGB")
    except (OSError, ValueError) as error:
        raise CocolotError(f"The PIL image in mode {image.mode} cannot be read: {error}. Give an RGB array.") from error


def _validate_size(width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE:
        raise CocolotError(f"A {width}x{height} frame is past the limit of {MAX_SIDE} pixels a side. Scale it down.")
