"""`cocolot study`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from cocolot.cli.options import LabelledData, WorkerCount


def study(
    data: LabelledData,
    out: Annotated[Path, typer.Option(help="The folder for results and logs. Those in it are kept.")] = Path("study"),
    trackers: Annotated[
        list[str] | None, typer.Option("--tracker", help="A preset or TOML file; repeat it to compare with the first.")
    ] = None,
    starts: Annotated[int, typer.Option(min=1, max=8, help="Starts for each sequence, a tenth of it apart.")] = 3,
    max_frames: Annotated[int | None, typer.Option(min=2, help="Use only this many frames from each start.")] = None,
    cases: Annotated[
        list[str] | None,
        typer.Option(
            "--case", help="plain (the default), third-rate, cut, occluder, exit, shots or thermal; repeatable."
        ),
    ] = None,
    part: Annotated[
        Literal["all", "quick", "tune", "confirm"],
        typer.Option(help="quick: a fixed subset of 3,400 frames. tune, confirm: the two halves of the sequences."),
    ] = "all",
    masks: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Start from the first of the masks in DIR/NAME, and report mask overlap J."),
    ] = None,
    fold_parameters: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Run each sequence with DIR/fold-K.json, for its fold K in DIR/folds.json."),
    ] = None,
    worker_count: WorkerCount = None,
    run: Annotated[bool, typer.Option(help="With --no-run, print the table from stored results.")] = True,
) -> None:
    """Compare trackers over several starts and derived cases, with paired confidence intervals."""
    from cocolot.data.discovery import load_targets
    from cocolot.report.study import format_study
    from cocolot.runs.progress import print_notes
    from cocolot.runs.study import load_presets, plan_study

    sequences, notes = load_targets(data)
    print_notes(notes)
    plan = plan_study(
        load_presets(trackers or ["CoCoLoT"]),
        sequences,
        out,
        cases=cases,
        start_count=starts,
        max_frame_count=max_frames,
        part=part,
        mask_directory=masks,
        fold_directory=fold_parameters,
    )
    if run:
        plan.run(worker_count)
    typer.echo(format_study(plan))
