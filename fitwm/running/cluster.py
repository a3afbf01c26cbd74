"""Tasks on a Dask cluster. Code and trials travel with each task, so no disk is shared."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from threadpoolctl import threadpool_limits

from fitwm import __version__
from fitwm.errors import InputError
from fitwm.running.workers import WORKER_DIED, Arguments, Function, Outcomes, Workers

CONNECT_SECONDS = 4


@contextmanager
def connect(scheduler: Any, say: Callable[[str], None]) -> Iterator[Any]:
    """A client for a scheduler's address. A Client of the caller's is used and left open."""
    try:
        from distributed import Client
        from distributed.utils import silence_logging_cmgr
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'fitwm[dask]'.") from None

    try:
        is_callers = isinstance(scheduler, Client)
        client = (
            scheduler
            if is_callers
            else Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
        )
        has_workers = bool(client.nthreads())
    except OSError, ValueError, TypeError, RuntimeError, AttributeError:
        raise InputError(
            f"No Dask scheduler answers at {scheduler}. Check that `dask scheduler` is running, "
            "and give its address as tcp://HOST:PORT."
        ) from None
    try:
        if not has_workers:
            say("The Dask cluster has no workers yet; fitting starts when they arrive.")
        yield client
    finally:
        if not is_callers:
            # Closing a client whose scheduler is gone logs a traceback; the error is told anyway.
            with silence_logging_cmgr(logging.CRITICAL):
                client.close()


class ClusterWorkers(Workers):
    def __init__(self, own_modules: Iterable[ModuleType], client: Any) -> None:
        super().__init__(own_modules)
        self._client = client

    def run(
        self, function: Function, tasks: Sequence[Arguments], seconds: Sequence[float]
    ) -> Outcomes:
        from distributed import KilledWorker, as_completed
        from distributed.client import ClosedClientError

        futures, runner = {}, _task_runner()
        try:
            for index in sorted(range(len(tasks)), key=lambda index: -seconds[index]):
                task = __version__, index, self.pack(function, tasks[index])
                futures[self._client.submit(runner, *task, priority=seconds[index], pure=False)] = (
                    index
                )
            for future in as_completed(futures, loop=self._client.loop):
                try:
                    outcome = future.result()
                except KilledWorker:  # Dask has already tried it on other workers
                    outcome = futures[future], WORKER_DIED
                future.release()
                yield outcome
        except ImportError as error:
            raise InputError(
                f"Install fitwm {__version__} on every Dask worker ({error})."
            ) from None
        except CancelledError, ClosedClientError:
            raise ConnectionError("The Dask scheduler was lost.") from None
        finally:
            for future in futures:
                future.release()


def _task_runner() -> Function:
    """A function that travels by value, so that the scheduler itself needs no fitwm."""

    def fitwm_task(version: str, index: int, packed: bytes) -> tuple[int, Any]:
        import fitwm

        if fitwm.__version__ != version:
            raise ImportError(f"one has {fitwm.__version__}")
        from fitwm.running.workers import run_packed

        threadpool_limits(1)  # Dask's own threads already fill the cores
        return run_packed(index, packed)

    return fitwm_task
