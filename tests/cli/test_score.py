import json

from pytest import approx

from cocolot.cli.score import score
from scored_runs import (
    build_labels,
    build_long_term_results,
    build_reset_results,
    build_run,
    cocolot,
    write_csv,
    write_labels,
    write_workspace,
)


def test_json_is_strict_and_a_bad_row_is_named_without_a_traceback(tmp_path):
    write_workspace(tmp_path, "longterm", "longterm", {"One": build_long_term_results()})
    arguments = "score", "--data", tmp_path, "--results", tmp_path / "results/One"
    process = cocolot(*arguments, "--json")
    assert "NaN" not in process.stdout
    actual = json.loads(process.stdout)
    assert actual["f_score"] == approx(7 / 11)
    assert actual["sequences"]["second"]["presence_specificity"] is None

    (tmp_path / "sequences/second/groundtruth.txt").write_text("1,2,3,4\n1,2,3\n1,2,3,4\n")
    process = cocolot(*arguments)
    assert (process.returncode, process.stdout) == (1, "")
    assert "groundtruth.txt, line 2" in process.stderr
    assert "Traceback" not in process.stderr


def test_eao_is_printed_with_its_interval(tmp_path):
    write_workspace(tmp_path, "thermal", "baseline", build_reset_results())
    process = cocolot("score", "--data", ".", "--results", "results/Shaky", "--eao-interval", 40, 40, cwd=tmp_path)
    assert "EAO (over lengths 40 to 40) 0.167" in " ".join(process.stdout.split())
    assert "occlusion" in process.stdout


def test_several_results_stand_side_by_side(tmp_path, capsys):
    write_workspace(tmp_path, "longterm", "longterm", {"One": build_long_term_results()})
    for (run,) in build_long_term_results():
        write_csv(tmp_path / f"Two/{run.labels.name}.csv", build_run([1] * len(run.labels), run.labels.visible))
    paths = [tmp_path / "results/One", tmp_path / "Two"]
    score(tmp_path, paths)
    text = " ".join(capsys.readouterr().out.split())
    assert "F-score by sequence One Two first 0.600 1.000" in text
    assert "All sequences (2) One Two F-score 0.636 1.000" in text
    assert "One against Two: F-score -0.364. An interval needs 6 sequences." in text
    score(tmp_path, paths, as_json=True)
    document = json.loads(capsys.readouterr().out)
    assert {name: row["f_score"] for name, row in document["trackers"].items()} == approx({"One": 7 / 11, "Two": 1})
    assert document["differences"]["Two"]["f_score"] == {"value": approx(-4 / 11), "low": None, "high": None}


def test_a_perfect_run_scores_one_and_unlabelled_data_is_named(tmp_path, capsys):
    write_labels(tmp_path / "data/half", build_labels([1] * 4).pad_unlabelled(7))
    write_labels(tmp_path / "data/hidden", build_labels([1]))
    write_csv(tmp_path / "results/half.csv", build_run([1] * 7))
    score(tmp_path / "data", [tmp_path / "results"], as_json=True)
    output = capsys.readouterr()
    assert json.loads(output.out)["f_score"] == approx(1)
    assert "first frame only are left out (1): hidden" in output.err
    assert "Unlabelled frames are left out (3), in half" in output.err
