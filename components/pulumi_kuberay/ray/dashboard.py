"""Asks Ray's dashboard for its lists and logs, with GET requests only."""

import contextlib
import http.client
import json
import re
import socket
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, urlencode

from ..objects import Json
from ..observed.ray_nodes import Node
from .head import RayError

MOST_ROWS = 10_000
"""Ray's own limit. Its lists have no pages."""
_LONGEST_LINE = 2**16
_SECONDS_BETWEEN_LOOKS, _SECONDS_FOR_THE_REST = 0.1, 0.3
# Ray cuts a list before it filters by node, so we filter by state and join the nodes ourselves.
# Only placement groups are asked for in detail: for the others, that would send runtime envs.
_QUERIES = {
    "actors": {"filter_predicates": "=", "filter_values": "ALIVE"},
    "tasks": {"filter_predicates": "=", "filter_values": "RUNNING"},
    "placement_groups": {"filter_predicates": "!=", "filter_values": "REMOVED", "detail": "1"},
}


class NoRouteError(RayError):
    """This version of Ray does not have the route."""


class NotStartedError(RayError):
    """The job has not been submitted yet, or its runtime env is still being set up."""


@dataclass(frozen=True)
class Dashboard:
    dial: Callable[[], socket.socket]
    token: str | None = field(repr=False)

    def jobs(self) -> list[Json]:
        jobs: list[Json] = self._get("/api/jobs/")
        return jobs

    def serve_applications(self) -> dict[str, Json]:
        applications: dict[str, Json] = self._get("/api/serve/applications/")["applications"]
        return applications

    def job_log(self, job_id: str, tail: int | None, until: threading.Event | None = None) -> Iterator[str]:
        """The lines of a job's log, or its last ones. With `until`, also those written before that is set."""
        # Ray refuses a request that names no node, although it looks the driver's up itself.
        node = None
        with contextlib.suppress(NoRouteError):
            node = self._get(f"/api/jobs/{quote(job_id, safe='')}").get("driver_node_id")
        if not node:
            raise NotStartedError("Ray has not started its entrypoint")
        wanted = {"submission_id": job_id, "node_id": node, "lines": tail or -1}
        query = urlencode(wanted | ({"interval": 0.2} if until else {}))
        unended = b""
        with self._response(f"/api/v0/logs/{'stream' if until else 'file'}?{query}", until) as response:
            try:
                while chunk := response.read1(_LONGEST_LINE):
                    # A progress bar ends its lines with a carriage return alone.
                    *lines, unended = re.split(rb"\r?\n|\r(?=.)", unended + chunk)
                    if len(unended) >= _LONGEST_LINE:
                        lines, unended = [*lines, unended], b""
                    yield from (line.decode(errors="replace") for line in lines)
            except (OSError, http.client.HTTPException):
                if until is None:
                    raise
        # Whoever reads the whole log again goes on from the last whole line.
        if unended and (tail or until is None or until.is_set()):
            yield unended.decode(errors="replace")

    def rows(self, kind: str) -> tuple[list[Json], bool]:
        """The live actors, tasks or placement groups, and whether Ray cut the list."""
        query = urlencode({"limit": MOST_ROWS, "filter_keys": "state", **_QUERIES[kind]})
        reply = self._get(f"/api/v0/{kind}?{query}")["data"]["result"]
        rows, kept = reply["result"], reply["num_after_truncation"]
        # The total of tasks includes every old one that Ray has forgotten.
        is_cut = kept >= MOST_ROWS if kind == "tasks" else reply["total"] > kept
        return rows, is_cut or reply["num_filtered"] > len(rows)

    def nodes(self) -> list[Node]:
        """For when the GCS cannot be asked. This list is far larger, and does not say what is idle."""
        raylets = (node["raylet"] for node in self._get("/nodes?view=summary")["data"]["summary"])
        return [
            Node(each["nodeId"], each.get("instanceId", ""), each["nodeManagerAddress"])
            for each in raylets
            if each["state"] == "ALIVE"
        ]

    def wants_token(self) -> bool:
        try:
            return bool(self._get("/api/authentication_mode")["authentication_mode"] != "disabled")
        except NoRouteError:  # It came with token auth.
            return False

    def _get(self, path: str) -> Any:
        with self._response(path) as response:
            try:
                return json.load(response)
            except ValueError:
                raise RayError("the dashboard did not answer in JSON") from None

    @contextlib.contextmanager
    def _response(
        self, path: str, until: threading.Event | None = None
    ) -> Iterator[http.client.HTTPResponse]:
        """With `until`, the answer has no end of its own, and may be silent for any time."""
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        with contextlib.closing(http.client.HTTPConnection("localhost")) as connection:
            connection.sock = self.dial()
            with _open_until(connection.sock, until) if until else contextlib.nullcontext():
                try:
                    connection.request("GET", path, headers=headers)
                    response = connection.getresponse()
                    if response.status != 200:
                        raise self._refusal(response.status, path.partition("?")[0])
                    yield response
                except (ConnectionError, http.client.HTTPException):
                    raise RayError("the dashboard broke off its answer") from None

    def _refusal(self, status: int, route: str) -> RayError:
        if status == 401 and not self.token:
            return RayError(
                "Ray wants a token, and the head's env names none; "
                "set `auth`, or take RAY_AUTH_TOKEN from a Secret in `env`"
            )
        if status in (401, 403):
            return RayError(
                f"Ray refuses the token ({status}); its Secret may have changed since the head started, "
                "and a Kubernetes token needs the verb ray:write on rayclusters"
            )
        return (NoRouteError if status == 404 else RayError)(f"the dashboard answered {status} to {route}")


@contextlib.contextmanager
def _open_until(connection: socket.socket, until: threading.Event) -> Iterator[None]:
    """Shuts a connection down soon after `until` is set, which ends a read that waits on it."""
    is_left = threading.Event()

    def watch() -> None:
        while not is_left.wait(_SECONDS_BETWEEN_LOOKS):
            if until.is_set() and not is_left.wait(_SECONDS_FOR_THE_REST):
                with contextlib.suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)

    connection.settimeout(None)
    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        is_left.set()
