"""The target's surroundings on earlier frames. An occluder or a distractor was usually visible there."""

import math
from collections import deque

import cv2
import numpy as np
from numpy.typing import NDArray

from cocolot.geometry.box import Box
from cocolot.geometry.frame import Frame, Pixels

# A template is TEMPLATE_SIZE pixels wide, and the target in it TARGET_SIZE.
TEMPLATE_SIZE, TARGET_SIZE, RECENT_COUNT = 128, 18, 3


class BackgroundTemplates:
    """Keeps the first frame's template permanently, and the latest RECENT_COUNT others."""

    def __init__(self, frame: Frame, box: Box) -> None:
        self.first = _Template(frame, box)
        self.recent = deque[_Template](maxlen=RECENT_COUNT)

    def update(self, frame: Frame, box: Box) -> None:
        self.recent.append(_Template(frame, box))

    def match_box(self, frame: Frame, box: Box) -> tuple[float, float]:
        """The box's highest normalized correlation with the background of any template, and with its target."""
        background, target = np.max([template.match_box(frame, box) for template in (self.first, *self.recent)], axis=0)
        return float(background), float(target)


class _Template:
    def __init__(self, frame: Frame, box: Box) -> None:
        self.scale_factor, self.target_size = TARGET_SIZE / max(box.side, TARGET_SIZE / 2), box.size
        window = Box.around(box.centre, (TEMPLATE_SIZE / self.scale_factor,) * 2)
        self.correlator = Correlator(frame.crop(window, (TEMPLATE_SIZE, TEMPLATE_SIZE), "edge"))

    def match_box(self, frame: Frame, box: Box) -> tuple[float, float]:
        w, h = (min(max(round(size * self.scale_factor), 5), TEMPLATE_SIZE // 2) for size in box.size)
        patch = frame.crop(box, (w, h), "edge")
        if cv2.meanStdDev(patch)[1].max() < 1:  # A blank patch matches everything.
            return 0.0, 0.0
        scores = self.correlator.correlate_patch(patch)
        on_target = []
        for size, target_size in zip((h, w), self.target_size[::-1], strict=True):
            radius = 0.35 * (size + target_size * self.scale_factor)
            first_index = max(math.floor((TEMPLATE_SIZE - size) / 2 - radius) + 1, 0)
            on_target.append(slice(first_index, TEMPLATE_SIZE - size + 1 - first_index))
        target_score = float(scores[*on_target].max())
        scores[*on_target] = 0
        return float(scores.max()), target_score


class Correlator:
    """OpenCV's TM_CCOEFF_NORMED on one RGB image, whose spectra and integral images are computed only once."""

    def __init__(self, image: Pixels) -> None:
        self.spectra = [cv2.dft(channel) for channel in _center_channels(image)]
        sums, square_sums = cv2.integral2(image, sdepth=cv2.CV_64F, sqdepth=cv2.CV_64F)
        # An integral may overflow int32, but the differences that give a window's sum are still exact.
        self.integrals = np.stack([*cv2.split(sums), square_sums @ np.ones(3)]).astype(np.int64).astype(np.int32)

    def correlate_patch(self, patch: Pixels) -> NDArray[np.float32]:
        """The score at each position of `patch`, which must not be uniform. It is 0 where the image is uniform."""
        h, w = patch.shape[:2]
        channels, padded = _center_channels(patch), np.zeros_like(self.spectra[0])
        product = np.zeros_like(padded)
        for spectrum, channel in zip(self.spectra, channels / np.linalg.norm(channels), strict=True):
            padded[:h, :w] = channel
            product += cv2.mulSpectrums(spectrum, cv2.dft(padded, nonzeroRows=h), 0, conjB=True)
        rows = self.integrals[:, h:] - self.integrals[:, :-h]
        sums = (rows[..., w:] - rows[..., :-w]).astype(np.float64)
        energy = (sums[3] - np.einsum("cij,cij->ij", sums[:3], sums[:3]) / (w * h)).astype(np.float32)
        energy[energy < 0.5] = np.inf
        correlation = cv2.idft(product, flags=cv2.DFT_SCALE | cv2.DFT_REAL_OUTPUT)[: len(energy), : energy.shape[1]]
        return (correlation / np.sqrt(energy)).clip(-1, 1)


def _center_channels(image: Pixels) -> NDArray[np.float32]:
    """The channels first, each minus its mean."""
    return np.array(cv2.split(image), np.float32) - np.array(cv2.mean(image)[:3], np.float32)[:, None, None]
