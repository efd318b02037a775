"""Times steps and jumps on the review page, in Chromium, in a ten-minute 1080p video: idle and while tracking.

Usage: python benchmarks/review.py CLIP X,Y,W,H [--minutes 10] [--directory DIRECTORY]

The first 250 frames of CLIP are encoded as one group of pictures of H.264 at 8 Mbit/s, which is then repeated. X,Y,W,H
is a target on the first frame, in 1080p. Each time runs from the key or the input, through the server, to the first
paint of the exact frame; "full resolution" continues until a preview has been replaced.
"""

import argparse
import os
import random
import sys
import tempfile
import time
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from playwright.sync_api import expect
from tabulate import tabulate

from cocolot.media.frames import Source

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from review_page import ReviewPage, launch_browser, launch_review

WIDTH, HEIGHT, FRAME_RATE, KEYFRAME_INTERVAL = 1920, 1080, 30, 250
JUMP_COUNT, STEP_COUNT, STEP_PAUSE_SECONDS = 30, 60, 0.2
# Resolves to the milliseconds until the frame is first painted, and, with `waitsForFull`, until it is at full size.
MEASURE_SEEK = """async ([frameIndex, key, waitsForFull]) => {
  const { dataset } = document.getElementById("viewer");
  const waitForPaint = async (condition) => {
    while (!condition()) await new Promise(requestAnimationFrame);
    await new Promise((resolve) => setTimeout(resolve));
    return performance.now() - startTime;
  };
  const input = document.getElementById("frame-index");
  const startTime = performance.now();
  if (key) document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  else Object.assign(input, { value: frameIndex }).dispatchEvent(new Event("change"));
  const firstTime = await waitForPaint(() => dataset.frameIndex === String(frameIndex));
  return [firstTime, waitsForFull && (await waitForPaint(() => dataset.isPreview === "false"))];
}"""
# Resolves to the milliseconds until a new name is saved, read back and shown.
MEASURE_RENAME = """async (name) => {
  const startTime = performance.now();
  Object.assign(document.getElementById("target-name"), { value: name }).dispatchEvent(new Event("change"));
  while (document.querySelector(".name").textContent !== name) await new Promise(requestAnimationFrame);
  return performance.now() - startTime;
}"""


def write_segment(path: Path, clip_path: Path) -> None:
    with av.open(str(path), "w") as container:
        options = {"preset": "veryfast", "g": str(KEYFRAME_INTERVAL), "sc_threshold": "0"}
        stream = container.add_stream("libx264", FRAME_RATE, options, width=WIDTH, height=HEIGHT, bit_rate=8_000_000)
        for _, image in Source(clip_path).read_frames(0, KEYFRAME_INTERVAL - 1):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image)))
        container.mux(stream.encode())


def repeat_segment(path: Path, segment_path: Path, repeat_count: int) -> None:
    with av.open(str(path), "w") as output:
        stream = None
        for repeat_index in range(repeat_count):
            with av.open(str(segment_path)) as segment:
                source_stream = segment.streams.video[0]
                stream = stream or output.add_stream_from_template(source_stream)
                offset = int(Fraction(repeat_index * KEYFRAME_INTERVAL, FRAME_RATE) / source_stream.time_base)
                for packet in segment.demux(source_stream):
                    if packet.size:
                        packet.pts, packet.dts, packet.stream = packet.pts + offset, packet.dts + offset, stream
                        output.mux(packet)


def measure_navigation(page: ReviewPage, frame_indices: list[int]) -> Iterator[tuple[str, list[float]]]:
    """The steps backward begin after the last jump, and cross a keyframe."""
    jumps = [page.page.evaluate(MEASURE_SEEK, [frame_index, None, True]) for frame_index in frame_indices]
    yield "Jump", [first_time for first_time, _ in jumps]
    yield "Jump, full resolution", [full_time for _, full_time in jumps]
    frame_index = frame_indices[0] // KEYFRAME_INTERVAL * KEYFRAME_INTERVAL + STEP_COUNT // 2
    for label, key, offset in (("Step backward", "ArrowLeft", -1), ("Step forward", "ArrowRight", 1)):
        frame_index += KEYFRAME_INTERVAL
        page.page.evaluate(MEASURE_SEEK, [frame_index, None, True])
        times = []
        for _ in range(STEP_COUNT):
            time.sleep(STEP_PAUSE_SECONDS)
            frame_index += offset
            times.append(page.page.evaluate(MEASURE_SEEK, [frame_index, key, False])[0])
        yield label, times


def measure_page(page: ReviewPage, frame_count: int, box: list[float]) -> Iterator[tuple[str, str, list[float]]]:
    generator, start_time = random.Random(0), time.monotonic()

    def choose_frames(count: int, start: int = 0) -> list[int]:
        return generator.sample(range(start, frame_count - 3 * KEYFRAME_INTERVAL), count)

    expect(page["#activity-text"]).to_contain_text("Preparing")
    for label, times in measure_navigation(page, choose_frames(JUMP_COUNT // 3, frame_count // 4)):
        yield "Before previews", label, times
    expect(page["#activity-text"]).to_be_empty(timeout=0)
    print(f"The previews took {time.monotonic() - start_time:.0f} s.", file=sys.stderr)
    for label, times in measure_navigation(page, choose_frames(JUMP_COUNT)):
        yield "Idle", label, times
    page.seek_frame(0)
    page.drag_box(*box)
    expect(page["#activity-text"]).to_contain_text("Tracking")
    for label, times in measure_navigation(page, choose_frames(JUMP_COUNT)):
        yield "Tracking", label, times
    yield "Tracking", "Save a rename", [page.page.evaluate(MEASURE_RENAME, f"name {index}") for index in range(20)]
    expect(page["#stop"]).to_be_visible()
    print(page["#activity-text"].text_content(), file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", type=Path)
    parser.add_argument("box", type=lambda text: [float(value) for value in text.split(",")])
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--directory", type=Path, help="Keeps the encoded segment here for the next run.")
    arguments = parser.parse_args()
    repeat_count = round(arguments.minutes * 60 * FRAME_RATE / KEYFRAME_INTERVAL)
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        video_path, segment_path = Path(directory, "video.mp4"), Path(arguments.directory or directory, "segment.mp4")
        if not segment_path.exists():
            write_segment(segment_path, arguments.clip)
        repeat_segment(video_path, segment_path, repeat_count)
        with launch_browser() as browser, launch_review(video_path) as (_, url):
            page = ReviewPage(browser, url, (WIDTH, HEIGHT))
            for state, label, times in measure_page(page, repeat_count * KEYFRAME_INTERVAL, arguments.box):
                rows.append([state, label, len(times), *np.percentile(times, (50, 95)), os.getloadavg()[0]])
                print(*rows[-1], file=sys.stderr)
    print(tabulate(rows, ["State", "Action", "Count", "Median ms", "95% ms", "Load average"], floatfmt=".0f"))


if __name__ == "__main__":
    main()
