"""Converts the toolkit's region objects to the arrays that the measures take."""

import numpy as np
from vot.region import Region
from vot.region.io import mask_to_rle
from vot.region.shapes import Mask, Polygon, Rectangle

from cocolot.data.labels import build_mask
from cocolot.measures.regions import compute_polygon_boxes, discard_empty_boxes
from cocolot.measures.runs import Labels


def convert_regions(name: str, regions: list[Region | None]) -> Labels:
    """Any other region means absent, since the toolkit parses NaN rows and unlabelled frames to the same object."""
    boxes, shapes = np.full((len(regions), 4), np.nan), np.full(len(regions), None, object)
    for index, region in enumerate(regions):
        if isinstance(region, Rectangle):
            boxes[index] = region.x, region.y, region.width, region.height
        elif isinstance(region, Polygon):
            shapes[index] = np.array(region.points(), np.float64)
            boxes[index] = compute_polygon_boxes(shapes[index].ravel())
        elif isinstance(region, Mask) and not region.is_empty():
            pixels = np.ascontiguousarray(region.mask)
            shapes[index] = build_mask([*region.offset, *pixels.shape[::-1], *mask_to_rle(pixels)])
            boxes[index] = shapes[index].box
    has_shapes = any(shape is not None for shape in shapes)
    return Labels(name, discard_empty_boxes(boxes), shapes=shapes if has_shapes else None)
