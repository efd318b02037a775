"""Images and masks as a host program passes them to the API."""

import tracemalloc

import numpy as np
import pytest
import torch
from PIL import Image

from cocolot import Box, CocolotError, Tracker
from cocolot.geometry.frame import Frame
from cocolot.geometry.levels import Levels
from drawn import drifting

(IMAGE,), (BOX,) = drifting(1)
MASK = np.zeros(IMAGE.shape[:2], bool)
MASK[80:110, 100:140] = True


@pytest.mark.parametrize("mode", ["P", "PA", "CMYK", "YCbCr", "HSV", "LAB", "RGBA", "RGBX"])
def test_a_pil_image_in_any_mode_gives_its_colours(mode):
    image = Image.fromarray(IMAGE)
    converted = image.quantize().convert(mode) if mode in ("P", "PA") else image.convert(mode)
    assert np.abs(Frame(converted).rgb - IMAGE.astype(float)).mean() < 5  # A palette alone costs 3.5.


@pytest.mark.parametrize("mode", ["P", "L", "RGB"])
def test_a_transparent_colour_key_is_black(mode):
    image = Image.new("RGB", (8, 8), "white")
    image.putpixel((0, 0), (200, 200, 200))
    image = image.quantize() if mode == "P" else image.convert(mode)
    image.info["transparency"] = image.getpixel((0, 0))
    assert Frame(image).rgb[0, :2].tolist() == [[0] * 3, [255] * 3]


@pytest.mark.parametrize(("dtype", "maximum"), [(np.uint8, 255), (np.uint16, 65535), (np.float32, 1)])
@pytest.mark.parametrize("colour", [IMAGE, IMAGE[..., 0]], ids=["rgb", "grey"])
def test_alpha_is_composited_over_black(colour, dtype, maximum):
    alpha = np.random.default_rng(0).choice([0, 100, 255], IMAGE.shape[:2])
    frame = Frame((np.dstack([colour, alpha]) * (maximum / 255)).astype(dtype))
    expected = np.atleast_3d(colour) * (alpha[..., None] / 255)
    assert np.abs(frame.rgb - expected).max() <= 1
    assert np.array_equal(frame.crop(BOX, (40, 30)), frame.rgb[80:110, 100:140])


def test_a_box_on_transparent_pixels_is_rejected():
    with pytest.raises(CocolotError, match=r"alpha 0.*image\[..., :3\]"):
        Tracker("HotSpot").init(np.dstack([IMAGE, np.zeros_like(IMAGE[..., 0])]), BOX)


@pytest.mark.parametrize("pixel", [np.uint8([9, 9, 9, 100]), np.float32([0.1, 0.2, 0.3]), np.float32([21.5])])
def test_a_crop_allocates_no_whole_frame(pixel):
    image = np.broadcast_to(pixel, (8000, 8000, len(pixel)))
    tracemalloc.start()
    Levels().apply(frame := Frame(image), BOX)
    frame.crop(frame.box, (64, 64))
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 8_000_000


def test_a_tensor_that_requires_gradients_is_rejected_with_a_hint():
    tensor = torch.zeros(IMAGE.shape, requires_grad=True)
    for image, mask in [(tensor, None), (IMAGE, tensor[..., 0])]:
        with pytest.raises(CocolotError, match=r"tensor\.detach\(\)"):
            Tracker("HotSpot").init(image, BOX, mask)


@pytest.mark.parametrize("label", [True, np.uint8(255), 3, 1.0])
def test_a_binary_mask_of_any_type_is_accepted(label):
    assert np.array_equal(Tracker("HotSpot").init(IMAGE, BOX, MASK * label).mask, MASK)


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        (np.where(MASK, 0.9, 0.01), "from 0.01 to 0.9"),
        (np.where(MASK, 0.3, 0), "from 0 to 0.3"),
        (np.where(MASK, 8, -6.5), "from -6.5 to 8"),
        (np.where(MASK, 0, -100), "from -100 to 0"),
        (np.where(MASK, 1, np.nan), "nan"),
        (MASK + 2 * np.roll(MASK, 50, 0), "3 distinct values from 0 to 2"),
        (np.roll(MASK, 50, 0), "Only 0 of the mask's 1200 pixels are inside the box 100,80,40,30.*100,130,40,30"),
        (~MASK, "spans 0,0,320,240"),
        (np.ones_like(MASK), "Only 1200 of the mask's 76800"),
    ],
)
def test_a_mask_that_is_not_binary_or_not_in_the_box_is_rejected(mask, message):
    with pytest.raises(CocolotError, match=message):
        Tracker("HotSpot").init(IMAGE, Box(*BOX), mask)
