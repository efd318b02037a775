"""`cocolot benchmark`."""

from pathlib import Path
from typing import Annotated

import typer


def benchmark(
    data: Annotated[
        Path | None, typer.Option(help="Labelled sequences to time on. By default, synthetic ones.")
    ] = None,
    trackers: Annotated[
        list[str] | None, typer.Option("--tracker", help="A preset or TOML file; repeatable. By default, every preset.")
    ] = None,
    detail: Annotated[
        bool,
        typer.Option(help="Also time the first tracker at three sizes, by the command, over TraX and on 8 targets."),
    ] = True,
    peers: Annotated[bool, typer.Option(help="Also time stock SAM 2.1 and OpenCV's trackers, if installed.")] = True,
    models: Annotated[
        Path | None, typer.Option(help="The directory of the ONNX files of OpenCV's Nano and Vit.")
    ] = None,
    frames: Annotated[int, typer.Option(min=12, help="How many frames of each sequence are timed.")] = 100,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Time the presets beside stock SAM 2.1 and OpenCV's trackers, in one run. Keep the machine idle meanwhile."""
    import json
    import tempfile

    from cocolot.benchmark import table
    from cocolot.benchmark.peers import MODELS, STOCK, list_installed_peers
    from cocolot.benchmark.suite import measure_trackers
    from cocolot.data.discovery import load_targets
    from cocolot.data.scenes import COLOUR, THERMAL
    from cocolot.errors import CocolotError
    from cocolot.fusion.preset import load_preset, preset_names
    from cocolot.runs.progress import print_notes
    from cocolot.runs.tracking import check_start

    names = trackers or preset_names()
    for name in names:
        load_preset(name)
    if models and not models.is_dir():
        raise CocolotError(f"The directory {models} does not exist. Correct --models, or leave it out.")
    peer_names = list_installed_peers(models) if peers else []
    if peers and (absent := [name for name in (STOCK, *MODELS) if name not in peer_names]):
        typer.echo(f"Not installed, so not timed: {', '.join(absent)}.", err=True)
    with tempfile.TemporaryDirectory() as temporary_directory:
        if data is None:
            data = Path(temporary_directory, "drawn")
            for scene in (*COLOUR, *THERMAL):
                scene.write(data)
        sequences, notes = load_targets(data)
        print_notes(notes)
        for sequence in sequences:
            check_start(sequence)
        if short := [sequence.labels.name for sequence in sequences if len(sequence) < 12]:
            raise CocolotError(f"{short[0]} is too short to time. Give sequences of at least 12 frames.")
        rows = []
        for row in measure_trackers(
            [*peer_names, *names], names[:1] * detail, sequences, frames, models, Path(temporary_directory)
        ):
            typer.echo(f"Timed {row.tracker} ({row.size}, {row.interface}).", err=True)
            rows.append(row)
    if as_json:
        typer.echo(json.dumps({"hardware": table.describe_hardware(), "rows": table.summarize_rows(rows)}, indent=2))
    else:
        typer.echo(f"{table.describe_hardware()}\n\n{table.format_markdown(rows)}")
