"""Labels, runs and workspaces whose scores can be worked out by hand."""

import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import yaml

from cocolot.data.labels import format_regions
from cocolot.measures.runs import FAILURE, REGION, SKIPPED, START, Labels, Run

TRUTH = (20.0, 20.0, 20.0, 20.0)
NAN_BOX = (np.nan,) * 4
CODES = {"-": SKIPPED, "S": START, "F": FAILURE}
STACKS = Path(__file__).parents[1] / "tracker/cocolot/toolkit/workspace/stacks"


def build_box(overlap):
    """The left part of TRUTH, or for 0 a box beside it."""
    return (20.0, 20.0, 20.0 * overlap, 20.0) if overlap else (50.0, 40.0, 10.0, 10.0)


def build_labels(visible, name="seq", **tags):
    boxes = np.array([TRUTH if flag else NAN_BOX for flag in visible])
    return Labels(name, boxes, {tag: np.array(flags, bool) for tag, flags in tags.items()})


def build_run(frames, confidence=None, labels=None, seconds=None):
    """Each of `frames` is an overlap, or S for a start, F for a failure or - for a skipped frame."""
    boxes = np.array([NAN_BOX if frame in CODES else build_box(frame) for frame in frames])
    codes = np.array([CODES.get(frame, REGION) for frame in frames])
    values = [None if given is None else np.array(given, float) for given in (confidence, seconds)]
    return Run(labels or build_labels([1] * len(frames)), boxes, codes, *values)


def write_labels(directory, labels, images=False):
    directory.mkdir(parents=True)
    (directory / "groundtruth.txt").write_text("".join(f"{line}\n" for line in format_regions(labels)))
    for tag, flags in labels.tags.items():
        np.savetxt(directory / f"{tag}.tag", flags, "%d")
    (directory / "sequence").write_text(f"channels.color=color/%08d.png\nlength={len(labels)}\nwidth=80\nheight=60\n")
    if images:
        (directory / "color").mkdir()
        for index in range(len(labels)):
            cv2.imwrite(str(directory / f"color/{index + 1:08d}.png"), np.full((60, 80), 300 * index, np.uint16))


def write_run(directory, run, repetition=1, suffix=".txt"):
    """With the toolkit's own writer."""
    from vot.region import Special
    from vot.region.io import write_trajectory
    from vot.region.shapes import Rectangle

    stem = directory / run.labels.name / f"{run.labels.name}_{repetition:03d}"
    stem.parent.mkdir(parents=True, exist_ok=True)
    rows = zip(run.boxes, run.codes.tolist(), strict=True)
    write_trajectory(f"{stem}{suffix}", [Rectangle(*box) if code == REGION else Special(code) for box, code in rows])
    for name, values in (("confidence", run.stated_confidence), ("time", run.seconds)):
        if values is not None:
            Path(f"{stem}_{name}.value").write_text("".join("\n" if np.isnan(v) else f"{v}\n" for v in values))


def write_csv(path, run):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, np.c_[run.boxes, run.confidence], "%g", ",", header="x,y,w,h,confidence", comments="")


def write_workspace(directory, stack, experiment, trackers, images=False):
    """`stack` is one of ours, a stock name or a mapping; `trackers` holds each one's results."""
    labels = [runs[0].labels for runs in next(iter(trackers.values()))]
    for sequence in labels:
        write_labels(directory / "sequences" / sequence.name, sequence, images)
    (directory / "sequences/list.txt").write_text("".join(f"{sequence.name}\n" for sequence in labels))
    stack = str(STACKS / f"{stack}.yaml") if stack in ("longterm", "thermal") else stack
    (directory / "config.yaml").write_text(yaml.safe_dump({"registry": ["./trackers.ini"], "stack": stack}))
    (directory / "trackers.ini").write_text(
        "".join(f"[{name}]\ncommand = none\nprotocol = trax\n" for name in trackers)
    )
    (directory / "cache").mkdir()
    (directory / "cache/efo_21x21_seconds.txt").write_text("0.25\n")
    for name, results in trackers.items():
        for runs in results:
            for repetition, run in enumerate(runs, 1):
                write_run(directory / "results" / name / experiment, run, repetition, ".bin")
    return directory


def build_long_term_results():
    """The best threshold is 0.6, with precision (0.75 + 1) / 2 and recall (0.5 + 0.5) / 2."""
    first = build_run(["S", 1, 0.5, 0, 0], [np.nan, 0.9, 0.6, 0.3, 0.3], build_labels([1, 1, 1, 1, 0], "first"))
    second = build_run(["S", 1, 0], [np.nan, 0.8, 0.2], build_labels([1, 1, 1], "second"))
    return [[first], [second]]


def build_reset_results():
    """Two trackers on sequences of 30 and 40 frames: one fails three times, the other never."""
    short = build_labels([1] * 30, "short", occlusion=[0] * 12 + [1] * 6 + [0] * 12)
    long = build_labels([1] * 40, "long", occlusion=[0] * 40)
    lost = ["S", *[0.5] * 13, "F", *"----"]
    failing = [
        [build_run([*lost, "S", *[0.5] * 10], labels=short, seconds=[0.1] * 30)],
        [build_run([*lost, *lost, "S", 0.5], labels=long, seconds=[0.1] * 40)],
    ]
    steady = [[build_run(["S", *[0.75] * (len(s) - 1)], labels=s, seconds=[0.01] * len(s))] for s in (short, long)]
    return {"Shaky": failing, "Steady": steady}


def cocolot(*arguments, cwd=None):
    command = [sys.executable, "-m", "cocolot", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", cwd=cwd, check=False)
