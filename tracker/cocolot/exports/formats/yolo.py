"""Ultralytics' YOLO format: boxes for detection or, with masks, polygons for segmentation."""

from pathlib import Path

import cv2
import numpy as np
import yaml

from cocolot.data.writer import write_lines
from cocolot.exports.images import ImagePaths, get_image_stem
from cocolot.exports.tracked_video import Row, TrackedVideo
from cocolot.measures.arrays import Flags, Integers


def write_yolo(video: TrackedVideo, directory: Path) -> ImagePaths:
    """Write data.yaml, and a label file for every frame that has a row; it is empty if no target is visible."""
    # Both splits are required. Frames of one video are too alike to be divided between them.
    settings = {"train": "images", "val": "images", "names": dict(enumerate(video.class_names))}
    (directory / "data.yaml").write_text(yaml.safe_dump(settings, sort_keys=False), "ascii")
    (directory / "labels").mkdir()
    image_paths = {}
    for frame_index, rows in video.rows_by_frame.items():
        stem = get_image_stem(video, frame_index)
        write_lines(directory / f"labels/{stem}.txt", (_format_row(video, row) for row in rows if row.visible))
        image_paths[frame_index] = [directory / f"images/{stem}.jpg"]
    return image_paths


def _format_row(video: TrackedVideo, row: Row) -> str:
    x, y, w, h = box = video.clip_box(row.box)
    points = [box.centre, box.size]
    if video.mask_directory:
        mask = video.read_mask(row)
        points = [] if mask is None else _trace_polygon(mask).tolist()
        if len(points) < 3:  # A segmentation data set cannot hold a box, so it becomes a polygon.
            points = [(x, y), (x + w, y), (x + w, y + h), (x, y + h)]
    coordinates = " ".join(f"{left / video.width:.6f} {top / video.height:.6f}" for left, top in points)
    return f"{video.class_names.index(row.track.class_name)} {coordinates}"


def _trace_polygon(mask: Flags) -> Integers:
    """Return the one polygon that the format allows: all contours, holes included, joined by edges of zero width."""
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    polygon, *other_contours = sorted((contour[:, 0].astype(np.int64) for contour in contours), key=len, reverse=True)
    for contour in other_contours:
        index = np.square(polygon - contour.mean(axis=0)).sum(axis=1).argmin()
        start = np.square(contour - polygon[index]).sum(axis=1).argmin()
        polygon = np.vstack([polygon[: index + 1], contour[start:], contour[: start + 1], polygon[index:]])
    return polygon
