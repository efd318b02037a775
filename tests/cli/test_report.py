import csv
import math
import shutil

import pytest
from pytest import approx

from cocolot.cli.report import report
from cocolot.errors import CocolotError
from cocolot.media.write.guard import claim_outputs
from cocolot.toolkit.reporting import Selection, gather_evaluations
from scored_runs import (
    build_labels,
    build_long_term_results,
    build_reset_results,
    build_run,
    cocolot,
    write_csv,
    write_workspace,
)


def read_table(directory, name):
    (path,) = directory.glob(f"*-{name}.csv")
    return {next(iter(row.values())): row for row in csv.DictReader(path.read_text().splitlines())}


def write_long_term_workspace(directory):
    blind = [
        [build_run(["S", *[0] * (len(run.labels) - 1)], labels=run.labels)] for (run,) in build_long_term_results()
    ]
    return write_workspace(
        directory, "longterm", "longterm", {"Shaky": build_long_term_results(), "Steady": blind}, images=True
    )


def test_one_command_gives_the_tables_and_plots_of_both_papers(tmp_path):
    thermal = write_workspace(tmp_path / "thermal", "thermal", "baseline", build_reset_results(), images=True)
    colour = write_long_term_workspace(tmp_path / "colour")
    process = cocolot(
        "report", "--workspace", thermal, "--workspace", colour, "--colour", colour, "--eao-interval", 40, 40
    )
    assert process.returncode == 0, process.stderr
    assert "redetection in colour has no results" in process.stderr
    page, files = (thermal / "reports/report.html").read_text(), thermal / "reports/report-files"
    plots = "precision-recall f-score ar-raw-pooled ar-rank-pooled ar-raw-normalised ar-rank-normalised"
    for plot in f"{plots} robustness-by-attribute expected-overlap eao-order eao-speed places".split():
        assert len([*files.glob(f"*-{plot}.svg"), *files.glob(f"*-{plot}.pdf")]) == 2
    assert [len(list(files.glob(f"*-frames-*.{suffix}"))) for suffix in ("svg", "pdf")] == [4, 4]
    assert "EAO is over the lengths 40 to 40" in page
    overall = read_table(files, "overall")
    assert list(overall) == ["Steady", "Shaky"]
    assert [float(overall["Shaky"][name]) for name in ("EAO", "Failures", "EFO")] == approx([1 / 6, 3, 2.5])
    assert float(read_table(files, "tracking")["Shaky"]["F-score"]) == approx(7 / 11)
    assert list(read_table(files, "places")["Shaky"].values()) == ["Shaky", "1", "2"]


def test_plain_directories_without_frames_make_a_report(tmp_path):
    write_workspace(tmp_path, "longterm", "longterm", {"One": build_long_term_results()})
    report(data=tmp_path / "sequences", results=[tmp_path / "results/One"], out=tmp_path / "out/mine.html")
    assert float(read_table(tmp_path / "out/mine-files", "by-sequence")["first"]["One"]) == approx(0.6)
    assert not list(tmp_path.glob("out/mine-files/*frames*"))
    assert len(read_table(tmp_path / "out/mine-files", "failures")) == 2


@pytest.mark.parametrize("stack", ["longterm", "thermal"])
def test_peers_tables_under_results_and_elsewhere_are_included(tmp_path, stack):
    experiment = {"longterm": "longterm", "thermal": "baseline"}[stack]
    perfect = [
        [build_run(["S", *[1] * (len(run.labels) - 1)], run.labels.visible, run.labels)]
        for (run,) in build_long_term_results()
    ]
    write_workspace(tmp_path, stack, experiment, {"Mine": perfect})
    for directory in ("results/Flat", "elsewhere/Stored"):
        for (run,) in build_long_term_results():
            write_csv(tmp_path / directory / f"{run.labels.name}.csv", run)
    (tmp_path / "results/Empty").mkdir()
    (tmp_path / "results/first.csv").touch()
    evaluations, notes = gather_evaluations([tmp_path], Selection(result_paths=[tmp_path / "elsewhere/Stored"]))
    expected = [["Mine", "Flat", "Stored"]] if stack == "longterm" else [["Mine"], ["Flat", "Stored"]]
    assert [list(evaluation.results) for evaluation in evaluations] == expected
    assert evaluations[-1].tracker_scores["Flat"]["f_score"] == approx(7 / 11)
    assert "no results of Empty" in notes[0]
    assert "left out: first.csv" in notes[-1]


