import zipfile

import numpy as np
from pytest import approx

from cocolot.report.sources import score_results
from cocolot.toolkit.reporting import Selection, gather_evaluations
from cocolot.toolkit.submit import submit
from cocolot.toolkit.workspace.directory import create_workspace
from scored_runs import build_labels, build_run, write_labels, write_run


def write_got10k_sequence(directory, name, frame_count):
    write_labels(directory / "data" / name, build_labels([1] * frame_count), images=True)
    (directory / "data" / name / "meta_info.ini").write_text("[METAINFO]\nanno_fps: 10Hz\nresolution: (80, 60)\n")
    return directory / "data" / name


def test_a_test_sets_archive_has_a_box_and_a_time_for_every_frame(tmp_path):
    name = "GOT-10k_Test_000001"
    (write_got10k_sequence(tmp_path, name, 4) / "groundtruth.txt").write_text("20,20,20,20\n")
    create_workspace(tmp_path / "workspace", "longterm", tmp_path / "data")
    run = build_run(["S", 0.5, "-", 0.25], labels=build_labels([1] * 4, name), seconds=[0, 0.5, np.nan, 0.25])
    write_run(tmp_path / "workspace/results/CoCoLoT/longterm", run, suffix=".bin")
    with zipfile.ZipFile(submit(tmp_path / "workspace", "CoCoLoT")) as archive:
        assert archive.namelist() == [f"{name}/{name}_001.txt", f"{name}/{name}_time.txt"]
        archive.extractall(tmp_path / "extracted")
    boxes, seconds = (np.loadtxt(path, delimiter=",") for path in sorted(tmp_path.glob("extracted/*/*")))
    assert boxes.tolist() == [[20, 20, width, 20] for width in (20, 10, 10, 5)]
    assert seconds.tolist() == [0, 0.5, 0, 0.25]


def test_validation_results_are_clipped_and_skip_covered_frames_in_every_command(tmp_path):
    name = "GOT-10k_Val_000001"
    (write_got10k_sequence(tmp_path, name, 4) / "cover.label").write_text("8\n8\n0\n1\n")
    create_workspace(tmp_path / "workspace", "longterm", tmp_path / "data")
    directory = tmp_path / "workspace/results/Peer" / name
    directory.mkdir(parents=True)
    # Clipped to the frame, the last box is 60x40, of which the label is a sixth.
    (directory / f"{name}_001.txt").write_text("20,20,20,20\n20,20,20,20\n0,0,5,5\n20,20,500,500\n")
    (directory / f"{name}_time.txt").write_text("9\n0.5\n0.5\n0.5\n")
    (evaluation,), _ = gather_evaluations([tmp_path / "workspace"], Selection())
    for actual in (score_results(tmp_path / "data", directory.parent), evaluation.tracker_scores["Peer"]):
        assert (actual["got10k_ao"], actual["got10k_sr50"], actual["fps"]) == approx(((1 + 1 / 6) / 2, 0.5, 2))
