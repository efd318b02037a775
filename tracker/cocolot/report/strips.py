"""Frame strips: a row of frames or crops, with the label and every tracker's box."""

import base64
import io
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox, TransformedBbox
from PIL import Image

from cocolot.geometry.box import Box
from cocolot.geometry.frame import Frame, Pixels
from cocolot.measures.arrays import Floats
from cocolot.measures.regions import Regions
from cocolot.measures.runs import Run
from cocolot.report.figures import Plot, Plotter, apply_style, export_figure, shorten_name

TILE_COUNT = 6
TILE_SIZE = 240
TILE_GAP = 6
STRIP_INCHES = 11
LABEL_COLOUR = "#20e050"
# A crop's side, in multiples of the target's longer side: the least, and the most that a nearby box may widen it to.
MIN_CROP_FACTOR, MAX_CROP_FACTOR = 2.5, 6
MIN_CROP_SIZE = 48
UNIT_SQUARE = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
EMBEDDED_PNG = re.compile(rb'data:image/png;base64,([^"]+)')


class Tile(NamedTuple):
    """`image` is the 8-bit RGB content of `window`, a box in the frame's pixels."""

    frame_index: int
    window: Box
    image: Pixels


def create_tile(frame_index: int, image: Pixels, run: Run | None = None) -> Tile:
    """Return the whole frame or, given a `run`, a close crop of the target and of that run's box."""
    frame = Frame(image)
    if frame.deep:
        black, white = np.nanpercentile(frame.raw, (0.5, 99.5))
        frame.levels = (black, max(white, black + 1))
    window = frame.box if run is None else compute_crop(run, frame_index, frame.box)
    x, y, width, height = map(int, window)
    scale_factor = TILE_SIZE / max(width, height)
    size = max(round(width * scale_factor), 1), max(round(height * scale_factor), 1)
    interpolation = cv2.INTER_AREA if scale_factor < 1 else cv2.INTER_CUBIC
    pixels = cv2.resize(frame.rgb[y : y + height, x : x + width], size, interpolation=interpolation)
    return Tile(frame_index, window, np.asarray(pixels, np.uint8))


def compute_crop(run: Run, frame_index: int, frame_box: Box) -> Box:
    """Return a square inside the frame around the label, widened to the run's box if that is near.

    Where the target is absent, it surrounds the run's box, or else the last label.
    """
    candidates = [run.labels.boxes[frame_index], run.boxes[frame_index], *run.labels.boxes[frame_index::-1], frame_box]
    target = Box(*next(box for box in candidates if not np.isnan(box[0])))
    centre, side = np.array(target.centre), MIN_CROP_FACTOR * max(target.size)
    boxes = np.array([target, run.boxes[frame_index]])
    low, high = np.nanmin(boxes[:, :2], axis=0), np.nanmax(boxes[:, :2] + boxes[:, 2:], axis=0)
    if (joint_side := 1.2 * (high - low).max()) <= MAX_CROP_FACTOR * max(target.size):
        centre, side = (low + high) / 2, max(side, joint_side)
    size = np.minimum(max(round(side), MIN_CROP_SIZE), frame_box.size)
    corner = np.clip((centre - size / 2).round(), 0, frame_box.size - size)
    return Box(*corner.tolist(), *size.tolist())


def plot_strip(
    key: str, title: str, tiles: list[Tile], runs: Mapping[str, Run], threshold: float, plotter: Plotter
) -> Plot:
    """A box reported with a confidence below `threshold` is dotted.

    A tracker's marker is at its box's top left corner, or on the tile's edge in the direction of a box outside it.
    """
    width = TILE_COUNT * (TILE_SIZE + TILE_GAP)
    canvas = np.full((max(len(tile.image) for tile in tiles), width, 3), 255, np.uint8)
    names = ["Label", *map(shorten_name, runs)]
    column_count = max(1, 150 // (max(map(len, names)) + 7))
    image_inches = STRIP_INCHES * len(canvas) / width
    footer_inches = 0.2 + 0.2 * np.ceil(len(names) / column_count)
    height_inches = image_inches + footer_inches + 0.05
    with apply_style():
        figure = Figure((STRIP_INCHES, height_inches))
        axes = figure.add_axes((0.004, footer_inches / height_inches, 0.996, image_inches / height_inches))
        axes.set_axis_off()
        markers: dict[str, list[Floats]] = {name: [] for name in runs}
        for position, (frame_index, window, image) in enumerate(tiles):
            left, size = position * (TILE_SIZE + TILE_GAP), np.array(image.shape[1::-1])
            canvas[: size[1], left : left + size[0]] = image
            scale = size / window.size
            offset = (left, 0) - scale * window[:2]
            outlines, styles = [], []
            if (label := _get_outline(next(iter(runs.values())).labels, frame_index)) is not None:
                outlines.append(label * scale + offset)
                styles.append((LABEL_COLOUR, 2.6, "-"))
            for name, run in runs.items():
                if (outline := _get_outline(run, frame_index)) is not None:
                    outlines.append(outline * scale + offset)
                    styles.append(
                        (plotter.colours[name], 1.4, "-" if run.confidence[frame_index] >= threshold else ":")
                    )
                    markers[name].append(np.clip(outlines[-1][0], (left + 5, 5), size + np.array((left - 5, -5))))
            if outlines:
                colours, widths, line_styles = map(list, zip(*styles, strict=True))
                lines = LineCollection(outlines, colors=colours, linewidths=widths, linestyles=line_styles)
                axes.add_collection(lines, autolim=False)
                lines.set_clip_box(TransformedBbox(Bbox.from_bounds(left, 0, *size), axes.transData))
            axes.text(left, len(canvas) + 5, f"Frame {frame_index}", va="top", fontsize=8, color="#59636e")
        handles = [Line2D([], [], color=LABEL_COLOUR, linewidth=2.6)]
        for name, points in markers.items():
            style = plotter.get_marker_style(name, markerfacecolor="white", markersize=6)
            handles += axes.plot(*np.reshape(points, (-1, 2)).T, **style, zorder=3)
        axes.imshow(canvas, extent=(0, width, len(canvas), 0), interpolation="none", aspect="auto")
        # A legend drops names that start with an underscore, so they are set afterwards.
        options = {"ncols": column_count, "borderaxespad": 0, "fontsize": 8, "handletextpad": 0.4}
        legend = figure.legend(handles, ["name"] * len(handles), loc="lower left", **options)
        for text, name in zip(legend.get_texts(), names, strict=True):
            text.set_text(name)
        plot = export_figure(key, title, figure)
    return replace(plot, svg=EMBEDDED_PNG.sub(_convert_to_jpeg, plot.svg))


def _get_outline(regions: Regions, frame_index: int) -> Floats | None:
    """Return a closed polygon, which is the bounding box for a mask."""
    box = regions.boxes[frame_index]
    if np.isnan(box[0]):
        return None
    shape = None if regions.shapes is None else regions.shapes[frame_index]
    vertices = shape if isinstance(shape, np.ndarray) else box[:2] + UNIT_SQUARE * box[2:]
    return np.concatenate([vertices, vertices[:1]])


def _convert_to_jpeg(match: re.Match[bytes]) -> bytes:
    """Matplotlib embeds images as PNG, which would make the page several times larger."""
    jpeg = io.BytesIO()
    Image.open(io.BytesIO(base64.b64decode(match[1]))).convert("RGB").save(jpeg, "JPEG", quality=85)
    return b"data:image/jpeg;base64," + base64.b64encode(jpeg.getvalue())
