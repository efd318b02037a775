"""`cocolot demo`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

HEADLINES = {
    "longterm": ("Colour, long-term", ["f_score", "precision", "recall", "redetection_success", "fps"]),
    "thermal": ("Thermal, supervised", ["accuracy", "failures", "eao", "eao_low", "eao_high", "fps"]),
}


def demo(
    tracker: Annotated[str, typer.Option(help="A preset's name, or a TOML file.")] = "CoCoLoT",
    out: Annotated[Path, typer.Option(help="A new or empty directory, or an earlier demo's.")] = Path("demo"),
) -> None:
    """Draw a few short sequences, run the VOT toolkit on them, and print the scores."""
    from cocolot.report.columns import COLUMNS, format_score
    from cocolot.toolkit.demo import claim_directory, run_stack
    from cocolot.toolkit.registry import get_tracker_identifier, resolve_preset_name
    from cocolot.tracker import Tracker

    preset, directory = resolve_preset_name(tracker), out.expanduser().resolve()
    name = get_tracker_identifier(preset)
    claim_directory(directory)
    typer.echo(f"Loading {name}. A first use fetches and prepares its weights.", err=True)
    Tracker(preset)
    lines = []
    for stack, (title, measures) in HEADLINES.items():
        typer.echo(f"vot evaluate {name} --workspace {shlex.quote(str(directory / stack))}", err=True)
        scores = run_stack(directory, stack, preset)
        lines += [
            f"\n{name}: {title}",
            *(f"  {COLUMNS[key].title:<22}{format_score(key, scores[key])}" for key in measures),
            f"  {'Results':<22}{directory / stack / 'results' / name}",
            f"  {'All scores':<22}{directory / stack / 'analysis' / name}.json",
        ]
    typer.echo("\n".join(lines))
    typer.echo(f"\nFor plots and sample frames: cocolot report --workspace {shlex.quote(str(directory / 'longterm'))}")
