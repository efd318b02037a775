"""Evaluations and scores from a data set and directories of results. These need no frames and no slow `import vot`."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from cocolot.data.discovery import load_dataset
from cocolot.data.results import REDETECTION_EXPERIMENT, ResultQuery, read_results
from cocolot.data.sequence import Sequence
from cocolot.errors import CocolotError
from cocolot.geometry.frame import Pixels
from cocolot.measures import scores
from cocolot.measures.redetection import Jump
from cocolot.measures.runs import Results
from cocolot.measures.scores import DEFAULTS, Protocol, Scores, Settings
from cocolot.report.evaluation import Evaluation, FrameReader


def name_trackers(result_paths: Iterable[Path]) -> dict[str, Path]:
    """Name each path by its last part or, if those repeat, by the part before it, or else by all of it."""
    paths = list({path.resolve(): path for path in result_paths}.values())
    for names in ([path.resolve().name for path in paths], [path.resolve().parent.name for path in paths]):
        if len(set(names)) == len(paths):
            return dict(zip(names, paths, strict=True))
    return {str(path): path for path in paths}


def is_redetection(result_paths: list[Path]) -> bool:
    """Whether all of `result_paths` are directories of the redetection experiment. Raise if only some are."""
    flags = {path.resolve().name == REDETECTION_EXPERIMENT for path in result_paths}
    if len(flags) > 1:
        raise CocolotError("Only some --results are of the redetection experiment. Compare results of one protocol.")
    return flags == {True}


def load_evaluation(
    data_path: Path, result_paths: list[Path], settings: Settings = DEFAULTS, jump: Jump | None = None
) -> tuple[Evaluation, list[str]]:
    """Return the evaluation, whose focus is the first of `result_paths`, and notes on what it leaves out.

    `jump` overrides the stock settings of the redetection experiment.
    """
    dataset = load_dataset(data_path, require_frames=False)
    sequences = [single for sequence in dataset.sequences for single in sequence.split_targets()]
    queries = [ResultQuery(item.labels, item.directory.name, item.group, item.target.id) for item in sequences]
    if has_jump := is_redetection(result_paths):
        frame_sizes = map(_read_frame_size, sequences)
        queries = [query.apply_jump(jump or Jump(), size) for query, size in zip(queries, frame_sizes, strict=True)]
    notes = dataset.notes + scores.describe_unlabelled([query.labels for query in queries])
    scorable = [pair for pair in zip(sequences, queries, strict=True) if scores.is_scorable(pair[1].labels)]
    queries = [query for _, query in scorable]
    results = {name: read_results(path, queries) for name, path in name_trackers(result_paths).items()}
    protocol = Protocol.REDETECTION if has_jump else scores.choose_protocols(results)[0]
    readers: list[FrameReader] = [partial(_read_frames, sequence) for sequence, _ in scorable]
    evaluation = Evaluation(data_path.resolve().name, protocol, results, readers, settings)
    return replace(evaluation, preferred_focus=next(iter(results)), groups=[query.group for query in queries]), notes


def compute_breakdowns(evaluation: Evaluation) -> dict[str, Scores]:
    """Return each tracker's scores on all sequences, with those of each under `groups` and `sequences`."""
    is_one_pass = evaluation.protocol is Protocol.ONE_PASS
    protocols = scores.choose_protocols(evaluation.results) if is_one_pass else [evaluation.protocol]
    # The given EAO interval may not fit a subset of the sequences.
    subset_settings = replace(evaluation.settings, interval=None)
    trackers = {}
    for name, results in evaluation.results.items():
        groups: dict[str, Results] = {}
        for group, runs in zip(evaluation.groups, results, strict=False):
            if group:
                groups.setdefault(group, []).append(runs)
        subsets = {"groups": groups, "sequences": {runs[0].labels.name: [runs] for runs in results}}
        trackers[name] = scores.compute_scores(results, protocols, evaluation.settings) | {
            kind: {key: scores.compute_scores(subset, protocols, subset_settings) for key, subset in items.items()}
            for kind, items in subsets.items()
        }
    return scores.convert_to_json(trackers)


def score_results(data_path: Path, result_path: Path, settings: Settings = DEFAULTS) -> Scores:
    """Return one tracker's scores, as `cocolot score --json` prints them."""
    (tracker_scores,) = compute_breakdowns(load_evaluation(data_path, [result_path], settings)[0]).values()
    return tracker_scores


def _read_frame_size(sequence: Sequence) -> tuple[int, int]:
    width, height = sequence.metadata.get("width", ""), sequence.metadata.get("height", "")
    if width.isdecimal() and height.isdecimal():
        return int(width), int(height)
    (image,) = sequence.select_frames([0]).read_frames()
    return image.shape[1], image.shape[0]


def _read_frames(sequence: Sequence, indices: list[int]) -> Iterable[Pixels]:
    """Labels alone make a report too, so missing frames are not an error."""
    try:
        sequence.check_frames()
    except CocolotError:
        return []
    return sequence.select_frames(indices).read_frames()
