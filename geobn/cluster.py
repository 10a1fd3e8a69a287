"""An ordered map over tasks, in this process or on a Dask cluster.

Options files import this module, so only `connect` reaches beyond the standard library.
"""

import pickle  # nosec B403
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from geobn.errors import InputError
from geobn.jobs import option

T = TypeVar("T")
WAIT_S = 15


def scheduler_option() -> Any:
    """Declare the option of every job that can run on a cluster."""
    help = "Share the work among the workers of this Dask scheduler: tcp://HOST:8786."
    return option("text", None, "Dask scheduler", help, advanced=True)


class Workers:
    """This process alone."""

    def map(self, function: Callable[..., T], tasks: Iterable[Any], *shared: Any) -> Iterator[T]:
        """Yield ``function(*shared, task)`` for each task, in order.

        A task may be run twice, if its worker dies. It must not change what is shared.
        """
        return (function(*shared, task) for task in tasks)


IN_PROCESS = Workers()


class Threads(Workers):
    """Two threads of this process, for tasks that spend much of their time outside Python."""

    def map(self, function: Callable[..., T], tasks: Iterable[Any], *shared: Any) -> Iterator[T]:
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(2) as pool:
            yield from pool.map(lambda task: function(*shared, task), tasks)


class _Cluster(Workers):
    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address
        self._sent: dict[int, tuple[Any, Any]] = {}

    def map(self, function: Callable[..., T], tasks: Iterable[Any], *shared: Any) -> Iterator[T]:
        # What the last map shared, and this one does too, is not sent again.
        self._sent = {id(each): self._sent.get(id(each)) or self._send(each) for each in shared}
        handles = [self._sent[id(each)][1] for each in shared]
        # Results wait on the workers until their turn, so only a few are started early.
        ahead = 2 + 2 * sum(self._client.nthreads().values())
        pending: deque[Any] = deque()
        for task in tasks:
            pending.append(self._submit(_run, pickle.dumps((function, task)), *handles))
            if len(pending) > ahead:
                yield self._result(pending.popleft())
        while pending:
            yield self._result(pending.popleft())

    def _send(self, value: Any) -> tuple[Any, Any]:
        # Unlike scattered data, a task's result is made again if the worker that holds it dies.
        return value, self._submit(pickle.loads, pickle.dumps(value, pickle.HIGHEST_PROTOCOL))

    def _submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(function, *arguments, pure=False)

    def _result(self, future: Any) -> Any:
        from concurrent.futures import CancelledError

        from distributed import KilledWorker

        try:
            while not future.done():
                try:
                    future.exception(WAIT_S)
                except TimeoutError:
                    self._client.wait_for_workers(1, WAIT_S)
            return future.result()
        except (KilledWorker, CancelledError, TimeoutError, ImportError) as error:
            raise InputError(
                f"--scheduler: the cluster at {self._address} could not finish the work "
                f"({type(error).__name__}). Check that its workers are running, have enough "
                "memory, and have this version of geobn."
            ) from error


def _run(pickled: bytes, *shared: Any) -> Any:
    # Dask would look inside a task for keys of its own, and rebuild its containers.
    function, task = pickle.loads(pickled)  # nosec B301 # sent by this job's own client
    return function(*shared, task)


@contextmanager
def connect(scheduler: str | None) -> Iterator[Workers]:
    """The workers of the scheduler at an address, or with none this process."""
    if not scheduler:
        yield IN_PROCESS
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError('--scheduler needs Dask: pip install "dask[distributed]".') from error
    try:
        client = Client(scheduler, timeout=WAIT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f'--scheduler: no Dask scheduler answers at "{scheduler}". Start one with `dask '
            "scheduler`, and give the address that it prints."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, WAIT_S)
        except TimeoutError as error:
            raise InputError(
                f"--scheduler: {scheduler} has no workers. Start some with `dask worker`."
            ) from error
        yield _Cluster(client, scheduler)
