"""Where and how networks run. Reading these settings does not import torch."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import platformdirs

from cocolot.errors import CocolotError

if TYPE_CHECKING:
    import torch

PRECISIONS = ("auto", "float32", "bfloat16", "float16", "int8")
# Networks this small gain nothing from more.
MAX_DEFAULT_THREAD_COUNT = 8


def cache_folder() -> Path:
    """Where imported weights and compiled networks are kept."""
    return Path(os.environ.get("COCOLOT_CACHE") or platformdirs.user_cache_dir("cocolot"))


@dataclass(frozen=True)
class Runtime:
    """Equal runtimes share their networks, so a function that loads one is cached on its runtime."""

    device: str
    precision: str
    threads: int
    weights: Path | None
    cache: Path

    @classmethod
    def create(
        cls,
        device: str | None = None,
        precision: str | None = None,
        threads: int | None = None,
        weights: str | os.PathLike[str] | None = None,
    ) -> Runtime:
        """Each value that is not given comes from its variable, such as COCOLOT_DEVICE, or else is automatic."""
        precision = (precision or os.environ.get("COCOLOT_PRECISION") or "auto").lower()
        if precision not in PRECISIONS:
            raise CocolotError(f"There is no precision {precision!r}. Use one of {', '.join(PRECISIONS)}.")
        thread_count = os.environ.get("COCOLOT_THREADS") or None if threads is None else threads
        if thread_count is None:
            thread_count = get_default_thread_count()
        if not str(thread_count).isdecimal() or int(thread_count) < 1:
            raise CocolotError(f"threads (or COCOLOT_THREADS) must be an integer >= 1, got {thread_count!r}.")
        weights = weights or os.environ.get("COCOLOT_WEIGHTS")
        folder = Path(weights).expanduser().resolve() if weights else None
        if folder and not folder.is_dir():
            raise CocolotError(f"The weights folder {folder} does not exist. Correct it, or name none to use the hub.")
        device = (device or os.environ.get("COCOLOT_DEVICE") or "auto").lower()
        return cls(device, precision, int(thread_count), folder, cache_folder())

    @property
    def torch_device(self) -> torch.device:
        import torch

        if self.device == "auto":
            return torch.device("cuda" if torch.cuda.is_available() else "cpu")
        known = ["cpu", *(["cuda"] * torch.cuda.is_available())]
        known += [f"cuda:{index}" for index in range(torch.cuda.device_count())]
        if self.device not in known:
            raise CocolotError(f"There is no device {self.device!r} here. Use one of auto, {', '.join(known)}.")
        return torch.device(self.device)


def get_default_thread_count(reserved_count: int = 0) -> int:
    """Return the networks' thread count that leaves `reserved_count` cores to other work."""
    return min(max(get_cpu_count() - reserved_count, 1), MAX_DEFAULT_THREAD_COUNT)


def get_cpu_count() -> int:
    """Return the number of cores that this process may use, within its affinity mask and its container's CPU quota."""
    import joblib

    return int(joblib.cpu_count())
