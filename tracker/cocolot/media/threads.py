"""Reading ahead and writing behind, each on a thread with a bounded queue."""

import queue
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Self

QUEUE_SIZE = 2


class ReadAhead[Item]:
    """Iterates on a thread. An error arrives after the items that came before it.

    A queued item that `is_droppable` is replaced by a newer one. The wait for an item can be interrupted.
    `on_close` is to end any wait inside `items`.
    """

    def __init__(
        self,
        items: Iterable[Item],
        is_droppable: Callable[[Item], bool] = lambda _: False,
        on_close: Callable[[], None] = lambda: None,
    ) -> None:
        self._on_close = on_close
        self._queue: deque[Item] = deque()
        self._condition = threading.Condition()
        self._final_exception: BaseException | None = None
        self._is_closed = False
        self._thread = threading.Thread(target=self._read_items, args=(iter(items), is_droppable), daemon=True)
        self._thread.start()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Item:
        with self._condition:
            self._condition.wait_for(lambda: self._queue or self._final_exception)
            if self._queue:
                self._condition.notify_all()
                return self._queue.popleft()
        assert self._final_exception
        raise self._final_exception

    def close(self) -> None:
        with self._condition:
            self._is_closed = True
            self._condition.notify_all()
        self._on_close()
        self._thread.join(1.0)  # A silent stream may hold the thread for much longer.

    def _read_items(self, items: Iterator[Item], is_droppable: Callable[[Item], bool]) -> None:
        final_exception: BaseException = StopIteration()
        try:
            for item in items:
                with self._condition:
                    if self._queue and is_droppable(self._queue[-1]):
                        self._queue.pop()
                    self._condition.wait_for(lambda: len(self._queue) < QUEUE_SIZE or self._is_closed)
                    if self._is_closed:
                        break
                    self._queue.append(item)
                    self._condition.notify_all()
        except BaseException as error:
            final_exception = error
        with self._condition:
            self._final_exception = final_exception
            self._condition.notify_all()


class WriteBehind[Item]:
    """Calls `write` for each item on a thread, where Ctrl-C cannot interrupt it.

    After an error nothing more is written, and the next `put`, or else `close`, raises it.
    """

    def __init__(self, write: Callable[[Item], None]) -> None:
        self._queue: queue.Queue[Item | None] = queue.Queue(QUEUE_SIZE)
        self._error: BaseException | None = None
        self._thread = threading.Thread(target=self._write_items, args=(write,), daemon=True)
        self._thread.start()

    def put(self, item: Item) -> None:
        if self._error:
            raise self._error
        self._queue.put(item)

    def close(self) -> None:
        """Wait until every item is written."""
        self._queue.put(None)
        self._thread.join()
        if self._error:
            raise self._error

    def _write_items(self, write: Callable[[Item], None]) -> None:
        while (item := self._queue.get()) is not None:
            try:
                if not self._error:
                    write(item)
            except BaseException as error:
                self._error = error
