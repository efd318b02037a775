"""Small drawn videos with known boxes."""

import cv2
import numpy as np

from cocolot import Box


def ground(width=320, height=240, seed=0):
    coarse = np.random.default_rng(seed).integers(70, 150, (9, 12, 3), np.uint8)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def sprite():
    picture = np.full((200, 200, 3), (230, 50, 40), np.uint8)
    cv2.circle(picture, (100, 100), 60, (250, 235, 60), -1)
    cv2.rectangle(picture, (75, 20), (125, 120), (20, 30, 160), -1)
    return picture


def with_target(background, box):
    """The background with the sprite at `box`, as far as that is inside."""
    x, y, w, h = (round(value) for value in box)
    left, top, width, height = map(int, Box(x, y, w, h).intersection(Box(0, 0, *background.shape[1::-1])))
    picture = background.copy()
    if width and height:
        scaled = cv2.resize(sprite(), (w, h), interpolation=cv2.INTER_AREA)
        picture[top : top + height, left : left + width] = scaled[top - y :, left - x :][:height, :width]
    return picture


def drifting(count, start=(100, 80, 40, 30), background=None):
    """Frames and boxes of a target that moves right and down."""
    background = ground() if background is None else background
    boxes = [Box(start[0] + 3 * number, start[1] + number, *start[2:]) for number in range(count)]
    return [with_target(background, box) for box in boxes], boxes


def follow(tracker, frames, box):
    frames = iter(frames)
    return [tracker.init(next(frames), box), *map(tracker.update, frames)]
