"""The one way through the namespace's wall: to the sandbox's own API server, over a Unix socket."""

import os
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from threading import Thread

from sandbox.realray.network import API_SERVICE
from sandbox.state import State


def main(directory: str) -> None:
    """The outer half: from the Unix socket to the API server."""
    state = State(Path(directory))
    port, path = state.load().ports["apiserver"], _socket_path(state)
    Path(path).unlink(missing_ok=True)
    listener = socket.create_server(path, family=socket.AF_UNIX)
    print("ready")
    _serve(listener, lambda: socket.create_connection(("127.0.0.1", port)))


def start_inside(state: State) -> None:
    """The inner half: the addresses that pods and the kubeconfig use, to the Unix socket."""
    path = _socket_path(state)

    def connect() -> socket.socket:
        upstream = socket.socket(socket.AF_UNIX)
        upstream.connect(path)
        return upstream

    for address in (API_SERVICE, 443), ("127.0.0.1", state.load().ports["apiserver"]):
        Thread(target=_serve, args=(socket.create_server(address), connect), daemon=True).start()


def _socket_path(state: State) -> str:
    # By way of a descriptor, because a socket's path may have only 108 bytes.
    return f"/proc/self/fd/{os.open(state.root, os.O_PATH)}/apiserver.sock"


def _serve(listener: socket.socket, connect: Callable[[], socket.socket]) -> None:
    while True:
        Thread(target=_splice, args=(listener.accept()[0], connect), daemon=True).start()


def _splice(client: socket.socket, connect: Callable[[], socket.socket]) -> None:
    with suppress(OSError), client, connect() as server:
        upload = Thread(target=_copy, args=(client, server), daemon=True)
        upload.start()
        _copy(server, client)
        upload.join()


def _copy(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        if sink.family == socket.AF_INET:
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 16):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)
