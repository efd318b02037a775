from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cocolot.data.channels import FrameSource
from cocolot.data.sequence import Sequence, Target
from cocolot.errors import CocolotError
from cocolot.measures.runs import Labels
from cocolot.runs.splits import QUICK_FRAME_BUDGET, assign_folds, select_part


def make_sequence(name, group="", length=10, directory=None):
    target = Target(Labels(name, np.ones((length, 4))), Path(name))
    return Sequence(name, FrameSource(Path(directory or name)), (target,), group=group)


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(2, 500)), min_size=5, max_size=60), st.randoms())
def test_folds_are_balanced_by_group_and_independent_of_order(specs, generator):
    sequences = [make_sequence(f"s{index}", *spec) for index, spec in enumerate(specs)]
    folds = assign_folds(sequences)
    assert folds == assign_folds(generator.sample(sequences, len(sequences)))
    assert set(folds.values()) == set(range(5))
    counts = Counter((sequence.group, folds[sequence.name]) for sequence in sequences)
    assert all(np.ptp([counts[group, fold] for fold in range(5)]) <= 1 for group in "abc")


def test_shared_footage_is_in_one_fold():
    sequences = [*map(make_sequence, ["mot_1", "mot_2", "street_2", *"abcde"])]
    sequences += [make_sequence(name, directory="pair") for name in ("left", "right")]
    folds = assign_folds(sequences, ["mot_*", "*_2"])
    assert folds["mot_1"] == folds["mot_2"] == folds["street_2"] != folds["left"] == folds["right"]
    with pytest.raises(CocolotError, match=r"'mto_\*' matches no sequence"):
        assign_folds(sequences, ["mto_*"])
    with pytest.raises(CocolotError, match="independent sequences, got 1"):
        assign_folds(sequences, ["*"])


def test_the_two_halves_partition_the_sequences():
    sequences = [*map(make_sequence, "abcdefgh")]
    tune, confirm = (select_part(sequences, part) for part in ("tune", "confirm"))
    assert tune and confirm and sorted(tune + confirm, key=sequences.index) == sequences


def test_the_quick_part_is_bounded_fixed_and_covers_every_group():
    sequences = [make_sequence(f"s{index}", "ab"[index < 8], 50 + 20 * index) for index in range(90)]
    quick = select_part(sequences, "quick")
    assert 0.9 * QUICK_FRAME_BUDGET < sum(map(len, quick)) <= QUICK_FRAME_BUDGET
    assert Counter(sequence.group for sequence in quick)["b"] == 8
    assert {each.name for each in quick} == {each.name for each in select_part(sequences[::-1], "quick")}
