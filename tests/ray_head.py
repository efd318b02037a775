"""A Ray cluster of one machine, started by the commands in docs/evaluating.md and confined to loopback."""

import os
import re
import shlex
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs/evaluating.md"


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def start_ray_head(home):
    """Provide `(address, client_address, environment)`."""
    *setup, start = re.search(r"On the head:\s+```sh\n(.*?)```", PAGE.read_text("utf-8"), re.S)[1].splitlines()
    environment = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")} | {
        "HOME": str(home),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}",
        "PYTHONUNBUFFERED": "1",
        # Makes Ray use the loopback address instead of looking up a route.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }
    subprocess.run(" && ".join(setup), shell=True, env=environment, check=True, capture_output=True)
    # Without either of these, Ray would contact outside hosts.
    assert "provider" in (home / "ray_bootstrap_config.yaml").read_text() and "--disable-usage-stats" in start
    port, client_port = find_free_port(), find_free_port()
    # The paths of Ray's sockets are limited to about 100 bytes, which `home` may exceed.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary_directory:
        options = (
            f"--block --node-ip-address=127.0.0.1 --port={port} --ray-client-server-port={client_port} --num-cpus=1 "
            f"--num-gpus=0 --include-dashboard=false --object-store-memory={80 * 2**20} "
            f"--temp-dir={temporary_directory}"
        )
        command = shlex.split(f"{start} {options}")
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as head:
            try:
                assert any("--block" in line for line in head.stdout), "`ray start` exited"
                yield f"127.0.0.1:{port}", f"ray://127.0.0.1:{client_port}", environment
            finally:
                head.terminate()
                head.communicate()
