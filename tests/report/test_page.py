import base64
import os
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest

from cocolot.measures.scores import Protocol
from cocolot.report.evaluation import Evaluation
from cocolot.report.figures import Legend, Plotter
from cocolot.report.page import write_report
from cocolot.report.timelines import build_timeline
from scored_runs import build_labels, build_run

NAMES = ['<b id="name">a & b</b>', r"_$\frac{$ 跟踪"]


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.attributes, self.texts = [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.attributes += attributes

    def handle_data(self, data):
        self.texts.append(data)


def read_svg_text(path):
    return [element.text for element in ElementTree.parse(path).iterfind(".//{*}text")]


def build_evaluation():
    labels = build_labels([1, 1, 0, 0, 1], NAMES[0])
    run = build_run(["S", 1, 0, 0, 0.5], [np.nan, 1, 0, 0, 0.75], labels)
    results = {NAMES[0]: [[run]], NAMES[1]: [[replace(run, stated_confidence=None)]]}
    readers = [lambda indices: [np.full((60, 80, 3), 128, np.uint8) for _ in indices]]
    return Evaluation(NAMES[0], Protocol.ONE_PASS, results, readers, preferred_focus=NAMES[1])


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "page.html"
    write_report(path, NAMES[0], [build_evaluation()], [NAMES[0]])
    return path


def test_names_stay_text_in_the_page_and_its_plots(page):
    parsed = Page(page.read_text("utf-8"))
    assert set(NAMES) <= set(parsed.texts)
    assert ("id", "name") not in parsed.attributes
    (plot,) = page.parent.glob("page-files/*precision-recall.svg")
    assert [text for text in read_svg_text(plot) if text[0] == "["] == [f"[0.750] {NAMES[0]}", f"[0.500] {NAMES[1]}"]
    (strip,) = page.parent.glob("page-files/*failure-1.svg")
    assert set(NAMES) <= set(read_svg_text(strip))


def test_the_page_needs_no_other_file(page):
    addresses = [value for name, value in Page(page.read_text("utf-8")).attributes if name in ("src", "href")]
    images = [base64.b64decode(address.partition(",")[2]) for address in addresses if address.startswith("data:image")]
    # One strip of the sequence, and one of its failure.
    assert sum(b"data:image/jpeg" in image for image in images) == 2
    assert all(address.startswith(("data:", "#")) for address in addresses)


def test_a_timeline_follows_the_frames():
    line = build_timeline({name: results[0][0] for name, results in build_evaluation().results.items()}, None)
    assert line.absences == [(2, 4)]
    assert line.lanes[0].overlap == "M1 100V0H2V100H3V100H4V50H5V100Z"
    assert line.lanes[0].confidence == "M1 0V0H2V100H3V100H4V25H5"
    assert line.lanes[1].confidence == ""


def test_the_failure_is_named_and_its_strip_exported(page):
    assert (
        f"1. {NAMES[0]}, frames 2 to 3: reported present while the target is absent"
        in Page(page.read_text("utf-8")).texts
    )
    assert {path.suffix for path in page.parent.glob("page-files/*failure-1.*")} == {".svg", ".pdf"}
    assert {path.suffix for path in page.parent.glob("page-files/*frames-1-*")} == {".svg", ".pdf"}
    assert "Published results" not in page.read_text("utf-8")


def test_a_new_report_removes_only_its_own_obsolete_files(page, tmp_path):
    directory = shutil.copytree(page.parent / "page-files", tmp_path / "page-files")
    edited = next(directory.glob("*failure-1.svg"))
    for path in (edited, directory / "mine.svg"):
        path.write_text("<svg/>")
    results = {"One": [[build_run(["S", 1])]]}
    write_report(tmp_path / "page.html", "", [Evaluation("new", Protocol.REDETECTION, results, [])])
    expected = {"1-new-redetection.csv", "1-new-redetection.tex", edited.name, "mine.svg", ".sha256sums"}
    assert {path.name for path in directory.iterdir()} == expected


def test_a_legend_puts_the_best_score_first():
    scores = {"a": {"failures": 2}, "b": {"failures": np.nan}, "c": {"failures": 1}}
    assert list(Legend.from_scores(scores, "failures").entries.items()) == [("c", "1.00"), ("a", "2.00"), ("b", "n/a")]


def test_trackers_differ_without_colour():
    names = list(map(str, range(30)))
    styles = list(map(Plotter(names).get_line_style, names))
    assert len({(style["linestyle"], style["marker"]) for style in styles}) == 30
    assert len({style["linestyle"] for style in styles[:6]}) == 6


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_a_browser_loads_the_page_without_complaint(page, tmp_path):
    offline = ["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-background-networking", "--no-proxy-server"]
    flags = ["--headless", "--disable-gpu", "--enable-logging=stderr", f"--user-data-dir={tmp_path}"]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    process = subprocess.run(
        ["chromium", *flags, *offline, "--dump-dom", page.as_uri()], capture_output=True, text=True
    )
    assert "Timelines" in Page(process.stdout).texts
    assert "CONSOLE" not in process.stderr
