from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cocolot import CocolotError
from cocolot.media.frames import list_frame_files, read_frames
from cocolot.media.read.file_order import number_frame_files, sort_frame_files
from media_clips import render_scenes, save_directory


def create_paths(stems):
    return [Path("frames", f"{stem}.png") for stem in stems.split()]


@pytest.mark.parametrize(
    ("stems", "frame_indices"),
    [
        ("t_0s t_0.25s t_0.5s t_0.75s t_1s", [0, 1, 2, 3, 4]),
        ("t_0,05s t_0,1s t_0,15s", [0, 1, 2]),
        ("t_-1.0 t_-0.5 t_0.0 t_0.5", [0, 1, 2, 3]),
        ("clip.8 clip.9 clip.10 clip.11", [0, 1, 2, 3]),
        ("cam1.9 cam1.10 cam1.11", [0, 1, 2]),
        ("f-9 f-10 f-11", [0, 1, 2]),
        ("0 5 10 15", [0, 1, 2, 3]),
        ("1 2 5 6", [0, 1, 4, 5]),
        ("000010 000020 000040 000100", [0, 1, 3, 9]),
        ("20240131_235958 20240131_235959 20240201_000000", [0, 1, 2]),
        ("at_120058 at_120059 at_120100", [0, 1, 2]),
        ("12-00-00 12-00-30 12-01-00 12-01-30", [0, 1, 2, 3]),
        ("1700000000033366900 1700000000066733100 1700000000100100000", [0, 1, 2]),
        ("1700000000.033 1700000000.067 1700000000.100", [0, 1, 2]),
        ("f1_t0.04 f2_t0.08 f4_t0.16", [0, 1, 3]),
        ("a b c", [0, 1, 2]),
    ],
)
def test_names_give_the_order_and_the_frame_indices(stems, frame_indices):
    paths = create_paths(stems)
    assert sort_frame_files(paths[::-1]) == paths
    assert number_frame_files(paths)[0] == frame_indices


@pytest.mark.parametrize(
    "stems",
    [
        "1_rgb 1_ir 2_rgb 2_ir",
        "left1 left2 right1 right2",
        "cam1_1 cam1_2 cam2_1 cam2_2",
        "1_0 1_1 2_0 2_1",
        "cam1_20240101_120000 cam1_20240101_120001 cam2_20240101_120000",
        "1 01 2",
        "30-01-2024 31-01-2024 01-02-2024",
    ],
)
def test_names_that_are_not_one_series_are_refused(stems):
    with pytest.raises(CocolotError, match=r"frames.*\.png"):
        sort_frame_files(create_paths(stems))


def test_frames_and_masks_in_one_directory_are_refused(tmp_path):
    for name in ("1.jpg", "1.png", "2.jpg", "2.png"):
        (tmp_path / name).touch()
    with pytest.raises(CocolotError, match=r"1\.jpg and 1\.png have the same number"):
        list_frame_files(tmp_path)


def test_reading_a_directory_with_a_gap_warns(tmp_path):
    (save_directory(tmp_path / "frames", render_scenes(4)) / "2.png").unlink()
    with pytest.warns(UserWarning, match="missing: 2"):
        assert len(list(read_frames(tmp_path / "frames"))) == 3


@given(
    st.sets(st.integers(2, 2000), max_size=30),
    st.sampled_from(["{}", "{:06d}", "IMG ({})", "cam2_frame-{}_v1", "t={:g}s", "{:.2f}", "v.{}"]),
    st.sampled_from([1, 5]),
    st.randoms(),
)
def test_any_numbering_gives_the_true_order_and_indices(later_indices, pattern, step, random):
    frame_indices = [0, 1, *sorted(later_indices)]
    values = [index * step / 4 if pattern in ("t={:g}s", "{:.2f}") else index * step for index in frame_indices]
    paths = [Path(pattern.format(value) + ".jpg") for value in values]
    assert sort_frame_files(random.sample(paths, len(paths))) == paths
    assert number_frame_files(paths)[0] == frame_indices
