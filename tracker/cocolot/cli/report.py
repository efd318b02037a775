"""`cocolot report`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from cocolot.cli.score import Interval, load_data_evaluation
from cocolot.errors import CocolotError


def report(
    trackers: Annotated[list[str] | None, typer.Argument(help="By default, every tracker with results.")] = None,
    workspace: Annotated[
        list[Path] | None, typer.Option(help="By default, the current directory. Repeat it to put several on one page.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="The page, or its directory. By default, the workspace's reports/report.html.")
    ] = None,
    colour: Annotated[
        Path | None,
        typer.Option("--colour", "--color", help="A workspace of colour video, whose ranks to compare with these."),
    ] = None,
    data: Annotated[Path | None, typer.Option(help="Labelled sequences, in place of a workspace.")] = None,
    results: Annotated[
        list[Path] | None, typer.Option(help="A tracker's results, stored anywhere. Repeat it for several.")
    ] = None,
    focus: Annotated[
        str | None,
        typer.Option(help="The tracker to compare with the others. By default the first one named, or else the best."),
    ] = None,
    interval: Interval = None,
) -> None:
    """Write one HTML page of scores, paired differences, failures and timelines, with each part as a file too."""
    if data and (workspace or trackers or not results):
        raise CocolotError("Give either --workspace, with any trackers' names, or both --data and --results.")

    from cocolot.media.write.guard import check_output
    from cocolot.report.page import get_export_directory, write_report
    from cocolot.runs.progress import print_notes

    directories = [data] if data else list(dict.fromkeys(workspace or [Path()]))
    if data and results:
        evaluation, notes = load_data_evaluation(data, results, interval)
        evaluations, page_path = [evaluation], out or Path()
    else:
        from cocolot.toolkit.reporting import Selection, gather_evaluations

        evaluations, notes = gather_evaluations(directories, Selection(trackers or [], results or [], interval))
        page_path = out or directories[0] / "reports"
    names = sorted({name for evaluation in evaluations for name in evaluation.results})
    if focus and focus not in names:
        raise CocolotError(f"--focus {focus!r} has no results in this report. Use one of {', '.join(names)}.")
    if focus := focus or next(iter(trackers or []), None):
        evaluations = [replace(evaluation, preferred_focus=focus) for evaluation in evaluations]
    colour_evaluation = None
    if colour:
        from cocolot.toolkit.reporting import Selection, load_workspace_evaluations

        colour_evaluation = load_workspace_evaluations(colour, Selection(list(evaluations[0].results)))[0][0]
    if page_path.suffix.lower() not in (".html", ".htm"):
        page_path /= "report.html"
    inputs = [file for path in (*directories, *(results or [])) for file in (path, *path.glob("*")) if file.is_file()]
    check_output(get_export_directory(page_path), "--out", inputs, is_directory=True)
    check_output(page_path, "--out", [file for file in inputs if file.suffix.lower() not in (".html", ".htm")])
    title = ", ".join(directory.resolve().name for directory in directories)
    export_directory = write_report(page_path, title, evaluations, notes, colour_evaluation)
    print_notes(notes)
    typer.echo(f"Wrote {page_path}, and its tables, plots and frame strips in {export_directory}")
