"""Runs independent tasks on several cores. A task on each core is faster than each task on all of them."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from cocolot.runtime.host import override_torch_thread_count


class _ThreadState(threading.local):
    """`unfinished_indices` are those of the tasks in the `map_concurrently` call that this thread works for."""

    unfinished_indices: set[int] | frozenset[int] = frozenset()


_thread_state = _ThreadState()


def is_sharing_cores() -> bool:
    """Whether the calling thread runs one of several unfinished tasks, and so should start no threads of its own."""
    return len(_thread_state.unfinished_indices) > 1


def map_concurrently[Item, Value](
    function: Callable[[Item], Value], items: Sequence[Item], thread_count: int
) -> list[Value]:
    """Return `function` of each item, in order. No thread outlives the call, so the process can still be forked."""
    if min(thread_count, len(items)) < 2:
        return list(map(function, items))
    unfinished_indices = set(range(len(items)))

    def run_task(index: int) -> Value:
        _thread_state.unfinished_indices = unfinished_indices
        try:
            return function(items[index])
        finally:
            unfinished_indices.remove(index)

    # New threads inherit torch's thread count.
    with override_torch_thread_count(1), ThreadPoolExecutor(thread_count) as executor:
        return list(executor.map(run_task, range(len(items))))
