"""Ground-truth masks, stored as one PNG file per frame."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from cocolot.errors import CocolotError
from cocolot.measures.arrays import Flags
from cocolot.measures.regions import Mask
from cocolot.measures.runs import Labels

VOID_INDEX = 255


@dataclass(frozen=True)
class MaskFiles:
    """The masks of the object `object_id`, or with None the union of all objects."""

    paths: tuple[Path, ...]
    object_id: int | None = None

    def read_mask(self, frame_index: int) -> Flags:
        return _select_object(read_object_ids(self.paths[frame_index]), self.object_id)


def read_object_ids(path: Path) -> np.ndarray:
    """Return each pixel's object id, 0 for the background. In a palette image, as in DAVIS 2017, 255 is void."""
    try:
        with Image.open(path) as image:
            ids = np.asarray(image if image.mode in ("P", "L", "I;16") else image.convert("L"))
            return np.where(ids == VOID_INDEX, 0, ids) if image.mode == "P" else ids
    except OSError as error:
        raise CocolotError(f"{path} cannot be read as a mask: {error}. Download or copy it again.") from None


def _select_object(object_ids: np.ndarray, object_id: int | None) -> Flags:
    return np.asarray(object_ids != 0 if object_id is None else object_ids == object_id)


def read_mask_labels(paths: tuple[Path, ...], object_ids: Mapping[str, int | None]) -> list[Labels]:
    """Return the labels of each named object, with its run-length encoded masks. An empty mask means absent."""
    masks = [[encode_mask(_select_object(ids, i)) for i in object_ids.values()] for ids in map(read_object_ids, paths)]
    return [
        Labels(name, np.array([mask.box for mask in shapes]), shapes=shapes)
        for name, shapes in zip(object_ids, np.array(masks, object).T, strict=True)
    ]


def encode_mask(mask: Flags) -> Mask:
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    pixels = mask[y : y + height, x : x + width].ravel()
    run_ends = np.append(np.flatnonzero(np.diff(pixels, prepend=False)), pixels.size)
    return Mask(x, y, width, height, np.diff(run_ends, prepend=0))
