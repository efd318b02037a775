"""Times each export and each rendering on a short and a long video.

Usage: python benchmarks/exports.py [FRAME_COUNT ...]

The video has two targets in frames of 160x120 pixels, so that the image codecs do not hide the rest. Each time is
processor time per frame, in this process: opening the video, and writing labels and images. Reading the CSV file,
which all of them need, has its own row.
"""

import shutil
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from pathlib import Path

import av
import cv2
import numpy as np
from tabulate import tabulate

from cocolot.exports.blur import Blur
from cocolot.exports.export import FORMATS, FORMATS_WITH_MASKS, export_tracks
from cocolot.exports.render import render_video
from cocolot.exports.tracked_video import TrackedVideo
from cocolot.exports.tracks import Track, read_tracks
from cocolot.media.read.display import DisplayTags
from cocolot.media.write.encoder import VideoEncoder, VideoSettings

WIDTH, HEIGHT, RADIUS = 160, 120, 12
TARGET_HEIGHTS = {"upper": 30, "lower": 90}
OUTPUT_NAMES = {"cvat": "labels.xml", "trajectory": "trajectory.csv"}


def write_inputs(directory: Path, frame_count: int) -> None:
    """Write video.mp4, track.csv and masks/ for two discs that move back and forth."""
    lines = ["frame,target,x,y,w,h,confidence,visible"]
    with av.open(directory / "video.mp4", "w") as container:
        encoder = VideoEncoder(container, ".mp4", VideoSettings((WIDTH, HEIGHT), Fraction(25), DisplayTags()))
        for frame_index in range(frame_count):
            image, x = np.full((HEIGHT, WIDTH, 3), 40, np.uint8), 30 + abs(frame_index % 200 - 100)
            for name, y in TARGET_HEIGHTS.items():
                cv2.circle(image, (x, y), RADIUS, (250, 220, 180), cv2.FILLED)
                mask = cv2.circle(np.zeros((HEIGHT, WIDTH), np.uint8), (x, y), RADIUS, (255,), cv2.FILLED)
                (directory / "masks" / name).mkdir(parents=True, exist_ok=True)
                cv2.imwrite(directory / f"masks/{name}/{frame_index:08d}.png", mask)
                lines.append(f"{frame_index},{name},{x - RADIUS}.25,{y - RADIUS}.5,24.1,24.2,0.9,1")
            frame = encoder.convert_image(image)
            frame.pts = frame_index
            container.mux(encoder.stream.encode(frame))
        container.mux(encoder.stream.encode(None))
    (directory / "track.csv").write_text("\n".join(lines) + "\n")


def write_output(directory: Path, tracks: list[Track], name: str, has_masks: bool) -> None:
    mask_directory = directory / "masks" if has_masks else None
    video = TrackedVideo(tracks, directory / "video.mp4", mask_directory=mask_directory)
    if name in FORMATS:
        export_tracks(video, name, directory / "out" / OUTPUT_NAMES.get(name, name))
    else:
        render_video(video, directory / "out/video.mp4", blur=Blur(video) if name == "blur" else None)


def measure_times(frame_count: int) -> dict[str, float]:
    """Return each task's milliseconds per frame."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        write_inputs(directory := Path(temporary_directory), frame_count)
        write = partial(write_output, directory, read_tracks(directory / "track.csv"))
        tasks: dict[str, Callable[[], object]] = {"reading the track": partial(read_tracks, directory / "track.csv")}
        tasks |= {name: partial(write, name, False) for name in (*FORMATS, "overlay", "blur")}
        tasks |= {f"{name}, masks": partial(write, name, True) for name in FORMATS_WITH_MASKS}
        times = {}
        for name, run_task in tasks.items():
            start = time.process_time()
            run_task()
            times[name] = 1000 * (time.process_time() - start) / frame_count
            shutil.rmtree(directory / "out", ignore_errors=True)
    return times


def main() -> None:
    frame_counts = [int(argument) for argument in sys.argv[1:]] or [100, 10_000]
    measure_times(5)  # The first calls import modules and load codecs.
    rows = defaultdict(list)
    for frame_count in frame_counts:
        for name, milliseconds in measure_times(frame_count).items():
            rows[name].append(milliseconds)
    headers = ["ms per frame", *(f"{frame_count:,} frames" for frame_count in frame_counts)]
    print(tabulate([[name, *values] for name, values in rows.items()], headers, floatfmt=".2f"))


if __name__ == "__main__":
    main()
