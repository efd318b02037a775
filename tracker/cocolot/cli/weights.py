"""`cocolot weights`."""

from pathlib import Path
from typing import Annotated

import typer

from cocolot.errors import CocolotError
from cocolot.runtime.checkpoints.store import CHECKPOINTS, IMPORT_COMMAND
from cocolot.runtime.hub import DEFAULT_WEIGHTS, HUB_WEIGHTS, HubWeights
from cocolot.runtime.settings import Runtime


def weights(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME]...", help="With --fetch: these, instead of the default's.")
    ] = None,
    fetch: Annotated[bool, typer.Option("--fetch", help="Download the default tracker's weights.")] = False,
    places: Annotated[
        list[Path] | None,
        typer.Option("--from", metavar="DIR", help="Import the paper's checkpoints from a folder, or one file."),
    ] = None,
) -> None:
    """List every set of weights, fetch those on the model hub, or import the paper's."""
    if names and not fetch:
        raise CocolotError(f"Names go with --fetch: `cocolot weights --fetch NAME`. To import, run `{IMPORT_COMMAND}`.")
    runtime = Runtime.create()
    wanted = [_on_hub(name) for name in names] if names else DEFAULT_WEIGHTS if fetch else ()
    if places:
        from cocolot.nets.paper.importing import import_checkpoints

        for checkpoint, path in import_checkpoints([place.expanduser() for place in places], runtime.cache).items():
            typer.echo(f"Imported {checkpoint.name} from {path}")
        if missing := [checkpoint.file for checkpoint in CHECKPOINTS if not checkpoint.path(runtime.cache).is_file()]:
            typer.echo(f"CoCoLoT-paper also needs {', '.join(missing)}. `cocolot weights` says where to get them.")
    for record in wanted:
        typer.echo(f"{record.name} is at {record.fetch(runtime.weights)}")
    if not places and not fetch:
        _show_all(runtime)


def _on_hub(name: str) -> HubWeights:
    for checkpoint in CHECKPOINTS:
        if name.lower() == checkpoint.name:
            raise CocolotError(f"{checkpoint.name} is not on the model hub. {checkpoint.remedy}")
    known = {record.name: record for record in HUB_WEIGHTS}
    if name.lower() not in known:
        raise CocolotError(f"There are no weights named {name!r} to fetch. Use one of {', '.join(known)}.")
    return known[name.lower()]


def _show_all(runtime: Runtime) -> None:
    typer.echo("From the model hub, fetched on first use or by `cocolot weights --fetch [NAME]`:")
    for record in HUB_WEIGHTS:
        path = record.cached(runtime.weights)
        state = f"ready, {path}" if path else "not fetched"
        _show(record.name, state, f"https://huggingface.co/{record.repository}", record.licence)
    typer.echo(f"\nThe paper's, downloaded by hand and imported by `{IMPORT_COMMAND}`:")
    for checkpoint in CHECKPOINTS:
        path = checkpoint.path(runtime.cache)
        state = f"ready, {path}" if path.is_file() else "not imported"
        _show(checkpoint.name, state, f"{checkpoint.file} in {checkpoint.source}", checkpoint.licence)


def _show(name: str, state: str, source: str, licence: str) -> None:
    typer.echo(f"\n{name}\n  state    {state}\n  source   {source}\n  licence  {licence}")
