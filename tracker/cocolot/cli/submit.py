"""`cocolot submit`."""

from pathlib import Path
from typing import Annotated

import typer


def submit(
    tracker: Annotated[str, typer.Argument(help="A tracker of the workspace.")] = "CoCoLoT",
    workspace: Annotated[Path, typer.Option(help="The workspace.")] = Path(),
    out: Annotated[Path | None, typer.Option(help="The zip file to write, instead of one in the workspace.")] = None,
    confidences: Annotated[bool, typer.Option(help="Require a confidence on each frame of a one-pass run.")] = True,
) -> None:
    """Check a tracker's results and pack them for a challenge. Nothing is uploaded."""
    from cocolot.toolkit import submit as submission

    typer.echo(submission.submit(workspace, tracker, out, confidences))
