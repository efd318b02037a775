"""The file of a saved target: safetensors with a header, a reference image and the learned state.

The learned state fits only the preset and the source code that saved it. Any other tracker, of any release, learns
the target again from the reference image, so only the header and that image need a migration if the format changes.
"""

import hashlib
import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, PositiveFloat
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from cocolot.errors import CocolotError
from cocolot.geometry.box import checked_box
from cocolot.geometry.reference import ReferenceImage
from cocolot.persistence.codec import STATE_PACKAGES, Arrays, add_prefix, decode_json, encode_json, select_prefix

FORMAT_VERSION = 1


class _Header(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    format: Literal["cocolot-target"]
    format_version: int
    reference_box: tuple[float, float, float, float]
    relative_size: tuple[PositiveFloat, PositiveFloat]


@dataclass(frozen=True)
class SavedTarget:
    """`relative_size` is the target's width and height over the square root of its frame's area."""

    reference: ReferenceImage
    relative_size: tuple[float, float]
    state: Arrays

    def write_file(self, path: str | os.PathLike[str]) -> None:
        reference = self.reference
        header = _Header(
            format="cocolot-target",
            format_version=FORMAT_VERSION,
            reference_box=reference.box,
            relative_size=self.relative_size,
        )
        arrays = {"header": encode_json(header.model_dump()), "image": np.ascontiguousarray(reference.image)}
        if reference.mask is not None:
            arrays["mask"] = reference.mask
        try:
            save_file(arrays | add_prefix("state/", self.state), Path(path).expanduser())
        except (OSError, SafetensorError) as error:
            raise CocolotError(f"{path} cannot be written: {error}. Choose another path.") from None

    @classmethod
    def read_file(cls, path: str | os.PathLike[str]) -> SavedTarget:
        try:
            arrays = load_file(Path(path).expanduser())
            values = decode_json(arrays["header"])
            if (version := values["format_version"]) > FORMAT_VERSION:
                raise CocolotError(f"{path} has format version {version}, above {FORMAT_VERSION}. Upgrade CoCoLoT.")
            header, image = _Header.model_validate(values), arrays["image"]
            box = checked_box(header.reference_box, image.shape[1], image.shape[0])
        except OSError as error:
            raise CocolotError(f"{path} cannot be read: {error}. Check the path.") from None
        except SafetensorError, LookupError, TypeError, ValueError:
            raise CocolotError(
                f"{path} is corrupt or is not a saved target. Write one with --save-targets or Tracker.save_target."
            ) from None
        reference = ReferenceImage(image, box, arrays.get("mask"))
        return cls(reference, header.relative_size, select_prefix("state/", arrays))


@cache
def compute_source_digest() -> str:
    """Return a digest of the source code that defines the attributes in a tracker's state."""
    root = Path(__file__).parents[1]
    packages = [name.removeprefix("cocolot.") for name in (*STATE_PACKAGES, "persistence")]
    paths = [root / "tracker.py", *sorted(path for name in packages for path in (root / name).rglob("*.py"))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()
