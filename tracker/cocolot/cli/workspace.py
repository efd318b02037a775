"""`cocolot workspace`."""

import shlex
from functools import partial
from pathlib import Path
from typing import Annotated

import typer


def workspace(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="The workspace to make or to fill.")],
    data: Annotated[
        Path,
        typer.Option(help="A data set, or a directory of sequences, each with groundtruth.txt and frames or a video."),
    ],
    stack: Annotated[
        str | None,
        typer.Option(
            help="longterm, thermal, a stock stack such as vot2021/longterm, or a YAML file. An existing workspace "
            "keeps its own."
        ),
    ] = None,
    list_path: Annotated[
        Path | None, typer.Option("--list", help="A file that names the sequences to use, one a line.")
    ] = None,
) -> None:
    """Make a VOT toolkit workspace around your sequences, without altering them."""
    from rich.console import Console
    from rich.progress import track

    from cocolot.runs.progress import print_notes
    from cocolot.toolkit.workspace.directory import create_workspace

    console = Console(stderr=True)
    progress = partial(track, description="Sequences", console=console, transient=True, disable=not console.is_terminal)
    created = create_workspace(directory, stack, data, list_path, progress)
    print_notes(created.notes)
    count = len(created.sequences)
    typer.echo(f"{directory} holds {count} sequence{'s' * (count != 1)}. Next:")
    typer.echo(f"  cocolot evaluate CoCoLoT --workspace {shlex.quote(str(directory))}")
