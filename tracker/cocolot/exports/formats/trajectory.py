"""Each target's centre, speed and distance travelled, as CSV."""

import csv
import math
from pathlib import Path

import numpy as np

from cocolot.errors import CocolotError
from cocolot.exports.tracked_video import TrackedVideo
from cocolot.exports.tracks import Track
from cocolot.measures.arrays import Floats
from cocolot.media.write.spreadsheet import escape_formula

COLUMNS = ("frame", "target", "class", "time", "center_x", "center_y", "speed", "distance")


def write_trajectory(video: TrackedVideo, path: Path, scale: float | None = None) -> None:
    """Write a row for each row of the tracks, by target. Lengths are in pixels, multiplied by `scale`.

    `scale` is a pixel's height; its width follows from the video's pixel aspect ratio.
    """
    if video.source.video is None and video.fps is None:
        raise CocolotError(f"Speeds need frame times, and the images of {video.path} have none. Give --fps.")
    if scale is not None and not 0 < scale < math.inf:
        raise CocolotError(f"--scale must be a length per pixel > 0, got {scale:g}.")
    pixel_size = (scale * float(video.source.display_tags.sample_aspect_ratio), scale) if scale else (1.0, 1.0)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(COLUMNS)
        for track in video.tracks:
            names = escape_formula(track.name), escape_formula(track.class_name)
            trajectory = compute_trajectory(track, video.times, pixel_size)
            writer.writerows(
                (frame_index, *names, *("" if math.isnan(value) else f"{value:.10g}" for value in values))
                for frame_index, values in zip(track.frame_indices.tolist(), trajectory.tolist(), strict=True)
            )


def compute_trajectory(track: Track, frame_times: Floats, pixel_size: tuple[float, float] = (1.0, 1.0)) -> Floats:
    """Return `(time, center_x, center_y, speed, distance)` for each row; all but the time are NaN unless visible.

    The speed is the step from the previous row over the time between them, and NaN after a gap. The distance is the
    sum of the steps, so it omits any movement during a gap.
    """
    times = frame_times[track.frame_indices]
    centers = np.where(track.visible[:, None], track.boxes[:, :2] + track.boxes[:, 2:] / 2, np.nan) * pixel_size
    steps = np.hypot(*np.diff(centers, axis=0, prepend=np.nan).T)
    distances = np.where(track.visible, np.nancumsum(steps), np.nan)
    return np.column_stack([times, centers, steps / np.diff(times, prepend=np.nan), distances])
