"""Runs jobs on a Ray cluster whose machines see the jobs' files at the same paths."""

import logging
import os
import socket
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any
from urllib.parse import urlsplit

from cocolot.errors import CocolotError
from cocolot.runs.jobs import Job, Outcome, execute_job, format_error
from cocolot.runtime.settings import Runtime

CONNECT_TIMEOUT_SECONDS, CONNECT_ATTEMPT_COUNT = 10, 3
# The locations of weights and caches are not forwarded, as they may differ between machines.
FORWARDED_VARIABLES = (
    *("COCOLOT_PRECISION", "COCOLOT_DEVICE", "COCOLOT_CHANNEL", "COCOLOT_ABSENT", "COCOLOT_PLUGIN"),
    *("VOT_RESULTS_BINARY", "VOT_REGISTRY"),
)


@contextmanager
def connect(address: str) -> Iterator[None]:
    """Connect to a running cluster. This never starts one."""
    if not find_spec("ray") or (address.startswith("ray://") and not find_spec("grpc")):
        raise CocolotError("Ray or its client is not installed. Install CoCoLoT's extra `ray`, which has both.")
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    import ray

    _check_reachable(address)
    try:
        for remaining_count in reversed(range(CONNECT_ATTEMPT_COUNT)):
            try:
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
                break
            except ConnectionAbortedError:  # The head's process for a ray:// client sometimes dies as it starts.
                ray.shutdown()
                if not remaining_count:
                    raise
    except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise CocolotError(
            f"Ray cannot join the cluster {address}: {format_error(error)} Check it with `ray status`."
        ) from None
    try:
        yield
    finally:
        ray.shutdown()


def run_on_cluster[J: Job](jobs: Sequence[J], worker_count: int | None) -> Generator[Outcome[J]]:
    """Yield each outcome as its job ends. At most `worker_count` jobs run at a time, else as many as fit."""
    import ray

    core_count, gpu_count = _select_resources([node["Resources"] for node in ray.nodes() if node["Alive"]])
    environment = {name: os.environ[name] for name in FORWARDED_VARIABLES if name in os.environ}
    environment |= dict.fromkeys(("COCOLOT_THREADS", "OMP_NUM_THREADS"), str(core_count))
    # A retry would take the first attempt's partial files for results.
    task: Any = ray.remote(num_cpus=core_count, num_gpus=gpu_count, max_retries=0)(_execute_with_environment)
    waiting, running = deque(jobs), dict[Any, J]()
    while waiting or running:
        while waiting and len(running) < (worker_count or len(jobs)):
            job = waiting.popleft()
            running[task.remote(job, environment)] = job
        for reference in ray.wait(list(running))[0]:
            job = running.pop(reference)
            try:
                outcome = Outcome(job, *ray.get(reference))
            except ray.exceptions.RayError as error:
                outcome = Outcome(job, error=f"Ray could not run it: {str(error).strip().splitlines()[-1]}")
            yield outcome


def _execute_with_environment(job: Job, environment: dict[str, str]) -> tuple[Any, str | None]:
    os.environ.update(environment)
    return execute_job(job)


def _select_resources(nodes: list[dict[str, float]]) -> tuple[int, int]:
    """Return a job's `(core_count, gpu_count)`: COCOLOT_THREADS cores or one, and a GPU if the cluster has any."""
    runtime = Runtime.create()
    core_count = runtime.threads if os.environ.get("COCOLOT_THREADS") else 1
    gpu_count = int(runtime.device != "cpu" and any(node.get("GPU") for node in nodes))
    # An autoscaling cluster may have no workers yet.
    node_sizes = [node["CPU"] for node in nodes if node.get("CPU") and node.get("GPU", 0) >= gpu_count]
    return int(min(core_count, max(node_sizes, default=core_count))), gpu_count


def _check_reachable(address: str) -> None:
    """Ray itself would retry for many minutes."""
    if address == "auto":
        return
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        if not parts.hostname or not parts.port:
            raise ValueError(address)
        socket.create_connection((parts.hostname, parts.port), CONNECT_TIMEOUT_SECONDS).close()
    except ValueError:
        raise CocolotError(f"{address!r} is not a Ray address. Give HOST:PORT, ray://HOST:PORT or auto.") from None
    except OSError as error:
        raise CocolotError(
            f"No Ray cluster answers at {address}: {error.strerror or error}. "
            "Check the address that `ray start --head` printed."
        ) from None
