"""Tiny sequences and workspaces in the toolkit's own layout, and a bare TraX client."""

import os
import subprocess
import sys
from contextlib import contextmanager

import cv2
import numpy as np
import trax
import yaml
from trax.client import Client
from vot.experiment import run_experiment
from vot.region import Mask
from vot.tracker import Trajectory
from vot.workspace import Workspace

from cocolot.toolkit.registry import SERVER, format_registry

WIDTH, HEIGHT, SIDE = 128, 96, 16


class Painter:
    """Bright discs on a dark ground. `lanes` gives each one's corner on each frame, or None where it is away."""

    def __init__(self, *lanes):
        self.lanes = lanes

    def __len__(self):
        return len(self.lanes[0])

    def box(self, index, lane=0):
        corner = self.lanes[lane][index]
        return corner and (*corner, SIDE, SIDE)

    def mask(self, index, lane=0):
        pixels = np.zeros((HEIGHT, WIDTH), np.uint8)
        if corner := self.lanes[lane][index]:
            rows, columns = np.mgrid[:HEIGHT, :WIDTH] + 0.5
            pixels[np.hypot(columns - corner[0] - SIDE / 2, rows - corner[1] - SIDE / 2) <= SIDE / 2] = 1
        return pixels

    def image(self, index):
        image = np.random.default_rng(index).integers(30, 36, (HEIGHT, WIDTH), np.uint8)
        for lane in range(len(self.lanes)):
            image[self.mask(index, lane) > 0] = 230
        return image

    def write(self, folder, labels="box", channels=("color",), pattern="%08d.png", anchors=None):
        for channel in channels:
            (folder / channel).mkdir(parents=True)
            for index in range(len(self)):
                cv2.imwrite(str(folder / channel / (pattern % (index + 1))), self.image(index))
        (folder / "sequence").write_text("".join(f"channels.{name}={name}/{pattern}\n" for name in channels))
        for lane in range(len(self.lanes)):
            name = "groundtruth.txt" if len(self.lanes) == 1 else f"groundtruth_{lane}.txt"
            (folder / name).write_text("".join(f"{self._label(i, lane, labels)}\n" for i in range(len(self))))
        if anchors:
            (folder / "anchor.value").write_text("".join(f"{anchors.get(i, 0)}\n" for i in range(len(self))))
        return folder

    def _label(self, index, lane, kind):
        if not self.box(index, lane):
            return "nan,nan,nan,nan"
        if kind == "mask":
            return Mask(self.mask(index, lane), optimize=True)
        x, y, w, h = self.box(index, lane)
        return ",".join(map(str, (x, y, w, h) if kind == "box" else (x, y, x + w, y, x + w, y + h, x, y + h)))


def lane(length, y=20, away=()):
    return [None if index in away else (20 + 2 * index, y) for index in range(length)]


def make_workspace(folder, stack, painter, trackers=("HotSpot",), name="disc", **options):
    """`stack` is a stock stack's name, or the settings of one experiment called `only`."""
    painter.write(folder / "sequences" / name, **options)
    (folder / "sequences" / "list.txt").write_text(f"{name}\n")
    stack = stack if isinstance(stack, str) else {"experiments": {"only": stack}}
    (folder / "config.yaml").write_text(yaml.safe_dump({"registry": ["trackers.ini"], "stack": stack}))
    (folder / "trackers.ini").write_text(format_registry(trackers))
    return folder


def evaluate(folder, tracker="HotSpot"):
    """What `vot evaluate` does, without a new process. Returns a reader of the trajectories."""
    workspace = Workspace.load(str(folder))
    for experiment in workspace.stack:
        run_experiment(experiment, workspace.registry[tracker], workspace.dataset)

    def read(name="disc_001", experiment="only"):
        found = workspace.stack[experiment]
        return Trajectory.read(found.results(workspace.registry[tracker], next(iter(workspace.dataset))), name)

    return read


def boxes(trajectory):
    return np.array([[r.x, r.y, r.width, r.height] for r in trajectory.regions()[1:]])


class Connection:
    def __init__(self, process):
        self.process = process
        self.log = []
        self.client = Client(stream=(process.stdin.fileno(), process.stdout.fileno()), log=self.log.append)

    def initialize(self, path, *regions):
        return self.client.initialize(self._images(path), [(region, {}) for region in regions], {})[0]

    def frame(self, path, *regions):
        return self.client.frame(self._images(path), {}, [(region, {}) for region in regions])[0]

    def _images(self, path):
        return {channel: trax.FileImage.create(str(path)) for channel in self.client.channels}


@contextmanager
def connect(preset="HotSpot", **variables):
    environment = {**os.environ, "COCOLOT_PRESET": str(preset), **variables}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([sys.executable, "-m", SERVER], env=environment, bufsize=0, **pipes) as process:
        connection = Connection(process)
        try:
            yield connection
        finally:
            connection.client.quit()
            process.wait(60)
