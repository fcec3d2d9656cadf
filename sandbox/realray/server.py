"""Serves the logs and the ports of real pods to the API server."""

import asyncio
import io
import sys
from collections.abc import Callable

from aiohttp import web

from sandbox import kubelet_api
from sandbox.network import GATEWAY
from sandbox.realray.container import TICK_SECONDS
from sandbox.realray.pod import Pod
from sandbox.state import State


class Server(kubelet_api.Server):
    def __init__(self, state: State, find: Callable[[str, str], Pod | None]) -> None:
        super().__init__(state, GATEWAY, self._log, self._port_forward)
        self._find = find

    def _pod(self, request: web.Request) -> Pod:
        if not (pod := self._find(request.match_info["namespace"], request.match_info["pod"])):
            raise web.HTTPNotFound(text=f'pod "{request.match_info["pod"]}" does not exist')
        return pod

    async def _log(self, request: web.Request) -> web.StreamResponse:
        query, name = request.query, request.match_info["container"]
        if query.keys() & {"timestamps", "sinceSeconds", "sinceTime"}:
            raise web.HTTPBadRequest(text="the sandbox's logs have no times")
        container = self._pod(request).containers.get(name)
        if not container or not container.runs:
            raise web.HTTPBadRequest(
                text=f'container "{name}" in pod "{request.match_info["pod"]}" is waiting to start'
            )
        runs = container.runs
        if "previous" in query and "waiting" not in container.status["state"]:
            runs = runs[:-1]
        if not runs:
            raise web.HTTPBadRequest(text=f'previous terminated container "{name}" not found')

        run = runs[-1]
        text = run.read()
        offset = len(text)
        if "tailLines" in query:
            lines = io.BytesIO(text).readlines()  # A carriage return ends no line.
            text = b"".join(lines[max(len(lines) - int(query["tailLines"]), 0) :])
        room = int(query.get("limitBytes", sys.maxsize))
        response = web.StreamResponse(headers={"Content-Type": "text/plain"})
        await response.prepare(request)
        while True:
            await response.write(text[:room])
            room -= len(text)
            if "follow" not in query or room <= 0 or run.ends_at(offset):
                return response
            await asyncio.sleep(TICK_SECONDS)
            text = run.read(offset)
            offset += len(text)

    async def _port_forward(self, request: web.Request) -> web.StreamResponse:
        return await kubelet_api.forward_port(request, self._pod(request).link.dial_loopback)
