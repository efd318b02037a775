"""`cocolot evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from cocolot.cli.options import WorkerCount


def evaluate(
    trackers: Annotated[
        list[str] | None,
        typer.Argument(help="Trackers of the workspace, as NAME or NAME@VERSION.", show_default="CoCoLoT"),
    ] = None,
    workspace: Annotated[Path, typer.Option(help="The workspace.")] = Path(),
    worker_count: WorkerCount = None,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Ray cluster: HOST:PORT, ray://HOST:PORT or auto.")
    ] = None,
    experiments: Annotated[list[str] | None, typer.Option(help="Only these, with commas between them.")] = None,
    sequences: Annotated[list[str] | None, typer.Option(help="Only these, with commas between them.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Start again. Earlier results move to replaced/.")] = False,
    adopt: Annotated[
        bool, typer.Option("--adopt", help="Take results that `vot evaluate` made as having the present settings.")
    ] = False,
) -> None:
    """Run trackers on a workspace's sequences, in parallel. A stopped run resumes."""
    from cocolot.toolkit.workspace import evaluate as evaluation

    try:
        evaluation.evaluate(
            workspace,
            trackers or ["CoCoLoT"],
            experiments=experiments or (),
            sequences=sequences or (),
            worker_count=worker_count,
            ray_address=ray,
            force=force,
            adopt=adopt,
        )
    except KeyboardInterrupt:
        typer.echo("Stopped. Finished sequences are kept, and a run without --force does the rest.", err=True)
        raise typer.Exit(130) from None
    typer.echo(f"Done. The results are in {workspace / 'results'}.")
