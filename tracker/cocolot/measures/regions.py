"""Polygons and masks, and the exact overlap of any two regions.

Coordinates are continuous: pixel (0, 0) covers the square from (0, 0) to (1, 1). Regions are not clipped to the frame.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cocolot.geometry.box import iou
from cocolot.measures.arrays import Floats, Integers

# One item per frame: a polygon as an (n, 2) array of vertices, a `Mask`, or None where the box is the region.
Shapes = NDArray[np.object_]


class Regions(Protocol):
    """One region per frame. `boxes` holds the x, y, w, h bounding boxes, NaN where there is no region."""

    @property
    def boxes(self) -> Floats: ...

    @property
    def shapes(self) -> Shapes | None: ...


@dataclass(frozen=True, eq=False)
class Mask:
    """The toolkit's encoding: a window, and row-major run lengths that alternate background and foreground."""

    x: int
    y: int
    width: int
    height: int
    run_lengths: Integers

    def compute_row_boxes(self) -> Floats:
        """Return the foreground as disjoint x, y, w, h boxes of height 1, in row-major order."""
        lengths = self.run_lengths[1::2]
        stops = np.cumsum(self.run_lengths)[1::2][lengths > 0]
        starts = stops - lengths[lengths > 0]
        first_rows = starts // max(self.width, 1)
        row_counts = (stops - 1) // max(self.width, 1) - first_rows + 1
        run_indices = np.repeat(np.arange(len(starts)), row_counts)
        rows = np.arange(len(run_indices)) + (first_rows - np.cumsum(row_counts) + row_counts)[run_indices]
        left, right = (np.clip(edges[run_indices] - rows * self.width, 0, self.width) for edges in (starts, stops))
        return np.column_stack([self.x + left, self.y + rows, right - left, np.ones(len(rows))])

    @property
    def area(self) -> int:
        return int(self.run_lengths[1::2].sum())

    @property
    def box(self) -> Floats:
        """The foreground's bounding box; NaN for an empty mask."""
        if not self.area:
            return np.full(4, np.nan)
        corners, sizes = np.hsplit(self.compute_row_boxes(), 2)
        return compute_polygon_boxes(np.ravel([corners, corners + sizes]))

    def intersect_mask(self, other: Mask) -> float:
        """Return the intersection area, by reading this mask's cumulative area at the ends of `other`'s row boxes."""
        offsets = np.append(0, np.cumsum(self.run_lengths))
        areas = np.append(0, np.cumsum(self.run_lengths * (np.arange(len(self.run_lengths)) % 2)))
        x, y, width, _ = other.compute_row_boxes().T
        edges = (y - self.y) * self.width + np.clip([x - self.x, x + width - self.x], 0, self.width)
        left_areas, right_areas = np.interp(edges, offsets, areas)
        return float((right_areas - left_areas).sum())

    def intersect_box(self, box: Floats) -> float:
        """Return the intersection area with an x, y, w, h `box`."""
        corners, sizes = np.hsplit(self.compute_row_boxes(), 2)
        sides = np.minimum(corners + sizes, box[:2] + box[2:]) - np.maximum(corners, box[:2])
        return float(sides.clip(0).prod(axis=1).sum())


def compute_polygon_boxes(coordinates: ArrayLike) -> Floats:
    """Return the bounding boxes of polygons whose last axis is x1, y1, x2, y2, ..."""
    flat = np.asarray(coordinates, np.float64)
    points = flat.reshape(*flat.shape[:-1], -1, 2)
    return np.concatenate([points.min(axis=-2), np.ptp(points, axis=-2)], axis=-1)


def discard_empty_boxes(boxes: Floats) -> Floats:
    """Return `boxes` with NaN for each row that has no area."""
    x, y, width, height = boxes.T
    with np.errstate(all="ignore"):
        has_area = (width > 0) & (height > 0) & np.isfinite(x + y + width + height)
    return np.where(has_area[:, None], boxes, np.nan)


def compute_overlaps(first: Regions, second: Regions) -> Floats:
    """Return each frame's intersection over union; 0 where either region is missing."""
    overlaps = iou(first.boxes, second.boxes)
    if first.shapes is None and second.shapes is None:
        return np.minimum(overlaps, 1.0)
    polygon_pairs = []
    for index in np.flatnonzero(overlaps > 0).tolist():
        region, other = _get_region(first, index), _get_region(second, index)
        if isinstance(region, Mask):
            overlaps[index] = _compute_mask_overlap(region, other)
        elif isinstance(other, Mask):
            overlaps[index] = _compute_mask_overlap(other, region)
        elif region.ndim == 2 or other.ndim == 2:
            polygon_pairs.append((index, region, other))
    if polygon_pairs:
        indices, regions, others = zip(*polygon_pairs, strict=True)
        overlaps[list(indices)] = _compute_polygon_overlaps(regions, others)
    return np.minimum(overlaps, 1.0)


def _get_region(regions: Regions, index: int) -> Floats | Mask:
    shape = None if regions.shapes is None else regions.shapes[index]
    return regions.boxes[index] if shape is None else shape


def _compute_mask_overlap(mask: Mask, other: Floats | Mask) -> float:
    if isinstance(other, Mask):
        intersection, area = mask.intersect_mask(other), float(other.area)
    elif other.ndim == 1:
        intersection, area = mask.intersect_box(other), other[2] * other[3]
    else:
        import shapely

        (polygon,) = _build_geometries((other,))
        x, y, width, height = mask.compute_row_boxes().T
        intersection = shapely.area(shapely.intersection(shapely.box(x, y, x + width, y + height), polygon)).sum()
        area = polygon.area
    return intersection / (mask.area + area - intersection)


def _compute_polygon_overlaps(regions: tuple[Floats, ...], others: tuple[Floats, ...]) -> Floats:
    import shapely  # Box labels never pay for this import.

    first, second = _build_geometries(regions), _build_geometries(others)
    intersection = shapely.area(shapely.intersection(first, second))
    union = shapely.area(first) + shapely.area(second) - intersection
    return np.divide(intersection, union, out=np.zeros_like(union), where=union > 0)


def _build_geometries(regions: tuple[Floats, ...]) -> NDArray[np.object_]:
    """Convert boxes and polygons to Shapely's. A self-intersecting polygon is filled by the even-odd rule."""
    import shapely

    geometries = np.empty(len(regions), object)
    sizes = np.array([region.size for region in regions])
    for size in np.unique(sizes):
        indices = np.flatnonzero(sizes == size)
        values = np.array([regions[index] for index in indices])
        if size == 4:
            geometries[indices] = shapely.box(*values[:, :2].T, *(values[:, :2] + values[:, 2:]).T)
        else:
            geometries[indices] = shapely.make_valid(shapely.polygons(values))
    return geometries
