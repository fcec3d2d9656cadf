"""Bridges a local socket to a pod's port, over the API server's WebSocket port-forward."""

import base64
import contextlib
import os
import selectors
import socket
import ssl
import threading
from typing import Any

from websocket import ABNF, WebSocketException, frame_buffer

from .errors import ApiError

# In this protocol a message starts with its channel. The first two bytes on each channel are the port.
_PROTOCOL = "v4.channel.k8s.io"
_DATA, _ERROR = 0, 1
_PORT_BYTES = 2
_CHUNK = 2**14
_SECONDS_TO_SEND = 60


class ForwardedSocket(socket.socket):
    """A read raises ApiError, instead of ending the stream, if forwarding failed.

    That is how a closed port shows: the kubelet dials it only after the handshake.
    """

    error: ApiError | None = None

    def recv(self, *args: Any) -> bytes:
        data = super().recv(*args)
        if not data and self.error:
            raise self.error
        return data

    def recv_into(self, *args: Any, **kwargs: Any) -> int:
        size = super().recv_into(*args, **kwargs)
        if not size and self.error:
            raise self.error
        return size


def upgrade_headers() -> dict[str, str]:
    return {
        "Connection": "Upgrade",
        "Upgrade": "websocket",
        "Sec-WebSocket-Version": "13",
        "Sec-WebSocket-Key": base64.b64encode(os.urandom(16)).decode(),
        "Sec-WebSocket-Protocol": _PROTOCOL,
    }


def bridge(response: Any, target: str, timeout: float) -> ForwardedSocket:
    """Take over the connection of urllib3's `response` to a request with `upgrade_headers`."""
    try:
        if response.status != 101:
            raise OSError(f"the server answered {response.status} instead of opening a WebSocket")
        # The server speaks first, so its first frames may be in the buffer that the headers were read from.
        received = response._fp.fp.read1(2**20)
    except OSError as error:
        response.close()
        raise ApiError(0, f"cannot forward to {target}: {error}") from None
    ours, theirs = socket.socketpair()
    forwarded = ForwardedSocket(fileno=theirs.detach())
    forwarded.settimeout(timeout)
    _Bridge(response, received, ours, forwarded, target).start()
    return forwarded


class _Bridge(threading.Thread):
    """One thread moves both directions, because a TLS connection cannot be shared between two."""

    def __init__(
        self, response: Any, received: bytes, local: socket.socket, forwarded: ForwardedSocket, target: str
    ) -> None:
        super().__init__(name="port-forward", daemon=True)
        self._response, self._remote, self._received = response, response.connection.sock, received
        self._local, self._forwarded, self._target = local, forwarded, target
        self._frames: Any = frame_buffer(self._read_remote, skip_utf8_validation=True)
        self._channel = _DATA
        self._to_skip = {_DATA: _PORT_BYTES, _ERROR: _PORT_BYTES}
        self._to_local = self._to_remote = b""
        self._has_ended = False

    def run(self) -> None:
        with self._local, contextlib.closing(self._response):
            try:
                self._local.setblocking(False)
                self._pump()
            except (OSError, WebSocketException) as error:
                self._fail(str(error))
            # Unread bytes would turn the end of the stream into a reset, which hides the error.
            with contextlib.suppress(OSError):
                self._local.shutdown(socket.SHUT_WR)
                self._local.setblocking(True)
                self._response.close()
                while self._local.recv(_CHUNK):
                    pass

    def _pump(self) -> None:
        """Each direction holds one chunk at most, so a slow reader slows its writer and nothing else."""
        read, write = selectors.EVENT_READ, selectors.EVENT_WRITE
        while True:
            self._receive()
            if self._has_ended:
                return
            wanted = {
                self._local: (write if self._to_local else 0) | (0 if self._to_remote else read),
                self._remote: (write if self._to_remote else 0) | (0 if self._to_local else read),
            }
            with selectors.DefaultSelector() as selector:
                for end, events in wanted.items():
                    if events:
                        selector.register(end, events)
                ready = {key.fileobj: events for key, events in selector.select()}
            if ready.get(self._remote, 0) & write:
                self._send(bytes([_DATA]) + self._to_remote, ABNF.OPCODE_BINARY)
                self._to_remote = b""
            if not self._move_local(ready.get(self._local, 0)):
                self._send((1000).to_bytes(2), ABNF.OPCODE_CLOSE)
                return

    def _move_local(self, events: int) -> bool:
        """Whether the local end is still open. The protocol has no half-close."""
        try:
            if events & selectors.EVENT_WRITE:
                self._to_local = self._to_local[self._local.send(self._to_local) :]
            if events & selectors.EVENT_READ:
                self._to_remote = self._local.recv(_CHUNK)
                return bool(self._to_remote)
        except ConnectionError:
            return False
        return True

    def _receive(self) -> None:
        """Handle the frames that have arrived, up to the first that has data."""
        with contextlib.suppress(BlockingIOError, ssl.SSLWantReadError):
            while not self._to_local and not self._has_ended:
                frame = self._frames.recv_frame()
                if frame.opcode == ABNF.OPCODE_CLOSE:
                    self._has_ended = True
                elif frame.opcode == ABNF.OPCODE_PING:
                    self._send(frame.data, ABNF.OPCODE_PONG)
                elif frame.opcode == ABNF.OPCODE_CONT:
                    self._take(frame.data)
                elif frame.opcode == ABNF.OPCODE_BINARY and frame.data:
                    self._channel = frame.data[0]
                    self._take(frame.data[1:])

    def _take(self, data: bytes) -> None:
        skip = self._to_skip.get(self._channel, 0)
        self._to_skip[self._channel], data = max(skip - len(data), 0), data[skip:]
        if self._channel == _DATA:
            self._to_local = data
        elif data:
            self._fail(data.decode(errors="replace"))

    def _read_remote(self, size: int) -> bytes:
        if not self._received:
            self._remote.settimeout(0)
            self._received = self._remote.recv(_CHUNK)
            if not self._received:
                raise ConnectionError("the connection was lost")
        data, self._received = self._received[:size], self._received[size:]
        return data

    def _send(self, data: bytes, opcode: int) -> None:
        self._remote.settimeout(_SECONDS_TO_SEND)
        # If the server has hung up, what it said before that is still there to read.
        with contextlib.suppress(ConnectionError, ssl.SSLEOFError):
            self._remote.sendall(ABNF.create_frame(data, opcode).format())

    def _fail(self, cause: str) -> None:
        self._has_ended = True
        self._forwarded.error = ApiError(0, f"cannot forward to {self._target}: {cause}", detail=cause)
