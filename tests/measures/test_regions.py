import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pytest import approx
from vot.region import calculate_overlap
from vot.region.io import parse_region

from cocolot.data.labels import read_labels
from cocolot.data.trajectories import read_run

DIAMOND = "200,0,400,200,200,400,0,200"
PIXELS = arrays(bool, st.tuples(st.integers(1, 6), st.integers(1, 6))).filter(np.any)
OFFSETS = st.tuples(st.integers(-2, 2), st.integers(-2, 2))


@pytest.fixture(scope="module")
def compute_overlap(tmp_path_factory):
    directory = tmp_path_factory.mktemp("regions")

    def compute(label, result):
        (directory / "groundtruth.txt").write_text(f"{label}\n{label}\n")
        (directory / "seq_001.txt").write_text(f"1\n{result}\n")
        return read_run(directory / "seq_001.txt", read_labels(directory / "groundtruth.txt")).overlap[1]

    return compute


def encode_mask(pixels, offset):
    run_lengths = np.diff([0, *np.flatnonzero(np.diff(pixels.ravel(), prepend=False)), pixels.size])
    return "m" + ",".join(map(str, [*offset, *pixels.shape[::-1], *run_lengths]))


def paste_mask(pixels, offset):
    canvas = np.zeros((12, 12), bool)
    canvas[offset[1] + 2 :, offset[0] + 2 :][: pixels.shape[0], : pixels.shape[1]] = pixels
    return canvas


@pytest.mark.parametrize(
    ("label", "result", "expected"),
    [
        (DIAMOND, "0,0,400,400", 1 / 2),
        ("0,0,400,400", DIAMOND, 1 / 2),
        (DIAMOND, DIAMOND, 1),
        (DIAMOND, "400,0,600,200,400,400,200,200", 1 / 7),
        (DIAMOND, "0,0,50,50", 0),
        (DIAMOND, "m0,0,400,200,0,80000", 1 / 3),
        ("m0,0,400,400,0,40000,80000,40000", "0,0,400,400", 1 / 2),
        ("0,0,400,400,400,0,0,400", "0,0,400,400", 1 / 2),
    ],
)
def test_overlap_is_that_of_the_regions_and_agrees_with_the_toolkit(compute_overlap, label, result, expected):
    assert compute_overlap(label, result) == approx(expected)
    # The toolkit counts whole pixels, which moves each edge by up to one.
    assert calculate_overlap(parse_region(label), parse_region(result)) == approx(expected, abs=0.01)


def test_a_box_covers_fractions_of_a_masks_pixels(compute_overlap):
    assert compute_overlap("m0,0,2,2,0,1,2,1", "0.5,0.5,1,1") == approx(0.5 / 2.5)


def test_a_polygon_without_area_overlaps_nothing(compute_overlap):
    assert compute_overlap("0,0,1,1,2,2,3,3", "0,0,1,1,2,2,3,3") == compute_overlap("0,0,9,9", "1,2,3,4,5,6,7,8") == 0


@settings(max_examples=60)
@given(PIXELS, OFFSETS, PIXELS, OFFSETS)
def test_the_overlap_of_masks_equals_a_count_of_pixels(compute_overlap, label, label_offset, result, result_offset):
    first, second = paste_mask(label, label_offset), paste_mask(result, result_offset)
    actual = compute_overlap(encode_mask(label, label_offset), encode_mask(result, result_offset))
    assert actual == approx((first & second).sum() / (first | second).sum())