@pytest.mark.parametrize(("high", "expected_interval"), [(25, (20, 25)), (371, (20, 40))])
def test_the_settings_of_stock_analyses_apply(tmp_path, high, expected_interval):
    analyses = [
        {"type": "supervised_eao_score", "low": 20, "high": high},
        {"type": "supervised_average_ar", "burnin": 3, "sensitivity": 100},
    ]
    failing = [[build_run(["S", 1, 1, 0.5, 0.25, "F", *"-" * 34])]]
    stack = {"experiments": {"baseline": {"type": "supervised", "analyses": analyses}}}
    (evaluation,), notes = gather_evaluations(
        [write_workspace(tmp_path, stack, "baseline", {"One": failing})], Selection()
    )
    actual = evaluation.tracker_scores["One"]
    assert (actual["eao_low"], actual["eao_high"]) == expected_interval
    assert (actual["accuracy"], actual["robustness"]) == approx((0.375, math.exp(-100 / 40)))
    assert len(notes) == (high > 40)


def test_the_burn_in_of_the_stock_average_accuracy_applies(tmp_path):
    stack = {"experiments": {"once": {"type": "unsupervised", "analyses": [{"type": "average_accuracy", "burnin": 2}]}}}
    write_workspace(tmp_path, stack, "once", {"One": [[build_run(["S", 1, 0.5, 0.25])]]})
    (evaluation,), _ = gather_evaluations([tmp_path], Selection())
    assert evaluation.tracker_scores["One"]["average_overlap"] == approx(0.375)


def test_the_focus_is_compared_with_stored_results(tmp_path):
    runs = [
        build_run(["S", index / 10, index / 10], labels=build_labels([1] * 3, f"s{index}")) for index in range(2, 10)
    ]
    write_workspace(tmp_path, "longterm", "longterm", {"Mine": [[run] for run in runs]})
    for index, run in enumerate(runs, 3):
        write_csv(tmp_path / f"Peer/{run.labels.name}.csv", build_run(["S", index / 10, index / 10]))
    report(["Mine"], [tmp_path], results=[tmp_path / "Peer"])
    expected = "Mine is worse than Peer: F-score -0.100 (95% interval -0.100 to -0.100)."
    assert expected in (tmp_path / "reports/report.html").read_text()
    row = read_table(tmp_path / "reports/report-files", "longterm-differences")["Peer"]
    assert (float(row["F-score"]), row["Sequences won"], row["Sequences lost"]) == (approx(-0.1), "0", "8")


def test_wrong_requests_are_rejected_and_write_nothing(tmp_path):
    write_long_term_workspace(tmp_path)
    with pytest.raises(CocolotError, match="Use one of Shaky, Steady"):
        report(["Shakey"], [tmp_path])
    with pytest.raises(CocolotError, match="Write --workspace"):
        report([str(tmp_path)])
    with pytest.raises(CocolotError, match="both --data and --results"):
        report(data=tmp_path)
    with pytest.raises(CocolotError, match="--focus 'Shakey' has no results"):
        report(workspace=[tmp_path], focus="Shakey")
    with pytest.raises(CocolotError, match="needs two trackers"):
        report(["Shaky"], [tmp_path], colour=tmp_path)
    shutil.rmtree(tmp_path / "results/Steady/longterm/first")
    with pytest.raises(CocolotError, match=r"Steady.*no result for first"):
        report(workspace=[tmp_path])
    shutil.rmtree(tmp_path / "results")
    with pytest.raises(CocolotError, match="Run `cocolot evaluate` first"):
        report(workspace=[tmp_path])
    assert not (tmp_path / "reports").exists()


def test_a_report_is_not_written_over_its_results_or_into_another_run_s(tmp_path):
    write_workspace(tmp_path, "longterm", "longterm", {"One": build_long_term_results()})
    (results := tmp_path / "mine-files").mkdir()
    for (run,) in build_long_term_results():
        write_csv(results / f"{run.labels.name}.csv", run)
    (tmp_path / "link.html").symlink_to(results / "first.csv")
    for name in ("missing/../mine.html", "link.html"):
        with pytest.raises(CocolotError, match="would write over the input"):
            report(data=tmp_path / "sequences", results=[results], out=tmp_path / name)
    with claim_outputs([], [tmp_path / "a-files"], overwrite=True), pytest.raises(CocolotError, match="another run"):
        report(data=tmp_path / "sequences", results=[results], out=tmp_path / "a.html")
