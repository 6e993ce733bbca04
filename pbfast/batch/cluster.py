"""Running jobs on Dask workers, which see the same files under the same paths."""

import logging
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from pbfast.batch.jobs import Job
from pbfast.batch.local import Outcome, Runner
from pbfast.batch.request import Request
from pbfast.extensions import require
from pbfast.files import log
from pbfast.threads import chunks

_MOST_IN_A_CHUNK = 16
_CHUNKS_A_THREAD = 2  # in flight: one at work, one waiting
_CONNECT_SECONDS = 10
_POLL_SECONDS = 1


def run(
    address: str,
    request: Request[Any],
    thread_count: int | None,
    todo: Sequence[Job],
    finished: Callable[[Outcome], object],
) -> None:
    """Dask gives a lost worker's chunks to another, which skips the files that are finished."""
    require("distributed", "--scheduler", "cluster")
    import distributed

    dask: Any = distributed
    with _connected(dask, address) as client:
        _check_scheduler(client)
        workers = _Workers(client, address)
        if not workers.capacity():
            client.wait_for_workers(1)
        chunk_size = min(len(todo) // max(workers.capacity(), 1), _MOST_IN_A_CHUNK)
        waiting = deque(chunks(todo, max(chunk_size, 1)))
        # As the result of a task, the request goes to each worker once, and survives their loss.
        sent = client.submit(lambda: request, pure=False)
        running: dict[Any, list[Job]] = {}
        while waiting or running:
            capacity = max(workers.capacity(), 1)
            for future in [future for future in running if future.done()]:
                for outcome in _outcomes(dask, future, running.pop(future)):
                    finished(outcome)
            while waiting and len(running) < capacity:
                chunk = waiting.popleft()
                future = client.submit(_work, sent, thread_count or 1, tuple(chunk), pure=False)
                running[future] = chunk
            if running:
                with suppress(TimeoutError):  # so that workers that come or go are noticed
                    dask.wait(list(running), _POLL_SECONDS, "FIRST_COMPLETED")


class _Workers:
    """Watches the workers: it checks each that joins, and says when there are none."""

    def __init__(self, client: Any, address: str) -> None:
        self._client = client
        self._address = address
        self._checked: set[str] = set()
        self._was_empty = False

    def capacity(self) -> int:
        """How many chunks keep them busy."""
        threads = self._client.nthreads()
        if not threads and not self._was_empty:
            state = "no workers are left" if self._checked else "there are no workers"
            log.warning("%s; waiting for one to start: `dask worker %s`", state, self._address)
        self._was_empty = not threads
        if new := list(threads.keys() - self._checked):
            answers = self._client.run(version, "pbfast", workers=new, on_error="return")
            for worker, answer in answers.items():
                if isinstance(answer, str | PackageNotFoundError):  # or else it has just gone
                    _check_version(f"the worker at {worker}", answer)
                    self._checked.add(worker)
        return _CHUNKS_A_THREAD * int(sum(threads.values()))


@contextmanager
def _connected(dask: Any, address: str) -> Iterator[Any]:
    with ExitStack() as stack:
        # They log a traceback for each failed call.
        for logger in map(logging.getLogger, ("distributed", "distributed.client")):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        try:
            client = stack.enter_context(dask.Client(address, timeout=_CONNECT_SECONDS))
        except (OSError, ValueError) as error:
            raise ValueError(f"no Dask scheduler answers at {address}: {error}") from error
        try:
            yield client
        except Exception as error:  # Dask raises many types when its scheduler has gone
            if client.status == "running" and not isinstance(error, CancelledError):
                raise
            raise OSError(f"the scheduler at {address} is lost; run this again to go on") from error


def _check_scheduler(client: Any) -> None:
    """It unpickles the tasks, so it needs pbfast too."""
    try:
        answer = client.run_on_scheduler(version, "pbfast")
    except PackageNotFoundError as error:
        answer = error
    _check_version("the scheduler", answer)


def _check_version(who: str, answer: str | PackageNotFoundError) -> None:
    if answer != (ours := version("pbfast")):
        theirs = f"pbfast {answer}" if isinstance(answer, str) else "no pbfast"
        raise ValueError(f"{who} has {theirs}; install pbfast {ours} on every machine")


def _outcomes(dask: Any, future: Any, chunk: list[Job]) -> list[Outcome]:
    try:
        return list(future.result())
    except dask.KilledWorker:
        lost = RuntimeError("its chunk of files ended several workers")
        return [Outcome(job, job.input.naming(lost)) for job in chunk]


def _work(request: Request[Any], thread_count: int, chunk: Sequence[Job]) -> list[Outcome]:
    outcomes: list[Outcome] = []
    Runner(request, thread_count, outcomes.append).run(chunk)
    return outcomes
