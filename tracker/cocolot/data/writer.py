"""Writes sequences in the toolkit's layout: normalized labels, and links to images or frames encoded as files."""

import hashlib
from collections import deque
from collections.abc import Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike

from cocolot.data.channels import Channel, list_channel_files
from cocolot.data.digests import DIGEST_LENGTH
from cocolot.data.labels import format_regions
from cocolot.data.layouts.directory import GROUP_KEY, RECT_FILE
from cocolot.data.sequence import Sequence
from cocolot.errors import CocolotError
from cocolot.geometry.frame import Pixels
from cocolot.media.frames import Source, read_image
from cocolot.runtime.settings import Runtime

# This property holds the fingerprint of the source frames, and marks a directory that `write_sequence` wrote.
FINGERPRINT_KEY = "cocolot.footage"
EXTRACTED_PATTERN = "color/%08d.png"
DEFAULT_FPS = 30


def write_sequence(sequence: Sequence, directory: Path, extracted: Mapping[str, str] | None = None) -> None:
    """Write `sequence` into the empty `directory`. Images are linked, and a video is extracted to PNG files.

    `extracted` holds the properties of an earlier extraction of the same video, whose frames the caller keeps.
    """
    channels = sequence.source.channels
    fingerprint = compute_fingerprint(channels)
    _write_labels(sequence, directory)
    if not isinstance(video := channels.get("color"), Path):
        frame_properties = _link_channels(channels, directory)
    elif extracted:
        sequence.check_frame_count(int(extracted["length"]))
        frame_properties = {key: extracted[key] for key in ("channels.color", "length", "width", "height", "fps")}
    else:
        frame_properties = _extract_video(sequence, video, directory)
    metadata = {key: value for key, value in sequence.metadata.items() if not key.startswith("channel")}
    properties = metadata | frame_properties | {"name": sequence.name, FINGERPRINT_KEY: fingerprint}
    properties["fps"] = round_fps(metadata.get("fps") or frame_properties.get("fps"))
    write_properties(directory, properties | ({GROUP_KEY: sequence.group} if sequence.group else {}))


def write_jpeg_sequence(directory: Path, frames: Iterable[tuple[Pixels, ArrayLike]], fps: int = DEFAULT_FPS) -> Path:
    """Write generated `frames`, each an RGB or grey image with its box, and return `directory`."""
    pattern = "color/%08d.jpg"
    (directory / "color").mkdir(parents=True, exist_ok=True)
    boxes = []
    for number, (image, box) in enumerate(frames, 1):
        _write_image(image, directory / (pattern % number))
        boxes.append(box)
    np.savetxt(directory / "groundtruth.txt", np.array(boxes), "%.6g", ",")
    write_properties(directory, {"channels.color": pattern, "fps": str(fps)})
    return directory


def compute_fingerprint(channels: Mapping[str, Channel]) -> str:
    """Digest a video's bytes, or the images' sizes and the first one's bytes. Stored task digests include this."""
    digest = hashlib.sha256()
    for name, channel in channels.items():
        paths = list_channel_files(channel)
        with paths[0].open("rb") as first:
            digest.update(hashlib.file_digest(first, "sha256").digest())
        sizes = [path.stat().st_size for path in paths]
        if 0 in sizes:
            raise CocolotError(f"{paths[sizes.index(0)]} is empty. Download or copy it again.")
        digest.update(f"{name}{sizes}".encode())
    return digest.hexdigest()[:DIGEST_LENGTH]


def _write_labels(sequence: Sequence, directory: Path) -> None:
    objects = (*sequence.targets, *sequence.ignored_regions)
    for target in objects:
        name = target.path.name
        if not name.startswith("groundtruth_") or RECT_FILE.fullmatch(name):
            # The toolkit ignores groundtruth.txt if there is any groundtruth_ID.txt.
            name = f"groundtruth_{target.id or 'object'}.txt" if len(objects) > 1 else "groundtruth.txt"
        write_lines(directory / name, format_regions(target.labels))
    for name, flags in sequence.targets[0].labels.tags.items():
        write_lines(directory / f"{name}.tag", (str(int(flag)) for flag in flags))
    for name, values in sequence.values.items():
        write_lines(directory / f"{name}.value", map(str, values))


def write_properties(directory: Path, properties: Mapping[str, str]) -> None:
    write_lines(directory / "sequence", (f"{key}={value}" for key, value in sorted(properties.items())))


def write_lines(path: Path, lines: Iterable[str]) -> None:
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8")


def round_fps(fps: str | None) -> str:
    """The toolkit accepts only an integer frame rate."""
    try:
        return str(max(round(float(fps or DEFAULT_FPS)), 1))
    except ValueError, OverflowError:
        return str(DEFAULT_FPS)


def _link_channels(channels: Mapping[str, Channel], directory: Path) -> dict[str, str]:
    """The size is that of the first channel."""
    properties = {}
    for name, channel in reversed(list(channels.items())):
        paths = list_channel_files(channel)
        properties[f"channels.{name}"] = f"{name}/{_link_images(paths, directory / name)}"
        properties |= _describe_frames(read_image(paths[0]), len(paths))
    return properties


def _link_images(paths: list[Path], link: Path) -> str:
    """Link to the images' directory if a pattern matches exactly these, else to each image. Return the pattern."""
    first = paths[0]
    # The toolkit accepts no other extension, and image decoders go by the contents.
    suffix = ".jpg" if first.suffix.lower() in (".jpg", ".jpeg") else ".png"
    pattern = f"%0{len(first.stem)}d{suffix}"
    matches = all(path == first.with_name(pattern % number) for number, path in enumerate(paths, 1))
    if matches and not first.with_name(pattern % (len(paths) + 1)).exists():
        link.symlink_to(first.parent.resolve(), target_is_directory=True)
        return pattern
    link.mkdir()
    for number, path in enumerate(paths, 1):
        (link / f"{number:08d}{suffix}").symlink_to(path.resolve())
    return f"%08d{suffix}"


def _describe_frames(image: Pixels, frame_count: int) -> dict[str, str]:
    return {"width": str(image.shape[1]), "height": str(image.shape[0]), "length": str(frame_count)}


def _extract_video(sequence: Sequence, video: Path, directory: Path) -> dict[str, str]:
    """PNG keeps the pixels that `cocolot track` decodes. Compression takes most of the time, so threads share it."""
    (directory / "color").mkdir()
    source = Source(video)
    thread_count = Runtime.create().threads
    pending: deque[Future[None]] = deque()
    with ThreadPoolExecutor(thread_count) as executor, closing(source.read_frames()) as frames:
        for index, image in frames:
            if index == 0:
                first_image = image
            elif image.shape[:2] != first_image.shape[:2]:
                raise CocolotError(f"{video} changes its size at frame {index}. Export it at one size.")
            if len(sequence) == 1 or index < len(sequence):
                pending.append(executor.submit(_write_image, image, directory / (EXTRACTED_PATTERN % (index + 1))))
            if len(pending) > 2 * thread_count:
                pending.popleft().result()
        for future in pending:
            future.result()
    sequence.check_frame_count(index + 1)
    fps = str(float(source.frame_rate or 0) or "")
    return {"channels.color": EXTRACTED_PATTERN, "fps": fps, **_describe_frames(first_image, index + 1)}


def _write_image(image: Pixels, path: Path) -> None:
    bgr = cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image
    try:
        path.write_bytes(cv2.imencode(path.suffix, bgr)[1].data)
    except OSError as error:
        raise CocolotError(
            f"{path} cannot be written: {error.strerror}. Frames take up to 1.5 bytes per pixel, so free some space "
            "or use a larger disk."
        ) from None
