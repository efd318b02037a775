"""Reading the files of `torch.save` without running any code that they name."""

import re
import warnings
from pathlib import Path
from typing import Any

import torch

from cocolot.errors import CocolotError
from cocolot.runtime.checkpoints.legacy_torch_files import read_legacy_torch_file

# What the training code of pytracking, under its two names, and of STARK saves beside the tensors.
_PACKAGES = ("ltr.admin", "dlframework.common.utils", "lib.train.admin")
_CLASSES = (
    "model_constructor.NetConstructor",
    "stats.AverageMeter",
    "stats.StatValue",
    "settings.Settings",
    "local.EnvironmentSettings",
)
# Each is unpickled as an empty class, which stores its attributes and runs no code.
_PLACEHOLDER_CLASSES: dict[str, Any] = {
    f"{package}.{name}": type(name.rpartition(".")[2], (), {}) for package in _PACKAGES for name in _CLASSES
}
_ZIP_SIGNATURE = b"PK\x03\x04"


def read_torch_file(path: Path) -> Any:
    """Return the contents of a file in the legacy or the zip serialization, on the CPU."""
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            if not file.peek().startswith(_ZIP_SIGNATURE):
                return read_legacy_torch_file(file, _PLACEHOLDER_CLASSES)
            with torch.serialization.safe_globals([(value, name) for name, value in _PLACEHOLDER_CLASSES.items()]):
                return torch.load(file, map_location="cpu", weights_only=True)
        except Exception as error:  # Corruption raises almost any type, depending on the affected byte.
            if match := re.search(r"GLOBAL (\S+)", str(error)):
                raise CocolotError(
                    f"its pickle names {match[1]!r}, which the published file does not, and which could run code"
                ) from None
            raise CocolotError("it is truncated, corrupt, or not a PyTorch checkpoint") from error
