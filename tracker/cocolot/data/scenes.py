"""Short synthetic sequences with exact labels, for the demo and the doctor."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from cocolot.data.writer import write_jpeg_sequence

WIDTH, HEIGHT = 400, 300
FPS = 25
SPRITE_SIZE = 128
HORIZON = 190
PAN = 40
# With less of it in view than this, a target counts as absent.
MIN_VISIBLE_FRACTION = 0.2

FloatImage = NDArray[np.float32]
Colour = tuple[int, int, int]


@dataclass(frozen=True)
class Actor:
    """`draw` gives its square BGRA image on a frame. `path` holds (frame, x, y, side) keys, joined by lines."""

    draw: Callable[[int], FloatImage]
    path: list[tuple[int, float, float, float]]

    def render_layer(self, frame_index: int) -> FloatImage:
        """The actor over a whole frame, with its colours multiplied by its opacity."""
        times, *keys = zip(*self.path, strict=True)
        x, y, side = (float(np.interp(frame_index, times, values)) for values in keys)
        scale_factor = side / SPRITE_SIZE
        matrix = np.array([[scale_factor, 0, x - side / 2], [0, scale_factor, y - side / 2]])
        smooth = cv2.GaussianBlur(self.draw(frame_index), (0, 0), 0.4 / scale_factor)
        return np.asarray(cv2.warpAffine(smooth, matrix, (WIDTH, HEIGHT)), np.float32)


@dataclass(frozen=True)
class Scene:
    """The `others` pass in front of the `target`."""

    name: str
    length: int
    thermal: bool
    target: Actor
    others: list[Actor]

    def frames(self) -> Iterator[tuple[NDArray[np.uint8], tuple[float, ...]]]:
        """Yield each frame in RGB or grey, with the box of the target's visible part, or NaN where it is absent."""
        generator = np.random.default_rng(list(self.name.encode()))
        ground = _draw_night(generator) if self.thermal else _draw_meadow(generator)
        for frame_index in range(self.length):
            pan = min(frame_index // 3, PAN)
            image: NDArray[np.floating] = ground[:, pan : pan + WIDTH]
            layers = [actor.render_layer(frame_index) for actor in (self.target, *self.others)]
            for layer in layers:
                image = image * (1 - layer[..., 3:] / 255) + layer[..., :3]
            visible_pixels = (layers[0][..., 3] > 127) & np.all([layer[..., 3] <= 127 for layer in layers[1:]], axis=0)
            if frame_index == 0:
                min_visible_count = MIN_VISIBLE_FRACTION * visible_pixels.sum()
            box = (
                cv2.boundingRect(visible_pixels.astype(np.uint8))
                if visible_pixels.sum() >= min_visible_count
                else [math.nan] * 4
            )
            image = image + 2 * generator.standard_normal((HEIGHT, WIDTH, 1), np.float32)
            yield (image[..., 0] if self.thermal else image[..., ::-1]).clip(0, 255).astype(np.uint8), tuple(box)

    def write(self, parent: Path) -> Path:
        """Write the sequence in the toolkit's layout, and return its directory."""
        return write_jpeg_sequence(parent / self.name, self.frames(), FPS)


def _generate_noise(generator: np.random.Generator, *cells: int) -> FloatImage:
    """Noise of about unit strength, with blobs of each size in `cells`, over the ground that the camera pans across."""
    size = WIDTH + PAN, HEIGHT
    grids = (generator.standard_normal((size[1] // cell + 2, size[0] // cell + 2), np.float32) for cell in cells)
    octaves = [cv2.resize(grid, size, interpolation=cv2.INTER_CUBIC) for grid in grids]
    return np.asarray(np.sum(octaves, axis=0)[..., None] / math.sqrt(len(cells)), np.float32)


def _draw_landscape(
    generator: np.random.Generator, sky: FloatImage, hills: FloatImage, field: FloatImage
) -> FloatImage:
    rows = np.arange(HEIGHT)[:, None, None]
    ridge = HORIZON - 35 + 12 * _generate_noise(generator, 110, 70)[:1] + _generate_noise(generator, 8)[:1]
    return np.where(rows > HORIZON, field, np.where(rows > ridge, hills, sky)).astype(np.float32)


def _draw_meadow(generator: np.random.Generator) -> FloatImage:
    haze = (np.linspace(0, 0.8, HEIGHT)[:, None, None] + 0.25 * _generate_noise(generator, 90, 45, 20).clip(0)).clip(
        0, 1
    )
    sky = (1 - haze) * (225, 165, 105) + haze * 245
    hills = (115, 120, 85) + 7 * _generate_noise(generator, 30, 9, 3)
    return _draw_landscape(generator, sky, hills, (60, 140, 95) + 11 * _generate_noise(generator, 50, 12, 4, 2))


def _draw_night(generator: np.random.Generator) -> FloatImage:
    bands = [(35, 4, (90, 40)), (70, 6, (30, 9)), (90, 7, (50, 12, 3))]
    return _draw_landscape(
        generator, *(level + spread * _generate_noise(generator, *cells) for level, spread, cells in bands)
    )


def _create_sprite() -> FloatImage:
    return np.zeros((SPRITE_SIZE, SPRITE_SIZE, 4), np.float32)


def _draw_ball(frame_index: int) -> FloatImage:
    image = _create_sprite()
    for index, colour in enumerate([(40, 40, 225), (245, 245, 245), (205, 95, 25), (30, 205, 250)] * 2):
        cv2.ellipse(image, (64, 64), (58, 58), 7 * frame_index + 45 * index, 0, 45, (*colour, 255), -1)
    cv2.circle(image, (64, 64), 11, (245, 245, 245, 255), -1)
    return image


def _make_balloon_renderer(first: Colour, second: Colour) -> Callable[[int], FloatImage]:
    image = _create_sprite()
    cv2.fillConvexPoly(image, np.array([(30, 74), (98, 74), (72, 108), (56, 108)]), (*first, 255))
    for index, half_width in enumerate((44, 33, 21, 8)):
        cv2.ellipse(image, (64, 48), (half_width, 44), 0, 0, 360, (*(second if index % 2 else first), 255), -1)
    cv2.rectangle(image, (55, 108), (73, 123), (35, 70, 115, 255), -1)
    return lambda frame_index: image


def _draw_bush(frame_index: int) -> FloatImage:
    image, generator = _create_sprite(), np.random.default_rng(0)
    for x, y, shade in generator.integers((22, 34, 0), (106, 108, 45), (160, 3)).tolist():
        cv2.circle(image, (x, y), 12, (25 + shade / 3, 70 + shade, 30 + shade / 2, 255), -1)
    return image


def _make_walker_renderer(intensity: int) -> Callable[[int], FloatImage]:
    def draw(frame_index: int) -> FloatImage:
        image, swing = _create_sprite(), round(15 * math.sin(frame_index / 3 + 1))
        for side in (-1, 1):
            cv2.line(image, (64, 70), (64 + side * swing, 117), (intensity - 25,) * 3 + (255,), 12)
            cv2.line(image, (64, 34), (64 + side * swing, 68), (intensity - 15,) * 3 + (255,), 8)
        cv2.ellipse(image, (64, 52), (13, 27), 0, 0, 360, (intensity - 35,) * 3 + (255,), -1)
        cv2.circle(image, (64, 16), 10, (intensity,) * 3 + (255,), -1)
        return image

    return draw


def _draw_car(frame_index: int) -> FloatImage:
    image = _create_sprite()
    body = [(6, 80), (8, 60), (30, 56), (42, 38), (80, 38), (94, 56), (120, 62), (122, 80)]
    cv2.fillPoly(image, [np.array(body)], (185, 185, 185, 255))
    cv2.fillPoly(image, [np.array([(38, 56), (46, 43), (77, 43), (86, 56)])], (120, 120, 120, 255))
    cv2.ellipse(image, (106, 69), (13, 7), 0, 0, 360, (245, 245, 245, 255), -1)
    for x in (32, 96):
        cv2.circle(image, (x, 81), 11, (225, 225, 225, 255), -1)
    return image


# The target hides, or leaves the frame and comes back elsewhere.
COLOUR = [
    Scene(
        "ball",
        120,
        False,
        Actor(
            _draw_ball,
            [(0, 50, 245, 50), (40, 200, 235, 46), (52, 210, 235, 46), (85, 350, 250, 56), (119, 290, 265, 62)],
        ),
        [Actor(_draw_bush, [(0, 225, 225, 130), (120, 185, 225, 130)])],
    ),
    Scene(
        "balloon",
        120,
        False,
        Actor(
            _make_balloon_renderer((45, 50, 220), (70, 215, 250)),
            [(0, 230, 130, 84), (50, 440, 70, 70), (51, 440, -90, 70), (65, -40, -90, 70), (66, -40, 90, 70),
             (119, 170, 125, 90)],
        ),
        [Actor(_make_balloon_renderer((170, 70, 90), (235, 235, 235)), [(0, 90, 70, 56), (119, 320, 55, 62)])],
    ),
]  # fmt: skip
# The target stays in view, as the supervised experiment needs.
THERMAL = [
    Scene(
        "walker",
        60,
        True,
        Actor(_make_walker_renderer(250), [(0, 90, 215, 80), (59, 230, 230, 96)]),
        [Actor(_make_walker_renderer(205), [(0, 370, 200, 52), (59, 310, 200, 52)])],
    ),
    Scene(
        "car",
        60,
        True,
        Actor(_draw_car, [(0, 70, 215, 70), (59, 310, 245, 104)]),
        [Actor(_make_walker_renderer(205), [(0, 40, 268, 56), (59, 110, 268, 56)])],
    ),
]
