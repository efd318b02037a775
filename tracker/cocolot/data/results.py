"""The one reader of a tracker's results: the toolkit's directories, GOT-10k's, or a table for each sequence."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from cocolot.data.trajectories import read_run
from cocolot.errors import CocolotError, abridge
from cocolot.measures.redetection import Jump
from cocolot.measures.runs import Labels, Results, Run

TRAJECTORY_FILE = re.compile(r"(.+)_(\d{3})\.(txt|bin)", re.DOTALL)
TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
# Published OTB results spell the name Jogging_1 as Jogging-1 or Jogging.1 too.
TARGET_SUFFIX = re.compile(r"[-.](?=\d+$)")
REDETECTION_EXPERIMENT = "redetection"


@dataclass(frozen=True)
class ResultQuery:
    """What a result file is matched to: `labels.name`, or `sequence_name` for a table of all the sequence's targets.

    `target_id` is set if the sequence has several targets. `group` is the subdirectory that may hold the results.
    The last two fields are set by `apply_jump`.
    """

    labels: Labels
    sequence_name: str
    group: str = ""
    target_id: str | None = None
    short_length: int | None = None
    oblong_labels: Labels | None = None

    def read_run(self, path: Path) -> Run:
        """A file that is not named after the target may hold all targets of its sequence."""
        is_shared = self.sequence_name != self.labels.name and not path.stem.startswith(self.labels.name)
        return read_run(path, self.labels, self.target_id if is_shared else None, self.short_length)

    def apply_jump(self, jump: Jump, frame_size: tuple[int, int]) -> ResultQuery:
        """Return the query for this target's results in the redetection experiment.

        The challenges' MATLAB toolkit ended it early on a sequence shorter than `jump.length`.
        """
        if not self.labels.visible[0]:
            raise CocolotError(f"Redetection needs the target on the first frame of {self.labels.name}. Label it.")
        labels, oblong_labels = (
            jump.build_labels(self.labels, compute_patch(self.labels, frame_size), frame_size)
            for compute_patch in (jump.compute_patch, jump.compute_oblong_patch)
        )
        short_length = len(self.labels) if jump.initialization < len(self.labels) < jump.length else None
        return replace(self, labels=labels, short_length=short_length, oblong_labels=oblong_labels)


class ResultDirectory:
    """One tracker's results in one experiment. Each subdirectory is listed once."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._listings: dict[Path, tuple[dict[str, list[Path]], dict[str, list[Path]]]] = {}

    def contains_any(self, queries: Sequence[ResultQuery]) -> bool:
        return any(map(self._find_files, queries))

    def read_results(self, queries: Sequence[ResultQuery], max_repetitions: int | None = None) -> Results:
        """Read every target's runs. Raise if a target has none, or if only some runs have confidences."""
        files = [self._find_files(query)[:max_repetitions] for query in queries]
        if missing := [query.labels.name for query, paths in zip(queries, files, strict=True) if not paths]:
            raise CocolotError(
                f"{self.path} has no result for {abridge(missing)} ({len(missing)} of {len(queries)} sequences). Each "
                "needs NAME.csv, or the toolkit's NAME/NAME_001.txt or .bin. Finish the run, or leave out this tracker "
                "or those sequences."
            )
        results = [[query.read_run(path) for path in paths] for query, paths in zip(queries, files, strict=True)]
        self._check_confidences(results)
        return _match_patch_shape(results, queries)

    def _find_files(self, query: ResultQuery) -> list[Path]:
        name, sequence_name = query.labels.name, query.sequence_name
        directories = [
            base / part for base in (self.path, self.path / query.group) for part in ("", name, sequence_name)
        ]
        stems = dict.fromkeys(TARGET_SUFFIX.sub("_", stem) for stem in (name, sequence_name))
        candidates = []
        for trajectories, tables in map(self._list_files, dict.fromkeys(directories)):
            candidates += [trajectories[name]] if name in trajectories else []
            candidates += [[path] for stem in stems for path in tables.get(stem, [])]
        paths = candidates[0] if candidates else []
        conflicts = [(paths[0], other[0]) for other in candidates[1:]]
        conflicts += [(first, second) for first, second in pairwise(paths) if first.stem == second.stem]
        if conflicts:
            first, second = conflicts[0]
            raise CocolotError(f"{first} and {second} are both results for {name}. Remove the outdated one.")
        return paths

    def _list_files(self, directory: Path) -> tuple[dict[str, list[Path]], dict[str, list[Path]]]:
        """Return the trajectories' repetitions by name, and the tables by stem."""
        if directory not in self._listings:
            trajectories, tables = defaultdict(list), defaultdict(list)
            for path in sorted(directory.iterdir()) if directory.is_dir() else []:
                if match := TRAJECTORY_FILE.fullmatch(path.name):
                    trajectories[match[1]].append(path)
                if path.suffix.lower() in TABLE_SUFFIXES:
                    tables[TARGET_SUFFIX.sub("_", path.stem)].append(path)
            self._listings[directory] = trajectories, tables
        return self._listings[directory]

    def _check_confidences(self, results: Results) -> None:
        """A run without confidences counts as confident on every frame, which is wrong if its file was only lost."""
        runs = [run for repetitions in results for run in repetitions if not np.isnan(run.boxes[1:, 0]).all()]
        missing = [run.labels.name for run in runs if run.stated_confidence is None]
        if 0 < len(missing) < len(runs):
            raise CocolotError(
                f"{self.path} has confidences for some runs, but none for {abridge(missing)}. "
                "Restore them, or run again."
            )


def read_results(path: Path, queries: Sequence[ResultQuery]) -> Results:
    """Read `path`: a tracker's directory, one of its experiments' directories, or the file of a single sequence."""
    if not path.exists():
        raise CocolotError(f"{path} does not exist. Give the directory that holds one tracker's results.")
    if path.is_file():
        if len({query.sequence_name for query in queries}) > 1:
            raise CocolotError(f"{path} is one file, for {len(queries)} sequences. Give a directory of results.")
        return [[query.read_run(path)] for query in queries]
    directory = ResultDirectory(path)
    if not directory.contains_any(queries):
        # Redetection has labels of its own, so it is read only when its directory is named.
        children = [
            ResultDirectory(child)
            for child in sorted(path.iterdir())
            if child.name != REDETECTION_EXPERIMENT and not child.name.startswith((".", "__MACOSX"))
        ]
        experiments = [child for child in children if child.contains_any(queries)]
        if len(experiments) > 1:
            names = abridge(str(experiment.path) for experiment in experiments)
            raise CocolotError(f"{path} holds several sets of results: {names}. Name one.")
        directory = experiments[0] if experiments else directory
    return directory.read_results(queries)


def _match_patch_shape(results: Results, queries: Sequence[ResultQuery]) -> Results:
    """Redetection results of releases up to 0.2.1 were tracked on an oblong patch, which puts the target elsewhere.

    Result files do not record the patch, so the labels that the whole set of runs overlaps more are the right ones.
    """
    oblong_results = [
        [replace(run, labels=query.oblong_labels.select_frames(slice(len(run.labels)))) for run in runs]
        for query, runs in zip(queries, results, strict=True)
        if query.oblong_labels is not None
    ]
    if not oblong_results:
        return results
    return max(results, oblong_results, key=lambda option: sum(run.overlap.sum() for runs in option for run in runs))
