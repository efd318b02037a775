"""A saved track of the two squares in `media_clips`, with its video and masks, in the working directory."""

from pathlib import Path

import numpy as np

from media_clips import HEIGHT, WIDTH, get_true_box, render_scenes, run_command, save_image, save_video

FRAME_COUNT = 10
TARGETS = ("car", "bus")
# The car is absent on frames 3 and 4, the bus starts on frame 2, and frames 0 and 9 are not tracked.
VISIBLE_FRAMES = {"car": [1, 2, 5, 6, 7, 8], "bus": [2, 3, 4, 5, 6, 7, 8]}
EXPECTED_BOXES = {
    (frame_index, name): (x + 0.25, y + 0.5, w, h - 1)
    for target_index, name in enumerate(TARGETS)
    for frame_index in VISIBLE_FRAMES[name]
    for x, y, w, h in [get_true_box(frame_index, target_index)]
}
HEADER = "frame,target,x,y,w,h,confidence,visible"
CLASS_OPTIONS = ("--class", "car=small", "--class", "large")


def create_mask(frame_index, name):
    """Return a square with a hole, and a detached part."""
    x, y, w, h = get_true_box(frame_index, TARGETS.index(name))
    mask = np.zeros((HEIGHT, WIDTH), bool)
    mask[y : y + h, x : x + w - 4] = mask[y : y + 4, x + w - 3 : x + w] = True
    mask[y + 4 : y + 8, x + 2 : x + 6] = False
    return mask


def save_track(rows, header=HEADER):
    Path("track.csv").write_text("".join(f"{line}\n" for line in (header, *rows)), "utf-8")


def save_inputs():
    save_video(Path("video.mp4"), render_scenes(FRAME_COUNT))
    rows = [(index, name, *box, 0.9, 1) for (index, name), box in EXPECTED_BOXES.items()]
    rows += [(index, "car", 60, 40, 12, 12, 0.1, 0) for index in (3, 4)]
    save_track(",".join(map(str, row)) for row in sorted(rows, key=lambda row: (row[0], TARGETS.index(row[1]))))
    for frame_index, name in EXPECTED_BOXES:
        Path("masks", name).mkdir(parents=True, exist_ok=True)
        save_image(Path(f"masks/{name}/{frame_index:08d}.png"), create_mask(frame_index, name) * np.uint8(255))


def run_export(format_name, output_path, *options, video="video.mp4"):
    return run_command("export", "track.csv", "--video", video, "--format", format_name, "--out", output_path, *options)


def run_render(output_path, *options, video="video.mp4"):
    return run_command("render", "track.csv", "--video", video, "--out", output_path, *options)


def read_tree():
    """Return the contents of every file under the working directory, and None for each directory."""
    return {path: path.read_bytes() if path.is_file() else None for path in Path().rglob("*")}
