"""Writes a tracked video in one of the export formats."""

import os
from collections.abc import Callable
from pathlib import Path

from cocolot.errors import CocolotError
from cocolot.exports.destination import stage_directory, stage_file
from cocolot.exports.formats.coco import write_coco
from cocolot.exports.formats.cvat import write_cvat
from cocolot.exports.formats.label_studio import write_label_studio
from cocolot.exports.formats.mot import write_mot
from cocolot.exports.formats.trajectory import write_trajectory
from cocolot.exports.formats.vot import write_vot
from cocolot.exports.formats.yolo import write_yolo
from cocolot.exports.images import write_images
from cocolot.exports.tracked_video import TrackedVideo

FORMATS = ("coco", "yolo", "cvat", "label-studio", "mot", "vot", "trajectory")
FORMATS_WITH_MASKS = ("coco", "yolo", "cvat", "vot")
# Each writes labels into a directory, and returns the images that they refer to.
DATASET_WRITERS = {"coco": write_coco, "yolo": write_yolo, "mot": write_mot, "vot": write_vot}


def export_tracks(
    video: TrackedVideo,
    format_name: str,
    output_path: str | os.PathLike[str],
    *,
    include_images: bool = True,
    scale: float | None = None,
    video_url: str | None = None,
    overwrite: bool = False,
    report_progress: Callable[[int], None] = lambda _: None,
) -> None:
    """Write a file for cvat and trajectory, and a directory for the other `FORMATS`. A failure changes nothing.

    `scale` is for trajectory, and `video_url` for label-studio. `report_progress` gets the number of frames passed.
    """
    format_name, output_path = validate_format_name(format_name), Path(output_path).expanduser()
    for option, value, expected_format in (
        ("--scale", scale, "trajectory"),
        ("--video-url", video_url, "label-studio"),
    ):
        if value is not None and format_name != expected_format:
            raise CocolotError(f"{option} applies to --format {expected_format}, not {format_name}. Remove it.")
    if format_name == "cvat":
        with stage_file(output_path, [".xml"], video.input_paths, overwrite=overwrite) as path:
            write_cvat(video, path)
    elif format_name == "trajectory":
        with stage_file(output_path, [".csv"], video.input_paths, overwrite=overwrite) as path:
            write_trajectory(video, path, scale)
    else:
        with stage_directory(output_path, video.input_paths, overwrite=overwrite) as directory:
            if format_name == "label-studio":
                write_label_studio(video, directory, video_url)
            elif (image_paths := DATASET_WRITERS[format_name](video, directory)) and include_images:
                write_images(video, image_paths, report_progress)


def validate_format_name(format_name: str) -> str:
    """Return the item of `FORMATS` that `format_name` spells in any letter case, with or without separators."""
    for name in FORMATS:
        if name.replace("-", "") == "".join(filter(str.isalnum, format_name.lower())):
            return name
    raise CocolotError(f"--format must be one of {', '.join(FORMATS)}, got {format_name!r}.")
