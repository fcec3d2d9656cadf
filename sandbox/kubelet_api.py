"""The part of a kubelet's API that the API server calls for `pods/log` and `pods/portforward`."""

import asyncio
import socket
import ssl
from collections.abc import Callable
from contextlib import closing, suppress

from aiohttp import web
from aiohttp.typedefs import Handler

from sandbox.state import State

PROTOCOL = "v4.channel.k8s.io"
_DATA, _ERROR = b"\0", b"\1"  # the first byte of a message names its channel


class Server:
    """It listens from the start, and answers once it runs."""

    def __init__(self, state: State, address: str, log: Handler, port_forward: Handler) -> None:
        self._listener = socket.create_server((address, state.load().ports["kubelet"]))
        self._tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self._tls.load_cert_chain(state.certificate, state.key)
        self._app = web.Application()
        self._app.router.add_get("/containerLogs/{namespace}/{pod}/{container}", log)
        self._app.router.add_route("*", "/portForward/{namespace}/{pod}", port_forward)

    def run(self) -> None:
        web.run_app(
            self._app,
            sock=self._listener,
            ssl_context=self._tls,
            handle_signals=False,
            handler_cancellation=True,
            print=None,
        )


async def forward_port(request: web.Request, dial: Callable[[int], socket.socket]) -> web.StreamResponse:
    """Answer a port-forward. `dial` connects to a port of the pod, or raises OSError."""
    ports = ",".join(request.query.getall("port", ()))
    client = web.WebSocketResponse(protocols=[PROTOCOL], max_msg_size=0, compress=False)
    if not client.can_prepare(request) or not ports.isdecimal():
        raise web.HTTPBadRequest(
            text=f"the sandbox forwards one port at a time, over a WebSocket ({PROTOCOL}). "
            "It does not speak SPDY, which kubectl uses"
        )
    port = int(ports)
    await client.prepare(request)
    for channel in _DATA, _ERROR:
        await client.send_bytes(channel + port.to_bytes(2, "little"))
    try:
        await _copy(client, await asyncio.to_thread(dial, port))
    except OSError as error:
        with suppress(OSError):
            await client.send_bytes(_ERROR + f"error forwarding port {port} to pod: {error}".encode())
    await client.close()
    return client


async def _copy(client: web.WebSocketResponse, connection: socket.socket) -> None:
    """Copy both ways until either side closes."""
    reader, writer = await asyncio.open_connection(sock=connection)

    async def upload() -> None:
        async for message in client:
            if message.type is web.WSMsgType.BINARY and message.data.startswith(_DATA):
                writer.write(message.data[1:])
                await writer.drain()

    async def download() -> None:
        while data := await reader.read(1 << 16):
            await client.send_bytes(_DATA + data)

    copies = [asyncio.create_task(copy()) for copy in (upload, download)]
    with closing(writer):
        try:
            done, _ = await asyncio.wait(copies, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
        finally:
            for copy in copies:
                copy.cancel()
            await asyncio.gather(*copies, return_exceptions=True)
