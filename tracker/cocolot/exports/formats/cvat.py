"""The format "CVAT for video 1.1"."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from cocolot.data.masks import encode_mask
from cocolot.exports.tracked_video import Row, TrackedVideo
from cocolot.exports.tracks import find_run_ends

# A shape's tag, frame number and geometry.
type Shape = tuple[str, int, dict[str, str]]


def write_cvat(video: TrackedVideo, path: Path) -> None:
    """Write a track of boxes for each target. CVAT has no tracks of masks, so each mask is a track of one frame.

    A target's boxes and masks share a group, and have its name as an attribute.
    """
    # CVAT numbers the frames that it decodes, without gaps.
    frame_numbers = {frame_index: number for number, frame_index in enumerate(video.stored_frame_indices)}
    track_ids = count()
    with path.open("w", encoding="utf-8") as file:
        file.write('<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n<version>1.1</version>\n')
        file.write(_serialize_element(_create_metadata(video, len(frame_numbers))))
        for track_index in range(len(video.tracks)):
            rows = [row for row in video.list_rows(track_index) if row.visible and row.frame_index in frame_numbers]
            for shapes in _list_shape_tracks(video, rows, frame_numbers):
                file.write(_serialize_element(_create_track(next(track_ids), rows[0], shapes, len(frame_numbers))))
        file.write("</annotations>\n")


def _list_shape_tracks(video: TrackedVideo, rows: list[Row], frame_numbers: dict[int, int]) -> Iterator[list[Shape]]:
    boxes = []
    for row in rows:
        x, y, w, h = video.clip_box(row.box)
        corners = {"xtl": f"{x:.2f}", "ytl": f"{y:.2f}", "xbr": f"{x + w:.2f}", "ybr": f"{y + h:.2f}"}
        boxes.append(("box", frame_numbers[row.frame_index], corners))
    if boxes:
        yield boxes
    for row in rows:
        if (pixels := video.read_mask(row)) is not None:
            mask = encode_mask(pixels)
            window = {"left": str(mask.x), "top": str(mask.y), "width": str(mask.width), "height": str(mask.height)}
            run_lengths = ", ".join(map(str, mask.run_lengths.tolist()))
            yield [("mask", frame_numbers[row.frame_index], {"rle": run_lengths, **window})]


def _create_track(track_id: int, row: Row, shapes: list[Shape], frame_count: int) -> Element:
    track = Element("track", id=str(track_id), label=row.track.class_name, source="auto")
    track.set("group_id", str(row.track_index + 1))
    for (tag, number, geometry), is_run_end in zip(shapes, find_run_ends([shape[1] for shape in shapes]), strict=True):
        # CVAT extends a shape over the following frames, up to one that is marked as outside.
        for outside in range(2 if is_run_end and number + 1 < frame_count else 1):
            flags = {"frame": str(number + outside), "keyframe": "1", "outside": str(outside), "occluded": "0"}
            shape = SubElement(track, tag, flags | geometry, z_order="0")
            SubElement(shape, "attribute", name="name").text = row.track.name
    return track


def _create_metadata(video: TrackedVideo, frame_count: int) -> Element:
    metadata = Element("meta")
    task = _append_fields(metadata, "task", name=video.name, size=frame_count, mode="interpolation", overlap=0)
    _append_fields(task, "original_size", width=video.width, height=video.height)
    labels = SubElement(task, "labels")
    for class_name in video.class_names:
        attributes = SubElement(_append_fields(labels, "label", name=class_name, type="any"), "attributes")
        _append_fields(
            attributes, "attribute", name="name", mutable=False, input_type="text", default_value="", values=""
        )
    return metadata


def _append_fields(parent: Element, tag: str, **fields: object) -> Element:
    element = SubElement(parent, tag)
    for name, value in fields.items():
        SubElement(element, name).text = str(value)
    return element


def _serialize_element(element: Element) -> str:
    indent(element)
    return tostring(element, encoding="unicode") + "\n"
