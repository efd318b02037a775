"""`cocolot fit`."""

from pathlib import Path
from typing import Annotated

import typer

from cocolot.cli.options import LabelledData


def fit(
    studies: Annotated[list[Path], typer.Argument(help="Output directories of `cocolot study`, whose logs are read.")],
    data: LabelledData,
    out: Annotated[Path, typer.Option(help="A new directory for the parameters.")],
    same_footage: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Keep the sequences with matching names in one fold; repeatable."),
    ] = None,
) -> None:
    """Fit the default policy's IoU predictor to logged runs, without each of five folds and on all of them."""
    from cocolot.data.discovery import load_targets
    from cocolot.errors import CocolotError
    from cocolot.fitting.cross_validation import fit_folds
    from cocolot.fitting.samples import find_logs, read_samples
    from cocolot.runs.splits import assign_folds

    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise CocolotError(f"{out} exists, and results may depend on it. Give a new directory for the parameters.")
    sequences, _ = load_targets(data, require_frames=False)
    folds = assign_folds(sequences, same_footage or [])
    samples = read_samples(find_logs(studies))
    typer.echo(f"Fitting to {samples.is_valid.sum():,} candidate boxes.", err=True)
    for name, score in fit_folds(samples, folds, out).items():
        typer.echo(f"{name}, out of fold: {score:.4f}")
