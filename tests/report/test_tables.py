import csv
import io

import pytest

from cocolot.measures.scores import Protocol
from cocolot.report.evaluation import Evaluation
from cocolot.report.published import load_published_tables
from cocolot.report.tables import Table
from scored_runs import build_labels, build_run


def build_table(*names):
    scores = {name: {"eao": 0.5 + index / 8, "failures": index, "efo": None} for index, name in enumerate(names)}
    return Table.from_scores("key", "Title", scores, ["eao", "failures", "efo"])


def test_the_best_of_each_column_is_marked_and_an_empty_column_is_left_out():
    assert build_table("a", "b").format_cells() == {
        "a": [("0.500", False), ("0.00", True)],
        "b": [("0.625", True), ("1.00", False)],
    }
    assert build_table("a").format_cells() == {"a": [("0.500", False), ("0.00", False)]}


@pytest.mark.parametrize(("name", "cell"), [("=1+1", "'=1+1"), ("@a", "'@a"), ("-2", "'-2"), ('a,"b"\n', 'a,"b"\n')])
def test_a_name_stays_text_in_csv(name, cell):
    assert list(csv.reader(io.StringIO(build_table(name).format_csv()))) == [
        ["Tracker", "EAO", "Failures"],
        [cell, "0.5", "0"],
    ]
    breakdown = Table.from_breakdown("Sequence", {name: {name: {"eao": 1}}}, "eao")
    assert list(csv.reader(io.StringIO(breakdown.format_csv()))) == [["Sequence", cell], [cell, "1"]]


def test_a_name_stays_text_in_latex():
    lines = build_table(r"a_b & 5% $\bf{x}$ #~^<", "[v2]").format_latex().splitlines()
    escaped = r"a\_b \& 5\% \$\textbackslash{}bf\{x\}\$ \#\textasciitilde{}\textasciicircum{}\textless{}"
    assert lines[5:7] == [escaped + r" & 0.500 & \textbf{0.00} \\", r"{[v2]} & \textbf{0.625} & 1.00 \\"]


def load_tables(protocol, names, sequence_count):
    names = [*names, *map(str, range(sequence_count - len(names)))]
    results = [[build_run(["S", 1], labels=build_labels([1, 1], name))] for name in names]
    return {table.key: table for table in load_published_tables([Evaluation("", protocol, {"One": results}, [])])}


def test_published_rows_are_shown_only_for_their_whole_data_set():
    ltb50_names, ltir_names = (
        ["ballet", "carchase", "liverRun", "yamaha"],
        ["8_birds", "8_horse", "8_rhino_behind_tree"],
    )
    tables = load_tables(Protocol.ONE_PASS, ltb50_names, 50)
    assert list(tables) == ["published-ltb50", "published-presence"]
    assert all("(published)" in table.title and "2022" in table.note for table in tables.values())
    assert tables["published-ltb50"].rows["CoCoLoT"] == [0.735, 0.741, 0.729]
    assert [len(table.rows) for table in load_tables(Protocol.RESET, ltir_names, 20).values()] == [24]
    assert load_tables(Protocol.ONE_PASS, ltb50_names, 49) == load_tables(Protocol.ONE_PASS, ltir_names, 20) == {}
