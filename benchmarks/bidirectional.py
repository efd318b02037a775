"""Times `cocolot track --bidirectional` beside a forward run, on 100 and on 10,000 tiny frames with HotSpot.

Usage: python benchmarks/bidirectional.py [FRAME_COUNT ...]

Boxes are given at one and two thirds of an H.264 video. Each run is a process of its own, whose processor time is
counted from after its imports.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
import numpy as np
from tabulate import tabulate


def get_true_box(frame_index: int) -> tuple[int, int, int, int]:
    return 6 + abs(frame_index % 80 - 40), 20, 10, 10


def write_video(path: Path, frame_count: int) -> None:
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 25, width=64, height=48)
        for x, y, w, h in map(get_true_box, range(frame_count)):
            image = np.full((48, 64, 3), 40, np.uint8)
            image[y : y + h, x : x + w] = 240
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image)))
        container.mux(stream.encode())


def measure_run(directory: Path, frame_count: int, bidirectional: bool) -> None:
    """Print the processor seconds and the peak resident megabytes."""
    from cocolot import Tracker
    from cocolot.labelling.arguments import TrackArguments
    from cocolot.labelling.command import TrackCommand
    from cocolot.media.write.outputs import Outputs

    frame_indices = [frame_count // 3, 2 * frame_count // 3] if bidirectional else [0]
    boxes = [f"it={','.join(map(str, get_true_box(index)))}@{index}" for index in frame_indices]
    outputs = Outputs(directory / "track.csv", overwrite=True)
    arguments = TrackArguments(
        str(directory / "a.mp4"), outputs, {"--box": boxes}, bidirectional=bidirectional, preset="HotSpot", quiet=True
    )
    Tracker("HotSpot")
    start_time = time.process_time()
    TrackCommand(arguments).run()
    print(time.process_time() - start_time, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
    boxes_found = np.loadtxt(directory / "track.csv", delimiter=",", skiprows=1, usecols=range(2, 6))
    np.testing.assert_allclose(boxes_found, list(map(get_true_box, range(frame_count))), atol=3)


def main() -> None:
    if sys.argv[1:2] == ["--measure"]:
        return measure_run(Path(sys.argv[2]), int(sys.argv[3]), sys.argv[4] == "bidirectional")
    rows = []
    for frame_count in map(int, sys.argv[1:] or (100, 10_000)):
        with tempfile.TemporaryDirectory() as directory:
            write_video(Path(directory, "a.mp4"), frame_count)
            for mode in ("forward", "bidirectional"):
                command = [sys.executable, __file__, "--measure", directory, str(frame_count), mode]
                seconds, megabytes = map(float, subprocess.check_output(command).split())
                rows.append([frame_count, mode, 1000 * seconds / frame_count, megabytes])
    print(tabulate(rows, ["Frames", "Mode", "Processor ms a frame", "Peak MB"], floatfmt=".2f"))


if __name__ == "__main__":
    main()
