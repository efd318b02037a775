"""Small synthetic thermal footage with known boxes."""

import cv2
import numpy as np

from cocolot.geometry.box import Box

WIDTH, HEIGHT = 160, 120


def draw(*boxes, seed=0, background=60, target=200):
    """A noisy 8-bit frame with a striped patch in each box, placed to a fraction of a pixel."""
    image = np.random.default_rng(seed).normal(background, 2, (HEIGHT, WIDTH)).astype(np.float32)
    patch = np.full((32, 32), target - background, np.float32)
    patch[8:14, 4:20] *= 0.7
    patch[18:28, 20:26] *= 0.7
    for x, y, w, h in boxes:
        place = np.array([[w / 32, 0, x + w / 64 - 0.5], [0, h / 32, y + h / 64 - 0.5]])
        image += cv2.warpAffine(patch, place, (WIDTH, HEIGHT))
    return image.round().clip(0, 255).astype(np.uint8)


def walk(count, step=(2.3, 1.1), growth=1.0):
    return [Box.around((40 + step[0] * t, 40 + step[1] * t), (18 * growth**t, 24 * growth**t)) for t in range(count)]


def follow(tracker, images, box):
    """The results of every frame but the first."""
    tracker.init(images[0], box)
    return [tracker.update(image) for image in images[1:]]


def save_sequence(folder, boxes):
    """Frames and labels. The target is absent where a box is None."""
    (folder / "color").mkdir(parents=True)
    for t, box in enumerate(boxes):
        cv2.imwrite(str(folder / f"color/{t + 1:08d}.png"), draw(*filter(None, [box]), seed=t))
    np.savetxt(folder / "groundtruth.txt", [box or [np.nan] * 4 for box in boxes], "%.3f", ",")
