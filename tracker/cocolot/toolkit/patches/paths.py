"""Lets the toolkit use paths with any character. It trips on `%`, on `[`, and over TraX on all that is not ASCII."""

import os
import tempfile
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from vot.dataset import Frame, PatternFileListChannel, common
from vot.tracker import trax as client

_stock_scan = PatternFileListChannel._PatternFileListChannel__scan
_stock_convert_frame = client.convert_frame


def repair_paths() -> None:
    PatternFileListChannel._PatternFileListChannel__scan = _scan
    common.glob = SimpleNamespace(glob=_glob)
    client.convert_frame = _convert_frame


def scratch_folder() -> Path:
    """A folder that is removed when the process ends."""
    return Path(_scratch().name)


def ascii_path(path: str) -> str:
    """The file's own path if that is ASCII, else a path to it through a link."""
    if path.isascii():
        return path
    file = Path(path).absolute()
    return str(_link(file.parent, "frames") / file.name if file.name.isascii() else _link(file, f"frame{file.suffix}"))


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="cocolot-")


@cache
def _link(target: Path, name: str) -> Path:
    link = Path(tempfile.mkdtemp(dir=scratch_folder()), name)
    link.symlink_to(target)
    return link


def _convert_frame(frame: Frame, channels: list[str]) -> dict[str, Any]:
    def filename(channel: str) -> str | None:
        path = frame.filename(channel)
        return path and ascii_path(path)

    return _stock_convert_frame(SimpleNamespace(filename=filename), channels)


def _scan(channel: PatternFileListChannel, *args: Any, **kwargs: Any) -> None:
    """The toolkit puts the frame's number into the whole path, so a folder with `%` is scanned through a link."""
    folder = channel._base
    if "%" in folder:
        channel._base = str(_link(Path(folder).absolute(), "frames"))
    _stock_scan(channel, *args, **kwargs)
    channel._base = folder


def _glob(pattern: str) -> list[str]:
    """Wildcards count in the file's name only."""
    folder, name = os.path.split(pattern)
    return [str(file) for file in Path(folder).glob(name) if not file.name.startswith(".")]
