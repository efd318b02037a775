import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cocolot.errors import CocolotError
from cocolot.fusion.preset import FOLDER, load_preset
from cocolot.fusion.vote import VoteSettings
from cocolot.geometry.box import Box
from cocolot.members.base import Proposal, Verdict

A, B = Box(10, 10, 40, 20), Box(100, 50, 60, 30)
FRAME = Box(0, 0, 320, 240)
ALONE = (Verdict(), Verdict())
ROWS = sorted(f"ablation/{path.stem}" for path in (FOLDER / "ablation").glob("*.toml"))


class Scripted:
    """One frame's evidence. The verifier agrees with the members unless it is given scores of its own."""

    def __init__(self, confidences, verified=None, boxes=(A, B), learns=(False, False)):
        self.proposals = [Proposal(Box(*b), c, own) for b, c, own in zip(boxes, confidences, learns, strict=True)]
        self.verified = list(confidences if verified is None else verified)
        self.was_verified = False

    def propose(self, member, around=None):
        assert around is None
        return self.proposals[member]

    def verify(self, boxes):
        assert boxes == [proposal.box for proposal in self.proposals]
        self.was_verified = True
        return self.verified


def start(preset="CoCoLoT-paper", box=A):
    return load_preset(preset).policy_settings().start(box, FRAME)


def last_decision(preset, confidences):
    policy = start(preset)
    return [policy.decide(Scripted(pair)) for pair in confidences][-1]


@pytest.mark.parity
def test_makes_the_decisions_of_the_released_code(reference):
    golden = np.load(reference / "paper/golden/fusion.npz")
    policy = start(box=Box(*golden["init_box"]))
    decisions, fused, best = [], [], []
    for t in range(len(golden["stark_box"])):
        logits = np.array([golden["stark_logit"][t], golden["dimp_logit"][t]])
        evidence = Scripted(
            (golden["stark_conf"][t], golden["dimp_peak"][t].clip(0, 1)),
            np.arctan(0.2 * logits) / np.pi + 0.5,
            (golden["stark_box"][t], golden["dimp_box"][t]),
            (False, golden["dimp_update"][t]),
        )
        decisions.append(policy.decide(evidence))
        fused.append(policy.scores)
        best.append(max(policy.votes))
    # Members and verifier turn a decision into their own state, by the conventions that are applied here.
    to_stark, to_dimp = (np.array([d.verdicts[i].box or [np.nan] * 4 for d in decisions]) for i in (0, 1))
    collected = np.array([decision.learn for decision in decisions])
    outputs = {
        "box": [decision.box for decision in decisions],
        "conf": [decision.confidence for decision in decisions],
        "fused": fused,
        "best": best,
        "search_factor": [2.5 if decision.verdicts[0].narrow else 5 for decision in decisions],
        "stark_reset": np.trunc(to_stark),
        "dimp_reset": np.hstack([to_dimp[:, :2] + (to_dimp[:, 2:] - 1) / 2, to_dimp[:, 2:]])[:, [1, 0, 3, 2]],
        "collected": collected,
        "trained": collected.cumsum() % 10 == 0,
    }
    with (reference / "paper/golden/index.tsv").open() as file:
        index = [r for r in csv.DictReader(file, delimiter="\t") if (r["file"], r["role"]) == ("fusion.npz", "output")]
    assert {row["array"] for row in index} == set(outputs)
    for row in index:
        name = row["array"]
        ours, theirs = np.asarray(outputs[name], float), golden[name].astype(float)
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=float(row["abs_tolerance"]), err_msg=name)


def test_the_defaults_are_the_paper():
    for name in "CoCoLoT-paper", "ablation/full", "ablation/window-5":
        assert load_preset(name).policy_settings() == VoteSettings()
    assert len({load_preset(name).policy_settings() for name in ROWS}) == len(ROWS) - 1 == 15


def test_nothing_is_corrected_until_the_window_is_full():
    early = last_decision("CoCoLoT-paper", [(0.7, 0.9)] * 4)
    assert (early.box, early.confidence, early.visible, early.verdicts) == (B, 0.8, True, ALONE)
    full = last_decision("CoCoLoT-paper", [(0.7, 0.9)] * 5)
    assert (full.box, full.confidence, full.verdicts) == (A, 0.7, (Verdict(narrow=True), Verdict(A)))


def test_five_votes_beat_four():
    decision = last_decision("CoCoLoT-paper", [(0.5, 0.6)] + [(0.9, 0.6)] * 4)
    assert (decision.box, decision.confidence, decision.verdicts) == (B, 0.6, (Verdict(B, narrow=True), Verdict()))


