import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cocolot import Box, CocolotError
from cocolot.geometry.box import checked_box, iou
from cocolot.geometry.frame import MAX_SIDE, Frame
from cocolot.geometry.mask import Mask
from cocolot.geometry.windows import from_crop, search_tiles, search_window, to_crop

boxes = st.builds(Box, st.floats(-500, 900), st.floats(-500, 900), st.floats(0.5, 800), st.floats(0.5, 800))
PICTURE = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)


def test_overlap_of_known_boxes():
    assert Box(0, 0, 2, 2).iou(Box(1, 1, 2, 2)) == pytest.approx(1 / 7)
    assert iou([[0, 0, 0, 0], [np.nan] * 4], [0, 0, 0, 0]).tolist() == [0, 0]


@given(boxes)
def test_a_clipped_box_is_real_and_inside(box):
    x, y, w, h = box.clipped(320, 240)
    assert min(x, y) >= 0 and min(w, h) >= 1 and x + w <= 320 + 1e-9 and y + h <= 240 + 1e-9


@given(boxes)
def test_a_window_holds_its_box_and_maps_it_there_and_back(box):
    window = search_window(box, 4)
    assert window.intersection(box).area == pytest.approx(box.area)
    assert from_crop(to_crop(box, window, 224), window, 224) == pytest.approx(box, abs=1e-6)


@pytest.mark.parametrize("tile", [100, 300, 2000])
def test_search_tiles_hold_every_place_whole(tile):
    frame, target = Box(0, 0, 640, 480), Box(600, 20, 20, 30)
    tiles = [Box(*row) for row in search_tiles(frame, (tile, tile), target)]
    assert tiles[0].intersection(target).area > 599
    for x in range(0, 621, 20):
        for y in range(0, 451, 15):
            assert any(seen.intersection(Box(x, y, 20, 30)).area > 599 for seen in tiles)


@pytest.mark.parametrize(
    ("box", "cause"),
    [
        ((math.nan, 0, 5, 5), "not finite"),
        ((1, 1, 0, 5), "empty"),
        ((1, 1, 5, -5), "empty"),
        ((64, 0, 5, 5), "outside the 64x48 frame"),
        ((1, 2, 3), "four numbers"),
        ("1234", "four numbers"),
        (None, "four numbers"),
    ],
)
def test_a_bad_box_is_refused(box, cause):
    with pytest.raises(CocolotError, match=cause):
        checked_box(box, 64, 48)


def test_a_crop_on_the_pixel_grid_is_exact():
    assert np.array_equal(Frame(PICTURE).crop(Box(5, 7, 20, 10), (20, 10)), PICTURE[7:17, 5:25])


@pytest.mark.parametrize("zoom", [0.3, 1, 2, 7])
def test_a_crop_keeps_positions_at_any_zoom(zoom):
    picture = np.zeros((1000, 1000), np.uint8)
    side = round(20 * zoom)
    picture[500 : 500 + side, 400 : 400 + side] = 255
    window = Box(400 - 30.3 * zoom, 500 - 11.7 * zoom, 64 * zoom, 64 * zoom)
    crop = Frame(picture).crop(window, (64, 64))[..., 0].astype(float)
    centre = [np.average(np.arange(64) + 0.5, weights=crop.sum(axis)) for axis in (0, 1)]
    assert centre == pytest.approx(to_crop(Box(400, 500, side, side), window, 64).centre, abs=0.3)


@given(boxes, st.sampled_from(["mean", "edge"]))
def test_every_layout_crops_as_plain_rgb(window, pad):
    frozen = PICTURE.copy()
    frozen.flags.writeable = False
    layouts = [
        np.dstack([PICTURE, np.full((48, 64), 255, np.uint8)]),
        PICTURE[..., ::-1].copy()[..., ::-1],
        np.asfortranarray(PICTURE),
        np.repeat(PICTURE, 2, 1)[:, ::2],
        PICTURE / 255,
        frozen,
    ]
    for layout in layouts:
        assert np.array_equal(Frame(layout).crop(window, (16, 16), pad), Frame(PICTURE).crop(window, (16, 16), pad))
    grey = PICTURE[..., 0]
    for layout in (grey, grey[..., None]):
        assert np.array_equal(
            Frame(layout).crop(window, (16, 16), pad), Frame(np.dstack([grey] * 3)).crop(window, (16, 16), pad)
        )


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (PICTURE.astype(np.float32), "0 to 255, is ambiguous"),
        ((True, PICTURE), r"\(ok, frame\) pair"),
        (PICTURE.astype(np.int64), "cannot hold int64"),
        (PICTURE.transpose(2, 0, 1), r"shape \(3, 48, 64\)"),
        (None, "not a frame"),
        (np.zeros((1, MAX_SIDE + 1), np.uint8), "past the limit"),
    ],
)
def test_a_bad_frame_is_refused(image, cause):
    with pytest.raises(CocolotError, match=cause):
        Frame(image)


def test_a_mask_is_drawn_as_given_and_moves_with_its_box():
    pixels = np.zeros((48, 64), bool)
    pixels[10:30, 20:25] = pixels[25:30, 20:40] = True
    mask = Mask.of(pixels)
    assert np.array_equal(mask.draw(64, 48), pixels)
    assert np.array_equal(mask.moved(Box(0, 0, 9, 9), Box(3, 2, 9, 9)).draw(64, 48), np.roll(pixels, (2, 3), (0, 1)))


@given(st.integers(0, 1000), st.floats(-60, 100), st.floats(8, 200))
def test_mask_crop_holds_every_pixel_of_the_mask(seed, offset, size):
    logits = np.full((16, 12), -1, np.float32)
    logits[5:9, 3:8] = np.random.default_rng(seed).normal(0, 20, (4, 5))
    mask = Mask(logits, Box(offset, offset / 2, size, size))
    expected = mask.sample(Box(0, 0, 120, 90), (120, 90))
    x, y, pixels = mask.draw_crop(120, 90)
    assert (mask.draw(120, 90) != expected).sum() <= 0.02 * expected.sum() + 1
    assert pixels.sum() == mask.draw(120, 90)[y:, x:].sum()
    assert not pixels.size or all(edge.any() for edge in (pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]))
