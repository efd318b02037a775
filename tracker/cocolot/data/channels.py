"""The frame files of a sequence: images, a video, or several channels of them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count, takewhile
from pathlib import Path

from cocolot.data.digests import digest_files
from cocolot.errors import CocolotError
from cocolot.media.read.file_order import list_image_files, sort_frame_files

CHANNELS = ("color", "depth", "ir")
# A tracker reads the first of these channels that a sequence has.
CHANNEL_PRIORITY = ("color", "ir", "depth")
VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".ts", ".mts", ".m2ts"),
    *(".wmv", ".flv", ".ogv", ".3gp", ".mxf", ".y4m", ".gif"),
)
PROPERTY_LINE = re.compile(r"^[ \t]*([\w.-]+) *= *(.*?)\s*?$", re.MULTILINE)

# A video file, or one image file per frame.
Channel = Path | list[Path]


@dataclass(frozen=True, eq=False)
class FrameSource:
    """The frames in `directory`. They are listed on first use, so that labels can be read without them.

    `properties` are those of the toolkit's `sequence` file, whose patterns take precedence. If there are more images
    than `labelled_range` has indices, only the images at those indices belong to the sequence.
    """

    directory: Path
    properties: Mapping[str, str] = field(default_factory=dict)
    labelled_range: range | None = None

    @cached_property
    def channels(self) -> dict[str, Channel]:
        channels = _find_channels(self.directory, self.properties)
        counts = {name: len(files) for name, files in channels.items() if isinstance(files, list)}
        if len(set(counts.values())) > 1:
            listed = ", ".join(f"{frame_count} in {name}" for name, frame_count in counts.items())
            raise CocolotError(f"{self.directory} has channels of different lengths ({listed}). Copy the frames again.")
        if span := self.labelled_range:
            for name, files in channels.items():
                if isinstance(files, list) and len(files) >= span.stop:
                    channels[name] = files[span.start : span.stop]
        return channels

    @property
    def tracked_channel(self) -> Channel:
        return next(self.channels[name] for name in CHANNEL_PRIORITY if name in self.channels)

    @cached_property
    def digest(self) -> str:
        """The content digest of the tracked channel."""
        return digest_files(list_channel_files(self.tracked_channel))

    @cached_property
    def byte_count(self) -> int:
        return sum(path.stat().st_size for path in list_channel_files(self.tracked_channel))


def list_channel_files(channel: Channel) -> list[Path]:
    return channel if isinstance(channel, list) else [channel]


def read_properties(directory: Path) -> dict[str, str]:
    """Return the `key=value` lines of the toolkit's `sequence` file in `directory`, if there is one."""
    path = directory / "sequence"
    try:
        return dict(PROPERTY_LINE.findall(path.read_text("utf-8-sig"))) if path.is_file() else {}
    except UnicodeError:
        raise CocolotError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def has_frames(directory: Path) -> bool:
    subdirectories = (directory / name for name in (*CHANNELS, "img"))
    return bool(_list_videos(directory) or list_image_files(directory)) or any(map(Path.is_dir, subdirectories))


def list_visible(directory: Path) -> list[Path]:
    """Return the sorted entries, without hidden files and the metadata that macOS adds to archives."""
    return sorted(path for path in directory.iterdir() if not path.name.startswith((".", "__MACOSX")))


def _find_channels(directory: Path, properties: Mapping[str, str]) -> dict[str, Channel]:
    if patterns := {name: pattern for name in CHANNELS if (pattern := properties.get(f"channels.{name}"))}:
        return {name: _expand_pattern(directory, pattern) for name, pattern in patterns.items()}
    if not directory.is_dir():
        raise CocolotError(f"{directory} does not exist. Download or copy the sequence's frames.")
    subdirectories = {
        path.name: files for path in list_visible(directory) if path.is_dir() and (files := list_image_files(path))
    }
    if names := [name for name in CHANNELS if name in subdirectories]:
        return {name: sort_frame_files(subdirectories[name]) for name in names}
    if "img" in subdirectories:
        return {"color": sort_frame_files(subdirectories["img"])}
    candidates: dict[str, Channel] = {f"{name}/": files for name, files in subdirectories.items()}
    candidates |= {path.name: path for path in _list_videos(directory)}
    # A single image beside a video or a subdirectory is a thumbnail.
    if len(files := list_image_files(directory)) > bool(candidates):
        candidates["loose images"] = files
    if not candidates:
        raise CocolotError(f"{directory} has labels but no frames. Put a video there, or images in color/.")
    if len(candidates) > 1:
        raise CocolotError(
            f"{directory} holds more than one set of frames ({', '.join(candidates)}). Keep one, or put its images "
            "in color/."
        )
    (channel,) = candidates.values()
    return {"color": sort_frame_files(channel) if isinstance(channel, list) else channel}


def _list_videos(directory: Path) -> list[Path]:
    return [path for path in list_visible(directory) if path.suffix.lower() in VIDEO_SUFFIXES and path.is_file()]


def _expand_pattern(directory: Path, pattern: str) -> list[Path]:
    pattern = pattern.replace("\\", "/")
    if not Path(pattern).suffix:
        pattern = pattern.rstrip("/") + "/%08d.jpg"
    try:
        first = directory / (pattern % 1)
    except TypeError, ValueError:
        raise CocolotError(
            f"{directory / 'sequence'}: {pattern!r} is not a pattern of frames. Write it like color/%08d.jpg."
        ) from None
    if not first.is_file():
        raise CocolotError(f"{first} is missing. Download or copy the sequence's frames again.")
    return list(takewhile(Path.is_file, (directory / (pattern % index) for index in count(1))))
