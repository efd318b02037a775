"""The jobs of the ablation tables' rows."""

from collections.abc import Iterable
from pathlib import Path

from cocolot.data.sequence import Sequence
from cocolot.errors import CocolotError
from cocolot.fusion.preset import Preset, load_preset
from cocolot.fusion.vote import VoteSettings
from cocolot.runs.ablation.replay import ReplayJob
from cocolot.runs.ablation.tables import ALONE, TABLES, format_ablation_table
from cocolot.runs.pool import run_jobs
from cocolot.runs.tracking import TrackingJob
from cocolot.tracker import Tracker


class Ablation:
    """The rows of `tables`, with the members, verifier and part settings of `base`, whose own policy is not used.

    Each row has a subdirectory of `output_directory`. Rows with equal settings share one, named for the first.
    """

    def __init__(
        self, base: Preset, sequences: list[Sequence], output_directory: Path, tables: Iterable[str] = tuple(TABLES)
    ) -> None:
        if len(base.members) != 2:
            raise CocolotError(
                f"An ablation takes two members, but the tracker has {len(base.members)}. Name them with --members."
            )
        if not base.verifier:
            raise CocolotError("An ablation needs a verifier, and the tracker has none. Name one with --verifier.")
        tables = [name.upper() for name in tables]
        if unknown := [name for name in tables if name not in TABLES]:
            raise CocolotError(f"There is no table {unknown[0]!r}. Use one of {', '.join(TABLES)}.")
        if output_directory.is_file():
            raise CocolotError(f"{output_directory} is a file. Give a directory for the results.")
        self._base = base
        self._tables = [number for number in TABLES if number in tables]
        # With the longest sequences first, the workers end together.
        self._sequences = sorted(sequences, key=len, reverse=True)
        rows = self._plan_rows(output_directory)
        self._rows = {row.name: rows[row.name] for number in self._tables for row in TABLES[number].rows}

    @property
    def jobs(self) -> list[TrackingJob]:
        return list(dict.fromkeys(job for jobs in self._rows.values() for job in jobs))

    def list_pending(self) -> list[TrackingJob]:
        return [job for job in self.jobs if not job.is_finished()]

    def run(self, worker_count: int | None = None) -> None:
        """Run the unfinished jobs. Replays come last, as they read the logs of the members alone."""
        if pending := self.list_pending():
            Tracker(self._build_preset("full"))  # Raises now for a wrong name or missing weights, not after hours.
        live = [job for job in pending if not isinstance(job, ReplayJob)]
        replays = [job for job in pending if isinstance(job, ReplayJob)]
        run_jobs(live, replays, worker_count=worker_count, finished_count=len(self.jobs) - len(pending))

    def format_tables(self, markdown: bool = False) -> str:
        """Return the tables, from the finished jobs."""
        runs = {
            name: [job.read_result() for job in jobs if job.is_finished(accept_other_release=True)]
            for name, jobs in self._rows.items()
        }
        first, second, verifier = (f"`{name}`" for name in (*self._base.members, self._base.verifier))
        count, frame_count = len(self._sequences), sum(map(len, self._sequences))
        method = (
            f"Members {first} and {second} with the verifier {verifier}, on {count} sequence{'s' * (count != 1)} "
            f"({frame_count:,} frames).\nThe paper's figures are of STARK and SuperDiMP with MDNet, on LTB-50."
        )
        return "\n\n".join([method, *(format_ablation_table(number, runs, count, markdown) for number in self._tables)])

    def _plan_rows(self, directory: Path) -> dict[str, list[TrackingJob]]:
        """Plan every row of every table, so that no directory's name depends on which tables are requested."""
        rows: dict[str, list[TrackingJob]] = {}
        for name, member in zip(ALONE, self._base.members, strict=True):
            settings = {part: values for part, values in self._base.parts.items() if part == member}
            preset = Preset(members=[member], policy={"name": "alone"}, parts=settings)
            rows[name] = [TrackingJob(preset, each, directory / name, write_log=True) for each in self._sequences]
        member_jobs = list(zip(*rows.values(), strict=True))
        jobs_by_settings: dict[VoteSettings, list[TrackingJob]] = {}
        for name in dict.fromkeys(row.name for table in TABLES.values() for row in table.rows if row.name not in ALONE):
            preset = self._build_preset(name)
            vote = preset.policy_settings()
            assert isinstance(vote, VoteSettings)
            jobs = [
                TrackingJob(preset, sequence, directory / name)
                if vote.steers
                else ReplayJob(preset, sequence, directory / name, member_jobs=pair)
                for sequence, pair in zip(self._sequences, member_jobs, strict=True)
            ]
            rows[name] = jobs_by_settings.setdefault(vote, jobs)
        return rows

    def _build_preset(self, row: str) -> Preset:
        return self._base.model_copy(update={"policy": load_preset(f"ablation/{row}").policy})
