"""The text of trackers.ini, which tells the toolkit how to start each tracker."""

import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from cocolot.data.channels import CHANNEL_PRIORITY
from cocolot.errors import CocolotError
from cocolot.fusion.preset import load_preset, preset_names

SERVER = "cocolot.toolkit.server"
# The values of the server's COCOLOT_CHANNEL and COCOLOT_ABSENT, with the default first.
CHANNELS = CHANNEL_PRIORITY
ABSENCES = ("empty", "box")
# The toolkit does not quote its interpreter's path, and `vot test` loads no plugin that could. Reading the path from
# the toolkit's command line keeps the file true for every installation.
LAUNCHER = """sh -c 'cd /proc/$PPID/cwd && exec "$(tr "\\0" "\\n" </proc/$PPID/cmdline | head -n 1)" -P "$@"' sh"""

HEADER = """\
# Trackers for the VOT toolkit. To list a preset of your own, copy a section, rename it, and set env_COCOLOT_PRESET to
# the TOML file's path, absolute or from this folder. Write % as %%.
"""
LINUX_HEADER = f"""
[DEFAULT]
# The Python that runs `vot`, even where its path has a space. Outside Linux, delete the `python` lines below.
meta_python = {LAUNCHER}
"""


def resolve_preset_name(name: str) -> str:
    """A valid preset as it is found from any folder: its name in the proper case, or its file's absolute path."""
    load_preset(name)
    built_in = {known.lower(): known for known in preset_names()}
    file = Path(name).expanduser()
    return built_in.get(name.lower(), str(file.resolve()) if file.is_file() else name)


def get_tracker_identifier(name: str | os.PathLike[str]) -> str:
    """What the toolkit calls a preset, given by its name or its TOML file: letters, digits, `-` and `_` only."""
    text = os.fspath(name)
    return re.sub(r"[^A-Za-z0-9_-]", "-", Path(text).stem if _is_file(text) else text)


def format_registry(names: Iterable[str | os.PathLike[str]]) -> str:
    """A trackers.ini with a section for each preset's name or TOML file. A relative path starts at the ini's folder."""
    linux = sys.platform == "linux"
    presets: dict[str, str] = {}
    for name in map(str, names):
        identifier = get_tracker_identifier(name)
        if presets.setdefault(identifier, name) != name:
            raise CocolotError(f"{presets[identifier]} and {name} would both be called {identifier}. Rename one.")
    sections = (
        f"\n[{identifier}]\nprotocol = traxpython\ncommand = {SERVER}\n"
        + ("python = %(meta_python)s\n" if linux else "")
        + f"env_COCOLOT_PRESET = {name.replace('%', '%%')}\ntimeout = 600\n"
        for identifier, name in presets.items()
    )
    return HEADER + (LINUX_HEADER if linux else "") + "".join(sections)


def _is_file(name: str) -> bool:
    return name.lower().endswith(".toml")
