"""COCO's object detection format, with run-length encoded masks."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from cocolot.exports.images import ImagePaths, get_image_stem
from cocolot.exports.tracked_video import Row, TrackedVideo
from cocolot.measures.arrays import Flags


def write_coco(video: TrackedVideo, directory: Path) -> ImagePaths:
    """Write annotations.json for every frame that has a row. Ids count from 1."""
    file_names = {frame_index: f"{get_image_stem(video, frame_index)}.jpg" for frame_index in video.rows_by_frame}
    size = {"width": video.width, "height": video.height}
    document = {
        "info": {"description": f"Tracks in {video.name}"},
        "licenses": [],
        "categories": [
            {"id": class_id, "name": name, "supercategory": ""} for class_id, name in enumerate(video.class_names, 1)
        ],
        "images": [
            {"id": frame_index + 1, "file_name": file_name, **size, "frame_id": frame_index}
            for frame_index, file_name in file_names.items()
        ],
    }
    rows = (row for frame_rows in video.rows_by_frame.values() for row in frame_rows if row.visible)
    with (directory / "annotations.json").open("w", encoding="ascii") as file:
        # The annotations are streamed, since a long video's masks take gigabytes as lists.
        file.write(json.dumps(document).removesuffix("}") + ', "annotations": [')
        for annotation_id, row in enumerate(rows, 1):
            annotation = {"id": annotation_id, **_create_annotation(video, row)}
            file.write(("\n" if annotation_id == 1 else ",\n") + json.dumps(annotation, separators=(",", ":")))
        file.write("\n]}\n")
    return {frame_index: [directory / "images" / file_name] for frame_index, file_name in file_names.items()}


def _create_annotation(video: TrackedVideo, row: Row) -> dict[str, Any]:
    x, y, w, h = (round(value, 4) for value in video.clip_box(row.box))
    annotation = {
        "image_id": row.frame_index + 1,
        "category_id": video.class_names.index(row.track.class_name) + 1,
        "bbox": [x, y, w, h],
        "area": round(w * h, 4),
        "iscrowd": 0,
        "segmentation": [],
        "score": row.confidence,
        "track_id": row.track_index + 1,
        "attributes": {"track_id": row.track_index + 1, "name": row.track.name},
    }
    if (mask := video.read_mask(row)) is not None:
        annotation["segmentation"] = {"size": [video.height, video.width], "counts": _compute_run_lengths(mask)}
        annotation["area"] = int(np.count_nonzero(mask))
    elif video.mask_directory:
        annotation["segmentation"] = [[x, y, x + w, y, x + w, y + h, x, y + h]]
    return annotation


def _compute_run_lengths(mask: Flags) -> list[int]:
    """Return the column-major run lengths of a mask that is not empty, starting with the background."""
    first_column, last_column = np.flatnonzero(mask.any(axis=0))[[0, -1]]
    pixels = mask[:, first_column : last_column + 1].ravel(order="F")
    run_ends = np.flatnonzero(np.diff(pixels, prepend=False, append=False)) + first_column * mask.shape[0]
    return np.trim_zeros(np.diff(run_ends, prepend=0, append=mask.size), "b").tolist()
