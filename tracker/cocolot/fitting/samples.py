"""Training samples: the logged candidate boxes, with their features and their true IoUs."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cocolot.errors import CocolotError
from cocolot.geometry.box import iou
from cocolot.runs.tracking import TRUE_BOXES_SUFFIX

# No frame has more candidates that compete with each other.
MAX_GROUP_SIZE = 12
# A longer log is thinned to about this many groups, as neighboring frames say much the same.
MAX_GROUP_COUNT = 1000
# Verifications after a loss are rare, and each can decide the rest of a run.
REDETECTION_WEIGHT = 2.5


@dataclass(frozen=True)
class Samples:
    """Groups of competing candidates, each padded to MAX_GROUP_SIZE. `is_valid` is False on the padding.

    `ious` are with `true_boxes`, and 0 where the target is absent. `weights` limit the influence of long sequences.
    """

    feature_names: list[str]
    features: NDArray[np.float16]
    boxes: NDArray[np.float32]
    ious: NDArray[np.float32]
    is_valid: NDArray[np.bool_]
    true_boxes: NDArray[np.float32]
    weights: NDArray[np.float32]
    sequence_names: NDArray[np.str_]


def find_logs(study_directories: Iterable[Path]) -> list[Path]:
    logs = []
    for directory in study_directories:
        label_paths = sorted(directory.rglob(f"*{TRUE_BOXES_SUFFIX}"))
        if not label_paths:
            raise CocolotError(
                f"{directory} holds no logs with true boxes. Give a directory that `cocolot study` wrote."
            )
        logs += [path.with_name(f"{path.name.removesuffix(TRUE_BOXES_SUFFIX)}.jsonl") for path in label_paths]
    return logs


def read_samples(logs: Iterable[Path]) -> Samples:
    columns: dict[str, int] = {}
    blocks, true_boxes, weights, sequence_names = [], [], [], []
    for path in logs:
        groups = list(_read_groups(path))
        groups = [groups[index] for index in np.random.default_rng(0).permutation(len(groups))[:MAX_GROUP_COUNT]]
        for name in sorted({name for group, _ in groups for candidate in group for name in candidate["features"]}):
            columns.setdefault(name, len(columns))
        for group, true_box in groups:
            rows = [[*item["box"], *(item["features"].get(name, 0.0) for name in columns)] for item in group]
            blocks.append(np.array(rows[:MAX_GROUP_SIZE], np.float32))
            true_boxes.append(true_box)
            weights.append(len(groups) ** -0.5 * (REDETECTION_WEIGHT if _is_redetection(group[0]["features"]) else 1))
            sequence_names.append(path.stem)
    if not blocks:
        raise CocolotError("The logs hold no rated candidates. Run `cocolot study` with the policy `guarded`.")

    shape = len(blocks), MAX_GROUP_SIZE
    features, boxes = np.zeros((*shape, len(columns)), np.float16), np.ones((*shape, 4), np.float32)
    for index, block in enumerate(blocks):
        boxes[index, : len(block)], features[index, : len(block), : block.shape[1] - 4] = block[:, :4], block[:, 4:]
    is_valid = np.arange(MAX_GROUP_SIZE) < np.array([len(block) for block in blocks])[:, None]
    truth = np.array(true_boxes, np.float32)
    ious = iou(boxes, truth[:, None]).astype(np.float32)
    return Samples(
        list(columns), features, boxes, ious, is_valid, truth, np.array(weights, np.float32), np.array(sequence_names)
    )


def _is_redetection(features: dict[str, float]) -> bool:
    return bool(features.get("is_lost")) and "verifier_score" in features


def _read_groups(path: Path) -> Iterator[tuple[list[dict], NDArray[np.float64]]]:
    """Each group of logged candidates with its frame's true box. Frames without a label, stored as inf, are skipped."""
    try:
        true_boxes = np.loadtxt(path.with_name(path.stem + TRUE_BOXES_SUFFIX), delimiter=",", ndmin=2)
        with path.open(encoding="utf-8") as lines:
            for line, true_box in zip(lines, true_boxes[1:], strict=True):
                if not np.isinf(true_box).any():
                    candidates = json.loads(line)["decision"]["candidates"]
                    yield from ((list(group), true_box) for _, group in groupby(candidates, lambda c: c["group_index"]))
    except (KeyError, TypeError, ValueError) as error:
        raise CocolotError(f"{path} is corrupt ({error}). Delete it, and run `cocolot study` again.") from None
