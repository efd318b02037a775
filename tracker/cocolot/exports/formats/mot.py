"""A MOTChallenge sequence with its ground truth."""

import csv
from pathlib import Path

from cocolot.data.writer import write_lines
from cocolot.exports.images import ImagePaths
from cocolot.exports.tracked_video import Row, TrackedVideo
from cocolot.media.write.rows import assign_mot_ids
from cocolot.media.write.spreadsheet import escape_formula


def write_mot(video: TrackedVideo, directory: Path) -> ImagePaths:
    """Write gt/gt.txt, gt/labels.txt, seqinfo.ini, and ids.csv, which gives each id's target and class.

    The sequence runs from the video's first frame to the last that has a row. Frames, ids, classes and pixel
    coordinates count from 1.
    """
    names = [track.name for track in video.tracks]
    ids = assign_mot_ids(names)
    if 0 in ids.values():
        ids = {name: track_id for track_id, name in enumerate(names, 1)}

    def format_row(row: Row) -> str:
        box = ",".join(f"{round(value, 4):.10g}" for value in row.box.shifted((1, 1)))
        class_id = video.class_names.index(row.track.class_name) + 1
        return f"{row.frame_index + 1},{ids[row.track.name]},{box},1,{class_id},1"

    (directory / "gt").mkdir()
    rows = (row for frame_rows in video.rows_by_frame.values() for row in frame_rows if row.visible)
    write_lines(directory / "gt/gt.txt", map(format_row, rows))
    write_lines(directory / "gt/labels.txt", video.class_names)
    with (directory / "ids.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["id", "target", "class"])
        for track in video.tracks:
            writer.writerow([ids[track.name], escape_formula(track.name), escape_formula(track.class_name)])
    frame_count = video.last_frame_index + 1
    properties = {
        "name": video.name,
        "imDir": "img1",
        "frameRate": max(round(video.frame_rate), 1),
        "seqLength": frame_count,
        "imWidth": video.width,
        "imHeight": video.height,
        "imExt": ".jpg",
    }
    write_lines(directory / "seqinfo.ini", ["[Sequence]", *(f"{key}={value}" for key, value in properties.items())])
    return {frame_index: [directory / f"img1/{frame_index + 1:06d}.jpg"] for frame_index in range(frame_count)}
