"""One pool of threads for serial kernels that release the GIL.

OpenMP would hang in a forked child; this pool is simply replaced there. An image passes through
it some 30 times, so it uses bare locks, which cost less than futures.
"""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice, pairwise
from queue import SimpleQueue
from threading import Lock, Thread
from typing import TypeVar

from pbfast import checks

_T = TypeVar("_T")
_Item = TypeVar("_Item")
Task = Callable[[], object]

_requests: SimpleQueue[Task]
_workers: list[Thread]


def _new_pool() -> None:
    global _requests, _workers
    _requests, _workers = SimpleQueue(), []


_new_pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_new_pool)


def count(threads: int | None) -> int:
    """By default, one for each core that this process may use, within a container's CPU quota."""
    if threads is not None:
        return checks.integer(threads, "threads", 1)
    import cv2

    return cv2.getNumberOfCPUs()


def run(tasks: Iterable[Task], threads: int) -> None:
    """Run independent tasks, started in order. The caller works too, so a busy pool is no block."""
    waiting = deque(tasks)
    errors: list[BaseException] = []

    def work() -> None:
        while not errors:
            try:
                task = waiting.popleft()
            except IndexError:
                return
            task()

    def work_in_pool(busy: Lock) -> None:
        if busy.acquire(blocking=False):
            try:
                work()
            except BaseException as error:
                errors.append(error)
            busy.release()

    locks = [Lock() for _ in range(min(threads, len(waiting)) - 1)]  # one for each pool thread
    while len(_workers) < len(locks):
        worker = Thread(target=_serve, args=[_requests], name="pbfast", daemon=True)
        worker.start()
        _workers.append(worker)
    for busy in locks:
        _requests.put(partial(work_in_pool, busy))
    try:
        work()
    finally:
        waiting.clear()
        for busy in locks:
            busy.acquire()  # waits for a thread that has started, and keeps out one that has not
    if errors:
        raise errors[0]


def mapped(function: Callable[[_Item], _T], items: Sequence[_Item], threads: int) -> list[_T]:
    results: dict[int, _T] = {}

    def one(i: int) -> None:
        results[i] = function(items[i])

    run((partial(one, i) for i in range(len(items))), threads)
    return [results[i] for i in range(len(items))]


def shared_out(
    function: Callable[[_Item, int], _T], items: Sequence[_Item], threads: int
) -> list[_T]:
    """An item to a thread if there are enough of them, or else all threads for each in turn.

    The function is told how many threads it may use.
    """
    outer, inner = (threads, 1) if len(items) >= threads else (1, threads)
    return mapped(lambda item: function(item, inner), items, outer)


def prefetched(items: Iterator[_T]) -> Generator[_T, None, None]:
    """The items, each made in another thread while the caller uses the one before."""

    def next_or_nothing() -> list[_T]:
        return list(islice(items, 1))

    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(next_or_nothing)
        while ready := future.result():
            future = executor.submit(next_or_nothing)
            yield ready.pop()


def _serve(requests: SimpleQueue[Task]) -> None:
    while True:
        requests.get()()


def chunks(items: Iterable[_T], size: int) -> Iterator[list[_T]]:
    rest = iter(items)
    while chunk := list(islice(rest, size)):
        yield chunk


def split(length: int, parts: int) -> list[slice]:
    """Nearly equal slices, none of them empty."""
    edges = [length * part // parts for part in range(parts + 1)]
    return [slice(start, stop) for start, stop in pairwise(edges) if stop > start]
