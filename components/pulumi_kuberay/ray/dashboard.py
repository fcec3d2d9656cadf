"""Asks Ray's dashboard for its lists, with GET requests only."""

import contextlib
import http.client
import json
import socket
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

from ..objects import Json
from ..observed.ray_nodes import Node
from .head import RayError

MOST_ROWS = 10_000
"""Ray's own limit. Its lists have no pages."""
# Ray cuts a list before it filters by node, so we filter by state and join the nodes ourselves.
# Only placement groups are asked for in detail: for the others, that would send runtime envs.
_QUERIES = {
    "actors": {"filter_predicates": "=", "filter_values": "ALIVE"},
    "tasks": {"filter_predicates": "=", "filter_values": "RUNNING"},
    "placement_groups": {"filter_predicates": "!=", "filter_values": "REMOVED", "detail": "1"},
}


class NoRouteError(RayError):
    """This version of Ray does not have the route."""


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
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        with contextlib.closing(http.client.HTTPConnection("localhost")) as connection:
            connection.sock = self.dial()
            try:
                connection.request("GET", path, headers=headers)
                response = connection.getresponse()
                if response.status != 200:
                    raise self._refusal(response.status, path.partition("?")[0])
                return json.load(response)
            except (ConnectionError, http.client.HTTPException):
                raise RayError("the dashboard broke off its answer") from None
            except ValueError:
                raise RayError("the dashboard did not answer in JSON") from None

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
