"""A report's evaluations, gathered from workspaces."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from vot.dataset import Sequence
from vot.experiment import Experiment

from cocolot.data.channels import list_visible
from cocolot.data.results import ResultDirectory
from cocolot.errors import CocolotError, abridge
from cocolot.geometry.frame import Pixels
from cocolot.measures.redetection import Jump
from cocolot.measures.runs import Results
from cocolot.measures.scores import Protocol, Settings, choose_protocols
from cocolot.media.frames import read_image
from cocolot.report.evaluation import Evaluation, FrameReader
from cocolot.report.sources import name_trackers
from cocolot.toolkit.analyses import collect_settings
from cocolot.toolkit.workspace.directory import open_workspace
from cocolot.toolkit.workspace.protocols import get_jump, get_protocol
from cocolot.toolkit.workspace.results import list_scorable_queries, load_filter_seconds
from cocolot.toolkit.workspace.staleness import check_results_current


@dataclass(frozen=True)
class Selection:
    """`trackers` names directories under results/, by default all. `result_paths` adds results stored elsewhere.

    `interval` overrides the stack's EAO interval.
    """

    trackers: list[str] = field(default_factory=list)
    result_paths: list[Path] = field(default_factory=list)
    interval: tuple[int, int] | None = None


def gather_evaluations(directories: list[Path], selection: Selection) -> tuple[list[Evaluation], list[str]]:
    """Return the evaluations of all workspaces, and notes on what was left out."""
    known = sorted({name for directory in directories for name in _list_trackers(directory)})
    for name in selection.trackers:
        if name not in known and (Path(name) / "config.yaml").is_file():
            raise CocolotError(f"{name} is a workspace, not a tracker. Write --workspace {name}.")
        if name not in known and known:
            raise CocolotError(f"There are no results of {name!r}. Use one of {', '.join(known)}, or evaluate it.")
    gathered = [load_workspace_evaluations(directory, selection, len(directories) > 1) for directory in directories]
    return [item for items, _ in gathered for item in items], [note for _, notes in gathered for note in notes]


def load_workspace_evaluations(
    directory: Path, selection: Selection, qualify_names: bool = False
) -> tuple[list[Evaluation], list[str]]:
    """Return an evaluation per experiment with results, and notes. `qualify_names` adds the workspace to each name."""
    workspace = open_workspace(directory)
    root = Path(workspace.directory)
    tracker_paths = _select_trackers(root, selection)
    suffix = f" in {root.name}" if qualify_names else ""
    evaluations = []
    notes = check_results_current(
        workspace, [name for name, path in tracker_paths.items() if path == root / "results" / name]
    )
    # Results that lie directly in a tracker's directory, such as CSV files, join the first experiment that they fit.
    unassigned: dict[str, Results] | None = None
    for experiment in workspace.stack:
        title = experiment.identifier + suffix
        if (protocol := get_protocol(experiment)) is None:
            notes.append(f"The experiment {title} is left out. It is of a kind that `vot report` covers.")
            continue
        stored = {name: ResultDirectory(path / experiment.identifier) for name, path in tracker_paths.items()}
        if protocol is Protocol.REDETECTION and not any(item.path.is_dir() for item in stored.values()):
            notes.append(f"The experiment {title} has no results.")
            continue
        sequences, queries, label_notes = list_scorable_queries(experiment.transform(list(workspace.dataset)))
        results = {
            name: item.read_results(queries, experiment.repetitions)
            for name, item in stored.items()
            if item.contains_any(queries)
        }
        readers: list[FrameReader] = [partial(_read_frames, sequence) for sequence in sequences]
        settings = _fit_interval(experiment, selection, max(len(query.labels) for query in queries), notes)
        evaluation = Evaluation(title, protocol, results, readers, settings, partial(load_filter_seconds, root))
        if protocol is not Protocol.REDETECTION:
            if unassigned is None:
                loose = {name: ResultDirectory(path) for name, path in tracker_paths.items() if name not in results}
                unassigned = {
                    name: item.read_results(queries) for name, item in loose.items() if item.contains_any(queries)
                }
                first_evaluation = evaluation
            for name in [name for name, runs in unassigned.items() if protocol in choose_protocols({name: runs})]:
                results.setdefault(name, unassigned.pop(name))
        if missing := [name for name in tracker_paths if name not in results]:
            notes.append(f"The experiment {title} has no results of {abridge(missing)}.")
        if results:
            evaluations.append(evaluation)
            notes += label_notes
    if unassigned:
        protocol = choose_protocols(unassigned)[0]
        evaluations.append(replace(first_evaluation, name=protocol + suffix, protocol=protocol, results=unassigned))
    if all(evaluation.protocol is Protocol.REDETECTION for evaluation in evaluations):
        owners = f" of {', '.join(selection.trackers)}" if selection.trackers else ""
        raise CocolotError(
            f"{root} has no results{owners} from a supervised or unsupervised experiment. Run `cocolot evaluate` first."
        )
    if loose_files := [path.name for path in root.glob("results/*") if path.suffix.lower() in (".csv", ".tsv")]:
        notes.append(f"Files directly in results/ are left out: {abridge(loose_files)}. Move them to results/TRACKER/.")
    evaluations.sort(key=lambda evaluation: evaluation.protocol is Protocol.REDETECTION)
    return evaluations, list(dict.fromkeys(notes))


def find_jump(workspace_directory: Path) -> Jump | None:
    """Return the settings of the workspace's redetection experiment, if it has one."""
    return next(filter(None, map(get_jump, open_workspace(workspace_directory).stack)), None)


def _list_trackers(workspace_directory: Path) -> dict[str, Path]:
    """Scoring does not start a tracker, so it need not be in the registry."""
    directory = workspace_directory / "results"
    return {path.name: path for path in list_visible(directory) if path.is_dir()} if directory.is_dir() else {}


def _select_trackers(workspace_directory: Path, selection: Selection) -> dict[str, Path]:
    paths = _list_trackers(workspace_directory)
    paths = {name: path for name, path in paths.items() if name in selection.trackers or not selection.trackers}
    for name, path in name_trackers(selection.result_paths).items():
        if not path.is_dir():
            raise CocolotError(f"{path} is not a directory. Give --results the directory of one tracker's results.")
        paths[str(path) if name in paths else name] = path
    return paths


def _fit_interval(experiment: Experiment, selection: Selection, max_length: int, notes: list[str]) -> Settings:
    """A stock stack's interval is for its own data set, so it may exceed `max_length`. That appends to `notes`."""
    settings = collect_settings(experiment.analyses)
    if selection.interval or not settings.interval or settings.interval[1] <= max_length:
        return replace(settings, interval=selection.interval or settings.interval)
    low, high = settings.interval
    outcome = f"ends at {max_length}" if low <= max_length else "is derived from the sequences"
    notes.append(f"The stack's EAO interval, {low} to {high}, exceeds the longest sequence, so the interval {outcome}.")
    return replace(settings, interval=(low, max_length) if low <= max_length else None)


def _read_frames(sequence: Sequence, indices: list[int]) -> Iterable[Pixels]:
    channel = sequence.channel(next(iter(sequence.channels())))
    paths = [Path(channel.filename(index)) for index in indices]
    return map(read_image, paths) if all(map(Path.is_file, paths)) else []
