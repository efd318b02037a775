import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pytest import approx

from cocolot.measures import scores, speed
from scored_runs import build_run


def test_speed_counts_tracked_frames_and_not_starts():
    run = build_run(["S", 1, "F", "-", "S", 1], seconds=[9, 0.1, 0.2, np.nan, 9, 0.2])
    assert scores.compute_speed_scores([[run]], lambda: 0.5) == approx({"fps": 6, "efo": 3})


def test_speed_is_unknown_unless_every_run_was_timed():
    actual = scores.compute_speed_scores([[build_run(["S", 1], seconds=[1, 1])], [build_run(["S", 1])]], lambda: 1)
    assert scores.convert_to_json(actual) == {"fps": None, "efo": None}


def test_the_unit_is_a_21_by_21_maximum_filter_of_the_whole_image():
    image = np.random.default_rng(0).random((14, 25))
    expected = sliding_window_view(np.pad(image, 10), (21, 21)).max(axis=(2, 3))
    np.testing.assert_array_equal(speed.apply_maximum_filter(image), expected)
