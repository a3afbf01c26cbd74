"""Where tasks run: in this process while that is quickest, else in a pool of processes."""

import os
import pickle
import signal
import threading
import time
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import cloudpickle
import joblib
import psutil
from threadpoolctl import threadpool_limits

from fitwm.errors import InputError

Function = Callable[..., Any]
Arguments = tuple[Any, ...]
Outcomes = Generator[tuple[int, Any]]

# Work shorter than this is over before workers have started, or have passed it back and forth.
POOL_START_SECONDS = 4.0
POOL_USE_SECONDS = 0.1


@dataclass(frozen=True)
class Failure:
    """Stands in for the result of a task that raised an error or took its worker down."""

    reason: str


WORKER_DIED = Failure("its worker process died, perhaps for lack of memory")


class TaskError(Exception):
    """A task failed where every result is needed."""


def attempt(function: Function, *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except Exception as error:
        # Ctrl-C comes out of compiled code as a SystemError.
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        if isinstance(cause, KeyboardInterrupt):
            raise cause from None
        if isinstance(error, TaskError | InputError):
            return Failure(str(error))
        return Failure(f"{type(error).__name__}: {error}")


def run_packed(index: int, packed: bytes) -> tuple[int, Any]:
    def unpack_and_run() -> Any:
        function, arguments = pickle.loads(packed)
        return function(*arguments)

    return index, attempt(unpack_and_run)


class Workers(ABC):
    """Runs tasks. The code in `own_modules` travels with them instead of being imported."""

    shares_kernel_cache = False

    def __init__(self, own_modules: Iterable[ModuleType]) -> None:
        self._own_modules = list(own_modules)

    @abstractmethod
    def run(
        self, function: Function, tasks: Sequence[Arguments], seconds: Sequence[float]
    ) -> Outcomes:
        """Yield (index, result or Failure) as tasks finish. `seconds` guesses their times."""

    def map(self, function: Function, tasks: Sequence[Arguments]) -> list[Any]:
        """Every task's result, in order."""
        results = {}
        with closing(self.run(function, tasks, [1e-6] * len(tasks))) as outcomes:
            for index, result in outcomes:
                if isinstance(result, Failure):
                    raise TaskError(result.reason)
                results[index] = result
        return [results[index] for index in range(len(tasks))]

    def pack(self, function: Function, arguments: Arguments) -> bytes:
        registered = cloudpickle.list_registry_pickle_by_value()
        modules = [module for module in self._own_modules if module.__name__ not in registered]
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        try:
            return cloudpickle.dumps((function, arguments))
        except (pickle.PicklingError, TypeError) as error:
            raise InputError(
                f"The model cannot be sent to other processes ({error}). "
                "Keep open files and locks out of it, or pass jobs=1."
            ) from None
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)


class LocalWorkers(Workers):
    """`jobs` processes; if that is None, every core once the work is long enough to pay."""

    shares_kernel_cache = True

    def __init__(self, own_modules: Iterable[ModuleType], jobs: int | None) -> None:
        super().__init__(own_modules)
        self._jobs = joblib.effective_n_jobs(-1 if jobs is None else jobs)
        self._patience = POOL_START_SECONDS if jobs is None else 0.0
        self._pool_started = False

    def run(
        self, function: Function, tasks: Sequence[Arguments], seconds: Sequence[float]
    ) -> Outcomes:
        # Longest first, so that no worker is left alone with a long task at the end.
        waiting = dict.fromkeys(sorted(range(len(tasks)), key=lambda index: -seconds[index]))
        guessed_total, guessed_done, spent = sum(seconds), 0.0, 0.0
        for index in list(waiting):
            pace = spent / guessed_done if guessed_done else 1.0
            if self._pool_pays(len(waiting), (guessed_total - guessed_done) * pace):
                break
            start = time.perf_counter()
            result = attempt(function, *tasks[index])
            taken = time.perf_counter() - start
            spent, guessed_done = spent + taken, guessed_done + seconds[index]
            if not self._pool_started:
                self._patience -= taken / 2  # many short calls add up to a long one
            del waiting[index]
            yield index, result
        while waiting:
            try:
                with closing(self._on_pool(function, tasks, list(waiting))) as outcomes:
                    for index, result in outcomes:
                        del waiting[index]
                        yield index, result
            except BrokenExecutor:
                # Any running task may have been the cause. Alone, only the guilty one fails.
                for index in list(waiting)[: self._jobs]:
                    del waiting[index]
                    yield self._alone_on_pool(function, tasks, index)

    def _pool_pays(self, n_tasks: int, seconds: float) -> bool:
        if self._jobs == 1 or n_tasks == 1:
            return False
        return seconds > self._patience

    def _on_pool(
        self, function: Function, tasks: Sequence[Arguments], indices: list[int]
    ) -> Outcomes:
        self._pool_started, self._patience = True, min(self._patience, POOL_USE_SECONDS)
        with joblib.parallel_config(backend="loky", inner_max_num_threads=1):
            pool = joblib.Parallel(
                n_jobs=self._jobs,
                return_as="generator_unordered",
                batch_size=1,
                max_nbytes=None,
                initializer=_follow_parent,
                initargs=(os.getpid(),),
            )
        calls = (joblib.delayed(run_packed)(i, self.pack(function, tasks[i])) for i in indices)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="joblib")  # on tasks cancelled by Ctrl-C
            yield from pool(calls)

    def _alone_on_pool(
        self, function: Function, tasks: Sequence[Arguments], index: int
    ) -> tuple[int, Any]:
        for _ in range(2):
            with suppress(BrokenExecutor):
                [outcome] = self._on_pool(function, tasks, [index])
                return outcome
        return index, WORKER_DIED


def _follow_parent(parent_id: int) -> None:
    """Leave Ctrl-C to the parent, and exit when it does, even if it is killed outright."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(parent_id)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.25)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def on_threads(calls: Sequence[Callable[[], Any]], jobs: int | None) -> list[Any]:
    """For work that is done in kernels, which release Python's lock."""
    with threadpool_limits(1):
        return joblib.Parallel(jobs or -1, backend="threading")(
            joblib.delayed(call)() for call in calls
        )
