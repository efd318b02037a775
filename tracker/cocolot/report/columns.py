"""Each score's title and number format."""

import math
from typing import NamedTuple, TypeGuard


class Column(NamedTuple):
    """`direction` is 1 if higher is better, -1 if lower is, and 0 if neither. `sign` is the format's sign option."""

    title: str
    direction: int = 1
    decimals: int = 3
    sign: str = ""

    def format_value(self, value: float | None) -> str:
        return f"{value:{self.sign}.{self.decimals}f}" if is_defined(value) else "n/a"


COLUMNS = {
    "f_score": Column("F-score"),
    "precision": Column("Precision"),
    "recall": Column("Recall"),
    "threshold": Column("Threshold", 0),
    "reported_f_score": Column("F-score as reported"),
    "average_overlap": Column("Average overlap"),
    "presence_accuracy": Column("Presence accuracy"),
    "presence_sensitivity": Column("Sensitivity"),
    "presence_specificity": Column("Specificity"),
    "success": Column("Success"),
    "lasot_success": Column("LaSOT success"),
    "lasot_precision": Column("LaSOT precision at 20 px"),
    "lasot_precision_area": Column("LaSOT precision area"),
    "tlp_success": Column("TLP success"),
    "tlp_precision": Column("TLP precision at 20 px"),
    "tlp_precision_area": Column("TLP precision area"),
    "lasot_normalised_precision": Column("LaSOT normalised precision at 0.2"),
    "lasot_normalised_precision_area": Column("LaSOT normalised precision area"),
    "got10k_ao": Column("GOT-10k AO"),
    "got10k_sr50": Column("GOT-10k SR at 0.5"),
    "got10k_sr75": Column("GOT-10k SR at 0.75"),
    "redetection_success": Column("Redetection success"),
    "redetection_delay": Column("Delay in frames", -1, 1),
    "eao": Column("EAO"),
    "eao_low": Column("EAO from length", 0, 0),
    "eao_high": Column("EAO to length", 0, 0),
    "accuracy": Column("Accuracy"),
    "failures": Column("Failures", -1, 2),
    "failures_per_100": Column("Failures per 100 frames", -1),
    "robustness": Column("Robustness"),
    "normalised_accuracy": Column("Normalised accuracy"),
    "normalised_failures_per_100": Column("Normalised failures per 100 frames", -1),
    "normalised_robustness": Column("Normalised robustness"),
    "accuracy_rank": Column("Accuracy rank", -1, 2),
    "robustness_rank": Column("Robustness rank", -1, 2),
    "normalised_accuracy_rank": Column("Normalised accuracy rank", -1, 2),
    "normalised_robustness_rank": Column("Normalised robustness rank", -1, 2),
    "efo": Column("EFO", 1, 2),
    "fps": Column("Frames a second", 1, 1),
    "frames": Column("Frames", 0, 0),
    "colour_rank": Column("Rank in colour", -1, 1),
    "thermal_rank": Column("Rank in thermal", -1, 1),
}
BENCHMARK_SCORES = tuple(name for name in COLUMNS if name.startswith(("lasot_", "tlp_", "got10k_")))
PRESENCE_SCORES = tuple(name for name in COLUMNS if name.startswith("presence_"))
RANK_SCORES = tuple(name for name in COLUMNS if name.endswith(("accuracy_rank", "robustness_rank")))


def is_defined(value: float | None) -> TypeGuard[float]:
    return value is not None and math.isfinite(value)


def format_score(name: str, value: float | None) -> str:
    return COLUMNS[name].format_value(value)
