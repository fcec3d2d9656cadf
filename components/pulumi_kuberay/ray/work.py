"""Reads from Ray what runs on a cluster's pods, through port-forwards to the head. It never writes to Ray."""

import socket
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from functools import partial
from typing import TypeVar

from ..faults import KubeRayError
from ..k8s.client import Client, ForbiddenError
from ..manifest.raycluster import is_fault_tolerant
from ..objects import Json
from ..observed.ray_nodes import Lists, Node, is_running, work_of
from ..observed.snapshot import Snapshot
from ..observed.work import Work, printable
from .dashboard import Dashboard
from .head import Head, RayError
from .relay import hang_up

T = TypeVar("T")
_Rows = Future[tuple[list[Json], bool]]
_SHARE_FOR_WAITING = 0.9
"""The rest of the time is for putting the answers together."""
_SECONDS_THAT_NAMES_LAST = 60


def read_work(api: Client, observed: Snapshot, *, names: bool = True, seconds: float = 5) -> Work:
    """Never raises, and returns within `seconds`. Without `names`, it reads only which pods are busy."""
    head = Head.running_in(api, observed)
    if head is None:
        return _without_head(observed)
    reading = _Reading(head, time.monotonic() + seconds * _SHARE_FOR_WAITING)
    try:
        return reading.work(names)
    except TimeoutError:
        return Work(unreadable=f"the head did not answer within {seconds:g} s")
    except ForbiddenError as error:
        return Work(unreadable=f"RBAC forbids it; grant the verb {error.verb} on {error.plural}")
    except KubeRayError as error:
        return Work(unreadable=printable(str(error), longest=300))
    except Exception as error:  # Its text could quote what Ray sent, which includes runtime envs.
        return Work(unreadable=f"the head's answer was not understood ({type(error).__name__})")
    finally:
        reading.stop()


class WorkReader:
    """Reads Ray again and again during one update."""

    def __init__(self, *, is_asked_for: bool) -> None:
        """`is_asked_for` says that the user has set `when_busy`, and so knows that Ray is read."""
        self._is_asked_for = is_asked_for
        self._named: Work | None = None
        self._named_at = 0.0

    def read(self, api: Client, observed: Snapshot) -> Work:
        head = Head.running_in(api, observed)
        if head and head.wants_kubernetes_token and not self._is_asked_for:
            # Whoever can run code on the head could take the token, which may be an administrator's.
            return Work(
                unreadable="it wants your Kubernetes token, which is sent only if update.when_busy is set"
            )
        # The lists that name the work are long, so they are fetched again only if it has changed.
        if self._named and time.monotonic() - self._named_at < _SECONDS_THAT_NAMES_LAST:
            brief = read_work(api, observed, names=False)
            if brief.unreadable:
                return brief
            if (brief.busy.keys(), brief.jobs.keys()) == (self._named.busy.keys(), self._named.jobs.keys()):
                return self._named
        work = read_work(api, observed)
        self._named, self._named_at = None if work.unreadable else work, time.monotonic()
        return work


def _without_head(observed: Snapshot) -> Work:
    """Workers cannot rejoin a new head, so their work is lost already, unless the GCS is fault tolerant."""
    if is_fault_tolerant(observed.cr) and any(p.running and p.owner == observed.uid for p in observed.pods):
        return Work(unreadable="the head is not running, and with fault tolerance the workers may still work")
    return Work()


class _Reading:
    """Requests run side by side, in threads that are left behind at the deadline."""

    def __init__(self, head: Head, deadline: float) -> None:
        self._head, self._deadline = head, deadline
        self._connections: list[socket.socket] = []

    def work(self, names: bool) -> Work:
        token = self._wait(_start(self._head.token))
        dashboard = Dashboard(partial(self._dial, self._head.dashboard_port), token)
        asked_jobs = _start(dashboard.jobs)
        asked_nodes = _start(dashboard.nodes if self._head.uses_tls else partial(self._gcs_nodes, token))
        asked: dict[str, _Rows] = {}
        if names or self._head.uses_tls:
            asked = _ask(dashboard, "actors", "tasks", "placement_groups")
        # The dashboard's refusals say more than the GCS's, so they come first.
        jobs, nodes = self._wait(asked_jobs), self._wait(asked_nodes)
        if not any(node.pod == self._head.pod.name for node in nodes):
            raise RayError("Ray does not list the head among its nodes")
        if not asked and self._leave_doubt(nodes, jobs):
            asked = _ask(dashboard, "actors", "tasks")
        return work_of(nodes, jobs, self._lists(asked), time.time())

    def stop(self) -> None:
        self._deadline = 0
        for connection in self._connections:
            hang_up(connection)

    def _leave_doubt(self, nodes: Sequence[Node], jobs: Sequence[Json]) -> bool:
        settled = self._head.pod.name if any(map(is_running, jobs)) else None
        return any(node.is_in_doubt and node.pod != settled for node in nodes)

    def _lists(self, asked: Mapping[str, _Rows]) -> Lists:
        """A list that fails or is late counts as cut, since the GCS has said what is busy."""
        found, is_cut = {}, False
        for kind, future in asked.items():
            try:
                found[kind], was_cut = self._wait(future)
            except (KubeRayError, TimeoutError):
                if self._head.uses_tls:
                    raise
                was_cut = True
            is_cut |= was_cut
        return Lists(**found, is_cut=is_cut)

    def _gcs_nodes(self, token: str | None) -> list[Node]:
        from .gcs import read_nodes  # Late, so that loading gRPC counts against the deadline.

        with self._dial(self._head.gcs_port) as forwarded:
            return read_nodes(forwarded, token, self._seconds_left())

    def _dial(self, port: int) -> socket.socket:
        connection = self._head.dial(port, self._seconds_left())
        self._connections.append(connection)
        return connection

    def _wait(self, future: Future[T]) -> T:
        return future.result(max(self._deadline - time.monotonic(), 0))

    def _seconds_left(self) -> float:
        if (left := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError
        return left + 0.5  # So that the deadline, and not one request's timeout, says what went wrong.


def _ask(dashboard: Dashboard, *kinds: str) -> dict[str, _Rows]:
    return {kind: _start(partial(dashboard.rows, kind)) for kind in kinds}


def _start(call: Callable[[], T]) -> Future[T]:
    """Python would wait for an executor's threads at exit, however long they hang."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name="read-ray", daemon=True).start()
    return future
