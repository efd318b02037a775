"""Runs jobs in worker processes, each with its share of the GPUs and cores, or on a Ray cluster."""

import os
import shutil
import signal
import subprocess
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, closing, contextmanager, suppress
from multiprocessing import get_context
from multiprocessing.connection import Connection
from typing import Any

import psutil

from cocolot.runs import cluster
from cocolot.runs.jobs import Job, Outcome, execute_job, raise_failures
from cocolot.runs.progress import show_progress
from cocolot.runtime.settings import Runtime, get_cpu_count

WORKER_DIED = "Its worker process died, perhaps for lack of memory. Run fewer jobs at a time."


@contextmanager
def open_pool[J: Job](
    worker_count: int | None = None, ray_address: str | None = None
) -> Iterator[Callable[[Sequence[J]], Iterator[Outcome[J]]]]:
    """Provide a function that starts jobs in their order and yields each outcome as it ends.

    A job that fails, or whose process dies, leaves the others running. Leaving the block stops all of them.
    `worker_count` defaults to one per GPU, or one; on the cluster at `ray_address`, to as many as fit. With 0, jobs
    run in the calling process.
    """
    with ExitStack() as stack:
        if ray_address:
            stack.enter_context(cluster.connect(ray_address))
        run = cluster.run_on_cluster if ray_address else _run_locally
        yield lambda jobs: stack.enter_context(closing(run(jobs, worker_count)))


def run_jobs(*stages: Sequence[Job], worker_count: int | None = None, finished_count: int = 0) -> None:
    """Run each stage's jobs after the previous stage's, with progress on standard error. Raise failures at the end."""
    with open_pool(worker_count) as run:
        outcomes = (outcome for stage in stages for outcome in run(stage))
        raise_failures(show_progress(outcomes, [job for stage in stages for job in stage], finished_count))


def list_visible_gpus() -> list[str]:
    """Return values for CUDA_VISIBLE_DEVICES, which steers any tracker; none if COCOLOT_DEVICE names a device."""
    if Runtime.create().device not in ("auto", "cuda"):
        return []
    if (listed := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [gpu for entry in listed.split(",") if (gpu := entry.strip()) not in ("", "-1")]
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    output = subprocess.run(query, capture_output=True, text=True, check=False).stdout
    return [word for word in output.split() if word.startswith("GPU-")]


def allocate_hardware(worker_count: int, gpus: Sequence[str], core_count: int) -> list[dict[str, str]]:
    """Return each worker's environment variables. A thread count that the user has set applies to each worker."""
    thread_count = str(min(max(core_count // worker_count, 1), Runtime.create().threads))
    shared = {name: os.environ.get(name) or thread_count for name in ("COCOLOT_THREADS", "OMP_NUM_THREADS")}
    return [
        shared | ({"CUDA_VISIBLE_DEVICES": gpus[index % len(gpus)]} if gpus else {}) for index in range(worker_count)
    ]


def _run_locally[J: Job](jobs: Sequence[J], worker_count: int | None) -> Generator[Outcome[J]]:
    if worker_count == 0 or not jobs:
        yield from (Outcome(job, *execute_job(job)) for job in jobs)
        return
    gpus = list_visible_gpus()
    environments = allocate_hardware(min(worker_count or len(gpus) or 1, len(jobs)), gpus, get_cpu_count())
    context = get_context("spawn")
    worker_end, parent_end = context.Pipe(duplex=False)

    # One executor per worker binds the worker to its GPU, and confines its death to one job.
    def create_executor(slot: int) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(1, context, initialize_worker, (worker_end, environments[slot]))

    executors = [create_executor(slot) for slot in range(len(environments))]
    waiting, idle_slots = deque(jobs), deque(range(len(executors)))
    running: dict[Future[tuple[Any, str | None]], tuple[J, int]] = {}
    try:
        while waiting or running:
            while waiting and idle_slots:
                job, slot = waiting.popleft(), idle_slots.popleft()
                running[executors[slot].submit(execute_job, job)] = job, slot
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                job, slot = running.pop(future)
                idle_slots.append(slot)
                try:
                    outcome = Outcome(job, *future.result())
                except BrokenProcessPool:
                    outcome, executors[slot] = Outcome(job, error=WORKER_DIED), create_executor(slot)
                yield outcome
    finally:
        if running:
            parent_end.close()
        for executor in executors:
            executor.shutdown()


def initialize_worker(parent_pipe: Connection, environment: dict[str, str]) -> None:
    """`parent_pipe` closes when the pool is left or its process is killed. The worker and its children then exit."""

    def exit_with_parent() -> None:
        with suppress(EOFError, OSError):
            parent_pipe.recv()
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                child.kill()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ.update(environment)
    threading.Thread(target=exit_with_parent, daemon=True).start()