@pytest.mark.parametrize(("window", "needed"), [(1, 1), (2, 2), (5, 4), (10, 8), (20, 16)])
def test_presence_needs_more_than_three_quarters_of_the_window(window, needed):
    for passes in needed - 1, needed:
        decision = last_decision(f"ablation/window-{window}", [(0.2, 0.1)] * (window - passes) + [(0.8, 0.1)] * passes)
        assert (decision.verdicts != ALONE) == decision.visible == (passes == needed)


@pytest.mark.parametrize(("factor", "vetoed"), [(0.59, True), (0.61, False), (2.34, False), (2.36, True)])
@pytest.mark.parametrize("upright", [False, True])
def test_a_jump_in_shape_zeroes_the_first_confidence(factor, vetoed, upright):
    sizes = [size[::-1] if upright else size for size in ((40, 20), (40 * factor, 20))]
    before, now = (Box(0, 0, *size) for size in sizes)
    for preset, zeroed in ("ablation/full", vetoed), ("ablation/vote-narrow", False):
        policy = start(preset, before)
        policy.decide(Scripted((1.0, 0.6), boxes=(now, B)))
        assert policy.scores == [0.5 if zeroed else 1.0, 0.6]


@pytest.mark.parametrize(("first", "score"), [(0.9, 0.5), (0.1, 1.0)])
def test_shape_is_checked_only_after_a_full_vote(first, score):
    policy = start()
    for confidence in first, 0.9, 0.9, 0.9, 0.9:
        policy.decide(Scripted((confidence, 0.1)))
    policy.decide(Scripted((1.0, 0.1), boxes=(Box(0, 0, 10, 40), B)))
    assert policy.scores[0] == score


def test_the_verifier_learns_with_the_second_member_or_when_both_have_every_vote():
    assert start().decide(Scripted((0.1, 0.1), learns=(False, True))).learn
    assert not start().decide(Scripted((0.9, 0.9), learns=(True, False))).learn
    assert last_decision("CoCoLoT-paper", [(0.9, 0.9)] * 5).learn
    assert not last_decision("CoCoLoT-paper", [(0.9, 0.1)] + [(0.9, 0.9)] * 4).learn


MEAN = Box(55, 30, 50, 25)


@pytest.mark.parametrize(
    ("row", "box", "confidence", "verdicts", "verified"),
    [
        ("verifier", B, 0.6, ALONE, True),
        ("fused-uncorrected", A, 0.7, ALONE, True),
        ("fused", A, 0.7, (Verdict(), Verdict(A)), True),
        ("confidence", A, 0.9, ALONE, False),
        ("confidence-corrected", A, 0.9, (Verdict(), Verdict(A)), False),
        ("average", MEAN, 0.6, ALONE, False),
        ("average-corrected", MEAN, 0.6, (Verdict(MEAN), Verdict(MEAN)), False),
    ],
)
def test_rows_without_a_vote(row, box, confidence, verdicts, verified):
    evidence = Scripted((0.9, 0.3), (0.5, 0.6))
    decision = start(f"ablation/{row}").decide(evidence)
    assert (decision.box, decision.verdicts, evidence.was_verified) == (box, verdicts, verified)
    assert decision.confidence == pytest.approx(confidence)


scores = st.tuples(st.floats(0, 1), st.floats(0, 1))
boxes = st.builds(Box, *[st.floats(0, 300)] * 4)


@given(st.sampled_from(ROWS), st.lists(st.tuples(scores, scores, st.tuples(boxes, boxes)), min_size=6, max_size=25))
def test_any_evidence_gives_a_sound_decision(row, frames):
    policy = start(row)
    for frame in frames:
        decision = policy.decide(Scripted(*frame))
        assert 0 <= decision.confidence <= 1
        assert decision.box in frame[2] or policy.settings.choose == "average"
        assert all(verdict.box in (None, decision.box) and verdict.learn is None for verdict in decision.verdicts)
        assert policy.settings.steers or decision.verdicts == ALONE


@pytest.mark.parametrize(
    "line", ["window = 0", "window = 2.5", "window = true", 'score = "best"', "quorum = 1", "aspect_range = [2, 0.5]"]
)
def test_a_wrong_setting_is_named(tmp_path, line):
    (tmp_path / "mine.toml").write_text(f'extends = "CoCoLoT-paper"\n[policy]\n{line}\n')
    with pytest.raises(CocolotError, match=f"wrong value {line.split()[0]}"):
        load_preset(tmp_path / "mine.toml")
