"""Running jobs on Dask workers, which see the same files under the same paths."""

import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

from pbfast.batch import local
from pbfast.batch.jobs import Job
from pbfast.batch.local import Outcome
from pbfast.batch.request import Request
from pbfast.extensions import require
from pbfast.threads import chunks

_MOST_IN_A_CHUNK = 16
_CHUNKS_A_THREAD = 2  # in flight: one at work, one waiting
_CONNECT_SECONDS, _POLL_SECONDS = 10, 1


def run(
    address: str,
    request: Request,
    thread_count: int | None,
    todo: Sequence[Job],
    finished: Callable[[Outcome], object],
    say: Callable[[str], object],
) -> None:
    """Dask gives a lost worker's chunks to another, which skips the files that are finished."""
    require("distributed", "--scheduler", "cluster")
    import distributed

    dask: Any = distributed
    for name in ("distributed", "distributed.client"):  # they log a traceback for each failed call
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        connection = dask.Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise ValueError(f"no Dask scheduler answers at {address}: {error}") from error
    with connection as client, _naming_loss(address, client):
        if not client.nthreads():
            say(f"waiting for a worker: start one with `dask worker {address}`")
            client.wait_for_workers(1)

        def room() -> int:
            return _CHUNKS_A_THREAD * (sum(client.nthreads().values()) or 1)

        # As the result of a task, the request goes to each worker once, and survives their loss.
        sent = client.submit(lambda: request, pure=False)
        waiting = chunks(todo, min(len(todo) // room(), _MOST_IN_A_CHUNK) or 1)
        flying: dict[Any, list[Job]] = {}
        while True:
            for _, chunk in zip(range(room() - len(flying)), waiting, strict=False):
                future = client.submit(_work, sent, thread_count or 1, tuple(chunk), pure=False)
                flying[future] = chunk
            if not flying:
                return
            with suppress(TimeoutError):  # so that workers that join get work
                dask.wait(list(flying), _POLL_SECONDS, "FIRST_COMPLETED")
            for future in [future for future in flying if future.done()]:
                chunk = flying.pop(future)
                try:
                    outcomes = future.result()
                except dask.KilledWorker:
                    lost = RuntimeError("its chunk of files ended several workers")
                    outcomes = [Outcome(job, job.input.naming(lost)) for job in chunk]
                for outcome in outcomes:
                    finished(outcome)


@contextmanager
def _naming_loss(address: str, client: Any) -> Iterator[None]:
    """Dask raises errors of many types when its scheduler has gone."""
    try:
        yield
    except Exception as error:
        if client.status == "running" and not isinstance(error, CancelledError):
            raise
        raise OSError(f"the scheduler at {address} is lost; run this again to go on") from error


def _work(request: Request, thread_count: int, chunk: Sequence[Job]) -> list[Outcome]:
    outcomes: list[Outcome] = []
    local.Run(request, thread_count, outcomes.append)(chunk)
    return outcomes
