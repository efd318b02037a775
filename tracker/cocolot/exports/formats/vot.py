"""Sequences in the VOT toolkit's layout."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from cocolot.data.labels import format_regions
from cocolot.data.layouts.directory import RECT_FILE
from cocolot.data.masks import encode_mask
from cocolot.data.writer import EXTRACTED_PATTERN, round_fps, write_lines, write_properties
from cocolot.errors import CocolotError
from cocolot.exports.images import ImagePaths
from cocolot.exports.indexed_video import sanitize_file_name
from cocolot.exports.tracked_video import TrackedVideo
from cocolot.measures.runs import REGION, UNLABELLED, Labels


def write_vot(video: TrackedVideo, directory: Path) -> ImagePaths:
    """Write list.txt, and a sequence for each frame on which targets are first visible, since trackers start there.

    A sequence ends with the last row of its targets. A frame on which a target has no row is unlabelled.
    """
    track_indices_by_start = defaultdict(list)
    for track_index, track in enumerate(video.tracks):
        if track.visible.any():
            track_indices_by_start[int(track.frame_indices[track.visible][0])].append(track_index)
    if not track_indices_by_start:
        raise CocolotError("No row is visible, and a VOT sequence starts on a visible target. Give another track.")
    image_paths, sequence_names = defaultdict(list), []
    for start, track_indices in sorted(track_indices_by_start.items()):
        frame_indices = range(start, max(video.tracks[index].frame_indices[-1] for index in track_indices) + 1)
        sequence_names.append(f"{video.name}_from{start}" if start else video.name)
        (sequence_directory := directory / sequence_names[-1]).mkdir()
        file_names = _list_label_file_names([video.tracks[index].name for index in track_indices])
        for track_index, file_name in zip(track_indices, file_names, strict=True):
            labels = _create_labels(video, track_index, frame_indices)
            write_lines(sequence_directory / file_name, format_regions(labels))
        properties = {
            "channels.color": EXTRACTED_PATTERN,
            "fps": round_fps(str(float(video.frame_rate))),
            "name": sequence_names[-1],
            "length": str(len(frame_indices)),
            "width": str(video.width),
            "height": str(video.height),
        }
        write_properties(sequence_directory, properties)
        for frame_number, frame_index in enumerate(frame_indices, 1):
            image_paths[frame_index].append(sequence_directory / (EXTRACTED_PATTERN % frame_number))
    write_lines(directory / "list.txt", sequence_names)
    return image_paths


def _create_labels(video: TrackedVideo, track_index: int, frame_indices: range) -> Labels:
    frame_count = len(frame_indices)
    boxes, codes = np.full((frame_count, 4), np.nan), np.full(frame_count, UNLABELLED)
    shapes = np.full(frame_count, None, object)
    for row in video.list_rows(track_index):
        if (index := row.frame_index - frame_indices.start) >= 0:
            codes[index] = REGION
            if row.visible:
                boxes[index] = row.box
            if (mask := video.read_mask(row)) is not None:
                shapes[index] = encode_mask(mask)
    return Labels(video.tracks[track_index].name, boxes, shapes=shapes, codes=codes)


def _list_label_file_names(target_names: list[str]) -> list[str]:
    """The ids are numbered as well if they would otherwise be empty, equal, or read as OTB's layout."""
    if len(target_names) == 1:
        return ["groundtruth.txt"]
    ids = [sanitize_file_name(name) for name in target_names]
    is_reserved = any(not target_id or RECT_FILE.fullmatch(f"groundtruth_{target_id}.txt") for target_id in ids)
    if is_reserved or len({target_id.casefold() for target_id in ids}) < len(ids):
        ids = [f"{number}-{target_id}" for number, target_id in enumerate(ids, 1)]
    return [f"groundtruth_{target_id}.txt" for target_id in ids]
