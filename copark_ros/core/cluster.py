"""A Ray cluster, if the command line named one. Tasks keep no state, so one whose worker is lost runs again."""

import os
import socket
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from copark_ros.core.files import InputError

ADDRESS = "COPARK_CLUSTER"  # in the environment, so that a command's other processes join too
RETRIES, PATIENCE_S = 10, 5


def _call(function: Callable[..., Any], *given: Any) -> Any:
    import cv2

    cv2.setNumThreads(1)  # Ray gives a task one core
    return function(*given)


class Cluster(Executor):
    def __init__(self, address: str) -> None:
        os.environ["RAY_ENABLE_UV_RUN_RUNTIME_ENV"] = "0"  # or it would upload the working folder
        try:
            import ray

            place = urlsplit(f"//{address}")
            socket.create_connection((place.hostname, place.port or 0), PATIENCE_S).close()  # Ray would try for minutes
            ray.init(address, logging_level="error", log_to_driver=False)
        except ImportError:
            raise InputError("--ray needs Ray; run `uv run --extra ray copark ...`") from None
        except (OSError, ValueError):
            raise InputError(f"--ray {address}: no cluster answers; give the HOST:PORT of its head") from None
        self._ray, self._task = ray, ray.remote(max_retries=RETRIES)(_call)
        self.cores = max(1, int(ray.cluster_resources().get("CPU", 0)))

    def submit(self, function: Callable[..., Any], /, *given: Any) -> Future:  # type: ignore[override]
        return self._task.remote(function, *given).future()

    def share(self, value: Any) -> Any:
        """A stand-in to pass to tasks, so that a large value travels to each machine only once."""
        return self._ray.put(value)

    def in_turn(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        """It keeps every core busy, and works no farther ahead."""
        shared, pending = self.share(function), deque[Future]()
        for item in items:
            pending.append(self.submit(shared, item))
            if len(pending) > self.cores:
                yield pending.popleft().result()
        yield from (each.result() for each in pending)


_joined = cache(Cluster)


def join(address: str | None) -> None:
    os.environ[ADDRESS] = address or ""
    cluster()


def cluster() -> Cluster | None:
    return _joined(os.environ[ADDRESS]) if os.environ.get(ADDRESS) else None
