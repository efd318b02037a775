"""The tracker's side of a TraX session: regions in, regions out."""

from dataclasses import dataclass

import cv2
import numpy as np
import trax
from numpy.typing import NDArray

from cocolot.geometry.box import Box
from cocolot.geometry.frame import Pixels
from cocolot.multi import MultiTracker
from cocolot.tracker import Result

Reply = tuple[trax.Region, dict[str, float]]
NOWHERE = Result(Box(0.0, 0.0, 1.0, 1.0), 0.0, False)


@dataclass(frozen=True)
class Session:
    """A target given as a mask is answered with masks, any other with boxes. Replies keep the targets' order.

    With `empty_masks`, an absent mask target is answered with an empty mask, as VOTS asks; else with the best guess.
    """

    boxes: MultiTracker
    masks: MultiTracker
    empty_masks: bool
    _masked: list[bool]

    @classmethod
    def start(cls, preset: str, empty_masks: bool) -> Session:
        """Loads the networks and runs them, so that no timed request pays for a first use."""
        session = cls(MultiTracker(preset), MultiTracker(preset, masks=True), empty_masks, [])
        image = cv2.resize(np.random.default_rng(0).integers(0, 256, (15, 20, 3), np.uint8), (320, 240))
        session.masks.add("warm-up", image, (130, 90, 60, 60))
        session.masks.update(image)
        session.reset()
        return session

    def reset(self) -> None:
        """Forgets every target."""
        self._masked.clear()
        for group in (self.boxes, self.masks):
            for name in list(group.trackers):
                group.remove(name)

    def step(self, image: Pixels, new: list[trax.Region]) -> list[Reply]:
        """Follows the known targets into this frame, and takes up the `new` ones on it."""
        results = self.boxes.update(image) | self.masks.update(image)
        for region in new:
            name = len(self._masked)
            self._masked.append(region.type == trax.Region.MASK)
            if region.type != trax.Region.MASK:
                results[name] = self.boxes.add(name, image, _box(region))
            elif (pixels := _pixels(region, image.shape[:2])).any():
                results[name] = self.masks.add(name, image, cv2.boundingRect(pixels), pixels != 0)
        return [self._reply(results.get(name, NOWHERE), masked) for name, masked in enumerate(self._masked)]

    def _reply(self, result: Result, masked: bool) -> Reply:
        if masked and (crop := result.crop_mask()):
            x, y, pixels = crop
            # The library copies the array's memory as it lies, so a crop must be made contiguous.
            region = trax.Mask.create(np.ascontiguousarray(pixels, np.uint8), x, y)
        elif masked and self.empty_masks and not result.visible:
            region = trax.Mask.create(np.zeros((1, 1), np.uint8))
        else:
            region = trax.Rectangle.create(*result.box)
        return region, {"confidence": result.confidence}


def _box(region: trax.Region) -> Box:
    if region.type == trax.Region.RECTANGLE:
        return Box(*region.bounds())
    if region.type == trax.Region.POLYGON:
        corners = np.array(list(region))
        return Box(*corners.min(0), *np.ptp(corners, axis=0))
    return Box(np.nan, np.nan, np.nan, np.nan)


def _pixels(region: trax.Mask, shape: tuple[int, ...]) -> NDArray[np.uint8]:
    """A mask of any size and offset, drawn over the frame."""
    pixels = np.zeros(shape, np.uint8)
    (x, y), (width, height) = region.offset(), region.size()
    inside = Box(x, y, width, height).intersection(Box(0, 0, shape[1], shape[0]))
    if inside.area:
        left, top, w, h = map(int, inside)
        pixels[top : top + h, left : left + w] = region.array()[top - y : top - y + h, left - x : left - x + w]
    return pixels
