"""A study: the jobs that compare trackers over several starts and derived cases."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cocolot.data.layouts.davis import attach_masks
from cocolot.data.sequence import Sequence
from cocolot.errors import CocolotError
from cocolot.fusion.preset import Preset, load_preset
from cocolot.runs.cases import BOX_JITTER, CASES, CASES_WITHOUT_MASKS, PLAIN, SHOTS, derive_start, insert_foreign_shot
from cocolot.runs.pool import run_jobs
from cocolot.runs.splits import locate_fold_parameters, select_part
from cocolot.runs.tracking import TrackingJob, check_start

PARAMETERS_SETTING = "parameters"


@dataclass(frozen=True)
class Study:
    """`jobs[case][tracker]` has a list for each of `sequences`, with one job per start."""

    sequences: list[Sequence]
    jobs: dict[str, dict[str, list[list[TrackingJob]]]]
    use_masks: bool = False

    def __iter__(self) -> Iterator[TrackingJob]:
        return (job for trackers in self.jobs.values() for rows in trackers.values() for row in rows for job in row)

    def run(self, worker_count: int | None = None) -> None:
        """Run the unfinished jobs. The longest start first, so that the workers end together."""
        jobs = list(self)
        pending = sorted((job for job in jobs if not job.is_finished()), key=lambda job: -job.frame_count)
        run_jobs(pending, worker_count=worker_count, finished_count=len(jobs) - len(pending))


def load_presets(trackers: list[str]) -> dict[str, Preset]:
    """Return the presets or TOML files `trackers` by the names of their result directories."""
    presets = {Path(name).name.removesuffix(".toml"): load_preset(name) for name in trackers}
    if len(presets) < len(trackers):
        raise CocolotError("Two of the trackers have the same name. Rename one's file.")
    return presets


def plan_study(
    presets: Mapping[str, Preset],
    sequences: list[Sequence],
    output_directory: Path,
    *,
    cases: list[str] | None = None,
    start_count: int = 1,
    max_frame_count: int | None = None,
    part: str = "all",
    mask_directory: Path | None = None,
    fold_directory: Path | None = None,
) -> Study:
    """Plan each preset on `sequences`, which have one target each. Results go to OUTPUT/TRACKER/CASE/START.

    `mask_directory` restricts the study to the sequences with masks there. `fold_directory` holds folds.json, and the
    policy parameters with which each fold's sequences are run.
    """
    cases = cases or [PLAIN]
    if unknown := [case for case in cases if case not in (*CASES, SHOTS)]:
        raise CocolotError(f"There is no case {unknown[0]!r}. Use one of {', '.join([*CASES, SHOTS])}.")
    if output_directory.is_file():
        raise CocolotError(f"{output_directory} is a file. Give a folder for the results.")
    if use_masks := mask_directory is not None:
        if unsupported := [case for case in cases if case in CASES_WITHOUT_MASKS]:
            raise CocolotError(f"The case {unsupported[0]} alters the target, so its masks do not apply. Leave it out.")
        sequences = attach_masks(sequences, mask_directory)
    if not (sequences := select_part(sequences, part)):
        raise CocolotError(f"No sequence falls in the part {part!r}. Use --part all.")
    for sequence in sequences:
        check_start(sequence)
    sequence_presets = _assign_presets(presets, sequences, fold_directory)
    # A start from a mask uses the mask's own box.
    jitter = 0 if use_masks else BOX_JITTER
    starts = [[derive_start(sequence, index, jitter) for index in range(start_count)] for sequence in sequences]
    if max_frame_count:
        starts = [[start.select_frames(range(min(len(start), max_frame_count))) for start in row] for row in starts]
    jobs: dict[str, dict[str, list[list[TrackingJob]]]] = {}
    for case in cases:
        derived = [_derive_case(case, row, sequences) for row in starts]
        case_name = case + "-quick" * (part == "quick") + "-masks" * use_masks
        jobs[case] = {
            name: [
                [
                    TrackingJob(preset, sequence, output_directory / name / case_name / str(index), True, use_masks)
                    for index, sequence in enumerate(row)
                ]
                for preset, row in zip(row_presets, derived, strict=True)
            ]
            for name, row_presets in sequence_presets.items()
        }
    return Study(sequences, jobs, use_masks)


def _derive_case(case: str, starts: list[Sequence], sequences: list[Sequence]) -> list[Sequence]:
    """Return `case` of each of one sequence's `starts`. A foreign shot is from one of `sequences`, drawn by name."""
    if case != SHOTS:
        return [CASES[case](start) for start in starts]
    if not (donors := [other for other in sequences if other.directory != starts[0].directory]):
        raise CocolotError(f"The case {SHOTS} cuts to another sequence, so it needs at least two. Add one.")
    generator = np.random.default_rng(list(starts[0].labels.name.encode()))
    return [insert_foreign_shot(start, donors[generator.integers(len(donors))]) for start in starts]


def _assign_presets(
    presets: Mapping[str, Preset], sequences: list[Sequence], fold_directory: Path | None
) -> dict[str, list[Preset]]:
    """Return each tracker's preset for each sequence. A policy without fitted parameters is run unchanged."""
    assigned = {name: [preset] * len(sequences) for name, preset in presets.items()}
    if fold_directory:
        paths = locate_fold_parameters(fold_directory, [sequence.labels.name for sequence in sequences])
        fitted = [
            n for n, preset in presets.items() if PARAMETERS_SETTING in type(preset.policy_settings()).model_fields
        ]
        if not fitted:
            raise CocolotError(
                f"No tracker's policy has the setting {PARAMETERS_SETTING!r}. Leave out --fold-parameters."
            )
        for name in fitted:
            policies = (presets[name].policy | {PARAMETERS_SETTING: str(path)} for path in paths.values())
            assigned[name] = [presets[name].model_copy(update={"policy": policy}) for policy in policies]
    return assigned
