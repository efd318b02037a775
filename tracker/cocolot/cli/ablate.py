"""`cocolot ablate`."""

from pathlib import Path
from typing import Annotated

import typer

from cocolot.cli.options import LabelledData, WorkerCount


def ablate(
    data: LabelledData,
    out: Annotated[Path, typer.Option(help="The directory for the results. Those already in it are kept.")] = Path(
        "ablation"
    ),
    tracker: Annotated[
        str, typer.Option(help="The preset or TOML file whose members, verifier and part settings are used.")
    ] = "CoCoLoT",
    members: Annotated[
        tuple[str, str] | None, typer.Option(metavar="FIRST SECOND", help="Other members, by name or dotted path.")
    ] = None,
    verifier: Annotated[str | None, typer.Option(help="Another verifier, by name or dotted path.")] = None,
    tables: Annotated[
        list[str] | None, typer.Option("--table", help="I, II or IV; repeat it for two. By default, all three.")
    ] = None,
    worker_count: WorkerCount = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print the tables as Markdown.")] = False,
    run: Annotated[bool, typer.Option(help="With --no-run, print the tables from the results so far.")] = True,
) -> None:
    """Run the paper's ablations for two members and a verifier, and print its Tables I, II and IV."""
    from cocolot.data.discovery import load_targets
    from cocolot.fusion.preset import load_preset
    from cocolot.runs.ablation.plan import Ablation
    from cocolot.runs.ablation.tables import TABLES
    from cocolot.runs.progress import print_notes

    base = load_preset(tracker)
    base = base.model_copy(update={"members": list(members or base.members), "verifier": verifier or base.verifier})
    sequences, notes = load_targets(data)
    print_notes(notes)
    ablation = Ablation(base, sequences, out, tables or list(TABLES))
    if run:
        ablation.run(worker_count)
    typer.echo(ablation.format_tables(markdown))
