import itertools
import threading

import pytest

from cocolot.media.threads import QUEUE_SIZE, ReadAhead, WriteBehind
from media_clips import wait_until


def test_an_error_comes_after_the_items_before_it():
    items = ReadAhead(6 // number for number in (3, 2, 1, 0))
    assert [next(items) for _ in range(3)] == [2, 3, 6]
    with pytest.raises(ZeroDivisionError):
        next(items)


def test_reading_runs_ahead_by_a_bounded_number():
    produced = []
    items = ReadAhead(produced.append(number) for number in itertools.count())
    wait_until(lambda: len(produced) > QUEUE_SIZE)
    items.close()
    assert len(produced) == QUEUE_SIZE + 1


def test_droppable_items_are_replaced_by_the_newest():
    finished = threading.Event()

    def generate_numbers():
        yield from range(50)
        finished.set()

    items = ReadAhead(generate_numbers(), lambda number: number != 20)
    assert finished.wait(60)
    assert list(items) == [20, 49]


def test_writing_keeps_the_order_and_stops_at_an_error():
    written = []
    writer = WriteBehind(lambda number: written.append(6 // number))
    with pytest.raises(ZeroDivisionError):
        for number in (3, 2, 0, *[1] * 20):
            writer.put(number)
    with pytest.raises(ZeroDivisionError):
        writer.close()
    assert written == [2, 3]
