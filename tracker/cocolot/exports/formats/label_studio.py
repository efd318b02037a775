"""Label Studio's task for video object tracking, and its labelling configuration."""

import json
from pathlib import Path
from typing import Any
from urllib.parse import quote
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import numpy as np

from cocolot import __version__
from cocolot.errors import CocolotError
from cocolot.exports.tracked_video import Row, TrackedVideo
from cocolot.exports.tracks import find_run_ends

LOCAL_FILE_PREFIX = "/data/local-files/?d="


def write_label_studio(video: TrackedVideo, directory: Path, video_url: str | None = None) -> None:
    """Write tasks.json, with the tracks as a prediction, and config.xml. `video_url` defaults to local storage."""
    if video.source.video is None:
        raise CocolotError(
            f"label-studio needs a video file, but {video.path} holds images. Use --format coco or yolo."
        )
    # Label Studio's frames are a grid of constant rate, from 1. Each shows the source's frame at its time.
    frame_rate = float(video.frame_rate)
    frame_count = round(video.times[-1] * frame_rate) + 1
    frame_indices = (np.searchsorted(video.times, (np.arange(frame_count) + 0.5) / frame_rate, "right") - 1).tolist()
    regions = []
    for track_index, track in enumerate(video.tracks):
        rows = {row.frame_index: row for row in video.list_rows(track_index) if row.visible}
        keyframes = {number: rows[index] for number, index in enumerate(frame_indices, 1) if index in rows}
        value = {
            "labels": [track.class_name],
            "framesCount": frame_count,
            "duration": frame_count / frame_rate,
            "sequence": [
                _create_keyframe(video, row, number, not is_run_end)
                for (number, row), is_run_end in zip(keyframes.items(), find_run_ends([*keyframes]), strict=True)
            ],
        }
        if keyframes:
            region = {
                "id": f"track-{track_index + 1}",
                "type": "videorectangle",
                "from_name": "box",
                "to_name": "video",
            }
            regions.append(region | {"meta": {"text": [track.name]}, "value": value})
    task = {
        "data": {"video": video_url or LOCAL_FILE_PREFIX + quote(video.path.name, errors="surrogateescape")},
        "predictions": [{"model_version": f"CoCoLoT {__version__}", "result": regions}],
    }
    (directory / "tasks.json").write_text(json.dumps([task]) + "\n", "ascii")
    _create_configuration(video).write(directory / "config.xml", encoding="utf-8", xml_declaration=False)


def _create_keyframe(video: TrackedVideo, row: Row, frame_number: int, is_continued: bool) -> dict[str, Any]:
    """Coordinates are percentages of the frame. `enabled` interpolates up to the next keyframe."""
    x, y, w, h = video.clip_box(row.box)
    fractions = {"x": x / video.width, "y": y / video.height, "width": w / video.width, "height": h / video.height}
    return {
        "frame": frame_number,
        "time": round(frame_number / float(video.frame_rate), 6),
        "enabled": is_continued,
        "rotation": 0,
        **{name: round(100 * fraction, 6) for name, fraction in fractions.items()},
    }


def _create_configuration(video: TrackedVideo) -> ElementTree:
    view = Element("View")
    SubElement(view, "Video", name="video", value="$video", framerate=str(float(video.frame_rate)))
    SubElement(view, "VideoRectangle", name="box", toName="video")
    labels = SubElement(view, "Labels", name="videoLabels", toName="video", allowEmpty="true")
    for class_name in video.class_names:
        SubElement(labels, "Label", value=class_name)
    indent(view)
    return ElementTree(view)
