"""Figures as their authors published them. They are shown apart from measured ones, and only on their own data set."""

import csv
from importlib.resources import files
from typing import NamedTuple

from cocolot.measures.scores import Protocol
from cocolot.report.evaluation import Evaluation
from cocolot.report.tables import Table

COCOLOT = "M. Dunnhofer and C. Micheloni, CoCoLoT, ICPR 2022"
TIR = "M. Felsberg et al., the VOT-TIR2015 challenge results, ICCV Workshops 2015"


class Benchmark(NamedTuple):
    """A data set is recognized by its `sequence_count` and by `sample_names` of its sequences, in lower case."""

    protocol: Protocol
    sequence_count: int
    sample_names: set[str]

    def matches(self, evaluation: Evaluation) -> bool:
        # LTIR's archive prefixes each name with its bit depth.
        names = {labels.name.casefold().removeprefix("8_") for labels in evaluation.labels}
        return (evaluation.protocol, len(names)) == (self.protocol, self.sequence_count) and self.sample_names <= names


LTB50 = Benchmark(Protocol.ONE_PASS, 50, {"ballet", "carchase", "liverrun", "yamaha"})
TLP = Benchmark(Protocol.ONE_PASS, 50, {"alladin", "carchase1", "elephants"})
LASOT = Benchmark(Protocol.ONE_PASS, 280, {"airplane-1", "monkey-17"})
LTIR = Benchmark(Protocol.RESET, 20, {"birds", "horse", "rhino_behind_tree"})
SOURCES = {
    "ltb50": (LTB50, "LTB-50", f"{COCOLOT}, Table V."),
    "presence": (LTB50, "Presence on LTB-50", f"{COCOLOT}, Table III."),
    "tlp": (TLP, "TLP", f"{COCOLOT}, Table VI."),
    "lasot": (LASOT, "LaSOT test set", f"{COCOLOT}, Table VII."),
    "tir2015": (LTIR, "VOT-TIR2015", f"{TIR}. Its averaging of failures and its EAO interval are its own."),
}


def load_published_tables(evaluations: list[Evaluation]) -> list[Table]:
    """Return the tables of the benchmarks that any of `evaluations` covers in full."""
    tables = []
    for name, (benchmark, title, credit) in SOURCES.items():
        if not any(map(benchmark.matches, evaluations)):
            continue
        header, *rows = csv.reader((files(__name__) / f"{name}.tsv").read_text("utf-8").splitlines(), delimiter="\t")
        scores = {tracker: dict(zip(header[1:], map(float, cells), strict=True)) for tracker, *cells in rows}
        decimals = len(rows[0][1].partition(".")[2])
        tables.append(
            Table.from_scores(f"published-{name}", f"{title} (published)", scores, header[1:], credit, decimals)
        )
    return tables
