"""The toolkit's own command, without its check for updates and its unasked download of a data set."""

import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

STANDARD_ERROR = 2


def run_vot(
    *args: str | os.PathLike[str],
    cwd: str | os.PathLike[str] | None = None,
    env: Mapping[str, str] | None = None,
    capture: bool = True,
) -> subprocess.CompletedProcess[str]:
    """Runs `vot` with this interpreter and the further variables in `env`. Its log is in `stderr`.

    Without `capture`, its log and its progress go to our standard error instead.
    The toolkit exits with 0 after many failures, so check the files that it should have written.
    """
    return subprocess.run(
        [sys.executable, "-P", "-m", "cocolot.toolkit.offline", *args],
        cwd=cwd,
        env={**os.environ, **(env or {})},
        stdout=subprocess.PIPE if capture else STANDARD_ERROR,
        stderr=subprocess.PIPE if capture else None,
        encoding="utf-8",
        errors="replace",
        check=False,
    )


def main() -> None:
    from vot.utilities import cli
    from vot.workspace import Workspace, WorkspaceException

    def refuse_download(dataset: str, directory: str) -> None:
        if not Path(directory, "list.txt").exists():
            raise WorkspaceException(f"{directory} has no list.txt. Add sequences with `cocolot workspace`.")

    cli.check_updates = lambda: (False, None)
    Workspace.download_dataset = staticmethod(refuse_download)
    cli.main()


if __name__ == "__main__":
    main()
