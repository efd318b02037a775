"""`cocolot doctor`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from cocolot.errors import CocolotError

COLOURS = {"ok": "green", "failed": "red", "skipped": "yellow"}


def doctor(
    tracker: Annotated[str, typer.Option(help="A preset's name, a TOML file, or a workspace's tracker.")] = "CoCoLoT",
    workspace: Annotated[
        Path | None, typer.Option(help="A workspace to check. By default the current directory, if it is one.")
    ] = None,
) -> None:
    """Check the device, the weights, the toolkit, a workspace and a TraX round trip. Downloads nothing."""
    os.environ["HF_HUB_OFFLINE"] = "1"  # Missing weights are a finding, not a reason to download.
    from cocolot.toolkit.doctor import run_checks

    if workspace is None and Path("config.yaml").is_file():
        workspace = Path.cwd()
    failed = []
    for check_result in run_checks(tracker, workspace and workspace.expanduser()):
        state = typer.style(f"{check_result.state:<8}", COLOURS[check_result.state])
        typer.echo(f"{state} {check_result.subject:<10} {check_result.text}")
        if check_result.state == "failed":
            failed.append(check_result.subject)
    if failed:
        raise CocolotError(f"These checks failed: {', '.join(failed)}. Their remedies are above.")
