"""The `cocolot` command: one thin module for each subcommand, whose function has the module's name."""

import os
import sys
from importlib import import_module
from pathlib import Path

import typer

from cocolot.errors import CocolotError
from cocolot.media.read.address import ANY_SCHEME, describe_url

COMMANDS = [
    "track",
    "review",
    "export",
    "render",
    "demo",
    "workspace",
    "evaluate",
    "score",
    "report",
    "submit",
    "ablate",
    "study",
    "fit",
    "benchmark",
    "weights",
    "doctor",
]


def main() -> None:
    _reopen_standard_streams()
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
    app.callback(help="CoCoLoT, a long-term visual object tracker for colour and thermal video.")(lambda: None)
    try:
        if "--help" not in sys.argv:
            import_module("cocolot.geometry")  # It names a system library that OpenCV lacks.
        # Importing only the command that was asked for keeps its start quick.
        for name in [name for name in sys.argv[1:2] if name in COMMANDS] or COMMANDS:
            app.command()(getattr(import_module(f"cocolot.cli.{name}"), name))
        app(prog_name="cocolot")
    except (CocolotError, OSError) as error:
        sys.exit(f"cocolot: {_redact_urls(str(error))}")


def _reopen_standard_streams() -> None:
    """Point closed descriptors 0 to 2 at the null device. Otherwise an output takes one, and messages land in it."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    if sys.stderr is None:  # `print(file=None)` writes to standard output.
        sys.stderr = os.fdopen(2, "w", errors="backslashreplace", closefd=False)


def _redact_urls(message: str) -> str:
    """Replace each URL among the arguments by its host, wherever a command has taken it for a path and quoted it."""
    for argument in sys.argv[1:]:
        url = argument.partition("=")[2] if argument.startswith("--") else argument
        if ANY_SCHEME.match(url) and not os.path.lexists(url):
            for spelling in (url, str(Path(url))):
                message = message.replace(spelling, f"<{describe_url(url)}>")
    return message
