"""The redetection experiment's sequences. `cocolot.measures.redetection` defines their geometry."""

import tempfile
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from vot.dataset import Channel, DatasetException, Sequence
from vot.dataset.proxy import ProxySequence
from vot.experiment import transformer
from vot.region import Region
from vot.region.shapes import Shape

from cocolot.geometry.frame import Pixels
from cocolot.measures.arrays import Floats
from cocolot.measures.redetection import Jump
from cocolot.media.frames import read_image
from cocolot.toolkit.patches.paths import scratch_folder
from cocolot.toolkit.regions import convert_regions

# The exponent of the challenge's window, (1 - |x|^7)^7 for x from -1 to 1.
TAPER_EXPONENT = 7


class Redetection(transformer.Redetection):
    @property
    def jump(self) -> Jump:
        return Jump(self.length, self.initialization, self.padding, self.scaling)

    def __call__(self, sequence: Sequence) -> list[Sequence]:
        return [JumpSequence(sequence, self.jump)]


class JumpSequence(ProxySequence):
    """Its labels need no image, and its two images are rendered only when a tracker requests them."""

    def __init__(self, source: Sequence, jump: Jump) -> None:
        super().__init__(source)
        region = source.groundtruth(0)
        if not isinstance(region, Shape) or region.is_empty():
            raise DatasetException(f"Redetection needs the target on the first frame of {source.name}. Label it.")
        self.jump = jump
        image_size = source.channel(next(iter(source.channels()))).size
        # Scoring needs no images, and without them only the `sequence` file has the size.
        self.frame_size = source.size if None in image_size else image_size
        self.patch = jump.compute_patch(convert_regions(source.name, [region]), self.frame_size)
        moved = region.move(*jump.compute_offset(self.patch, self.frame_size))
        self._regions = [region if index < jump.initialization else moved for index in range(jump.length)]
        self._channels = {name: JumpChannel(self, source.channel(name).filename(0)) for name in source.channels()}

    def __len__(self) -> int:
        return len(self._regions)

    @property
    def size(self) -> tuple[int, int]:
        return self.jump.compute_canvas_size(self.frame_size)

    @property
    def width(self) -> int:
        return self.size[0]

    @property
    def height(self) -> int:
        return self.size[1]

    def channel(self, channel: str | None = None) -> Channel | None:
        return self._channels.get(channel or next(iter(self._channels)))

    def groundtruth(self, index: int | None = None) -> Region | list[Region]:
        return self._regions if index is None else self._regions[index]

    def object(self, id: str, index: int | None = None) -> Region | list[Region]:
        return self.groundtruth(index)

    def tags(self, index: int | None = None) -> list[str]:
        return []

    def values(self, index: int | None = None) -> dict[str, Any]:
        return {}


class JumpChannel(Channel):
    def __init__(self, sequence: JumpSequence, first_frame_path: str) -> None:
        self._sequence = sequence
        self._first_frame_path = first_frame_path

    def __len__(self) -> int:
        return len(self._sequence)

    @property
    def size(self) -> tuple[int, int]:
        return self._sequence.size

    def filename(self, index: int) -> str:
        return self._image_paths[index >= self._sequence.jump.initialization]

    def frame(self, index: int) -> Pixels:
        """Return 8-bit RGB, as the toolkit does for any frame."""
        return np.asarray(cv2.imread(self.filename(index)))[..., ::-1].copy()

    @cached_property
    def _image_paths(self) -> list[str]:
        image = read_image(Path(self._first_frame_path))
        before, after = np.zeros((2, *self.size[::-1], *image.shape[2:]), image.dtype)
        before[: image.shape[0], : image.shape[1]] = image
        x, y, width, height = map(int, self._sequence.patch)
        # Clipped indices replicate the border where the patch extends past the frame.
        patch = image.take(range(y, y + height), axis=0, mode="clip").take(range(x, x + width), axis=1, mode="clip")
        window = np.outer(_compute_taper(height), _compute_taper(width))
        after[-height:, -width:] = np.rint(patch * (window[..., None] if image.ndim == 3 else window))
        directory = Path(tempfile.mkdtemp(dir=scratch_folder()))
        paths = [str(directory / name) for name in ("before.png", "after.png")]
        for path, canvas in zip(paths, (before, after), strict=True):
            if not cv2.imwrite(path, cv2.cvtColor(canvas, cv2.COLOR_RGB2BGR) if canvas.ndim == 3 else canvas):
                raise DatasetException(f"{path} cannot be written. Free some space, or set TMPDIR to another disk.")
        return paths


def _compute_taper(length: int) -> Floats:
    return (1 - np.abs(np.linspace(-1, 1, length)) ** TAPER_EXPONENT) ** TAPER_EXPONENT
