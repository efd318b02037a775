"""`cocolot score`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from cocolot.report.evaluation import Evaluation

Interval = Annotated[
    tuple[int, int] | None,
    typer.Option(
        "--eao-interval",
        metavar="LOW HIGH",
        help="The sequence lengths that EAO averages over. By default they are derived from the sequences.",
    ),
]


def score(
    data: Annotated[Path, typer.Option(help="A data set, groups of sequences, one sequence, or a workspace.")],
    results: Annotated[
        list[Path],
        typer.Option(help="A tracker's results: the toolkit's directory, or NAME.csv files. Repeat it to compare."),
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print every score as JSON.")] = False,
    interval: Interval = None,
) -> None:
    """Score trackers' results against labels."""
    from cocolot.measures.scores import convert_to_json
    from cocolot.report.sources import compute_breakdowns
    from cocolot.report.text import describe_difference, format_scores
    from cocolot.runs.progress import print_notes

    evaluation, notes = load_data_evaluation(data, results, interval)
    trackers = compute_breakdowns(evaluation)
    print_notes(notes)
    if not as_json:
        typer.echo(format_scores(trackers) + "\n" * bool(evaluation.differences))
        for other, estimates in evaluation.differences.items():
            typer.echo(
                describe_difference(evaluation.focus, other, evaluation.main_score, estimates[evaluation.main_score])
            )
        return
    differences = {
        other: {name: estimate._asdict() for name, estimate in estimates.items()}
        for other, estimates in evaluation.differences.items()
    }
    document = (
        {"trackers": trackers, "differences": convert_to_json(differences)}
        if differences
        else trackers[evaluation.focus]
    )
    typer.echo(json.dumps(document, indent=2, allow_nan=False))


def load_data_evaluation(
    data: Path, result_paths: list[Path], interval: tuple[int, int] | None
) -> tuple[Evaluation, list[str]]:
    """The toolkit is imported only for redetection in a workspace, whose stack has that experiment's settings."""
    from cocolot.measures.scores import Settings
    from cocolot.report.sources import is_redetection, load_evaluation

    jump = None
    if is_redetection(result_paths) and (data / "config.yaml").is_file():
        from cocolot.toolkit.reporting import find_jump

        jump = find_jump(data)
    return load_evaluation(data, result_paths, Settings(interval=interval), jump)
