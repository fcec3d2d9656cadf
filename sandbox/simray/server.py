"""The kubelet's API for simulated pods. Only a head has open ports, and no pod has a log."""

import socket
from contextlib import suppress
from functools import partial
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from threading import Thread
from typing import Any

from aiohttp import web

from sandbox import kubelet_api, nodes
from sandbox.api import Api, ApiError, Object
from sandbox.realray.inputs import ConfigError
from sandbox.simray.head import Head, answers
from sandbox.simray.ray import start_gcs
from sandbox.state import State


class Heads:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._pods: dict[str, Object] = {}
        # One gRPC server is the GCS of every head. It tells them apart by the port that a call comes from.
        self._callers: dict[str, Head] = {}
        self._gcs, self._gcs_port = start_gcs(self._answer_gcs)

    def follow_pods(self) -> None:
        """A list for each connection would take a second at a thousand pods."""
        for pods in self._api.follow("/api/v1/pods"):
            self._pods = pods

    async def port_forward(self, request: web.Request) -> web.StreamResponse:
        path = "/api/v1/namespaces/{namespace}/pods/{pod}".format_map(request.match_info)
        return await kubelet_api.forward_port(request, partial(self._dial, path))

    def _dial(self, path: str, port: int) -> socket.socket:
        with suppress(ApiError, ConfigError):  # The pod has gone, or its token's Secret has.
            # The head is read afresh, since the caller may have seen it start before the watch has.
            if answers(pod := self._api.get(path)):
                head = Head(self._api, pod, self._pods.values())
                if str(port) == head.dashboard_port:
                    return _dial_dashboard(head)
                if str(port) == head.gcs_port:
                    return self._dial_gcs(head)
        raise ConnectionRefusedError("connection refused")

    def _dial_gcs(self, head: Head) -> socket.socket:
        connection = socket.create_connection(("127.0.0.1", self._gcs_port))
        self._callers[str(connection.getsockname()[1])] = head
        return connection

    def _answer_gcs(self, context: Any) -> bytes:
        return self._callers.pop(context.peer().rpartition(":")[2]).answer_grpc(context)


def _dial_dashboard(head: Head) -> socket.socket:
    class Dashboard(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            status, body = head.answer_http(self.path, self.headers["Authorization"])
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def serve() -> None:
        with theirs, suppress(OSError):
            Dashboard(theirs, ("port-forward", 0), None)  # type: ignore[arg-type]

    ours, theirs = socket.socketpair()
    Thread(target=serve, daemon=True).start()
    return ours


async def _log(request: web.Request) -> web.StreamResponse:
    raise web.HTTPBadRequest(text="a simulated pod has no log")


def main(directory: str) -> None:
    state = State(Path(directory))
    heads = Heads(Api(state))
    Thread(target=heads.follow_pods, daemon=True).start()
    server = kubelet_api.Server(state, nodes.ADDRESS, _log, heads.port_forward)
    print("ready")
    server.run()
