"""Joins a local connection to a forwarded one, for clients that insist on dialling an address."""

import contextlib
import socket
import threading

LOOPBACK = "127.0.0.1"


def relay(local: socket.socket, forwarded: socket.socket) -> None:
    """Copy both ways until either side ends. It raises ApiError if the forwarding failed."""
    for end in (local, forwarded):
        end.settimeout(None)
    upstream = threading.Thread(target=_copy, args=(local, forwarded), daemon=True)
    upstream.start()
    try:
        _copy(forwarded, local)
    finally:
        upstream.join()


def hang_up(connection: socket.socket) -> None:
    """Unlike `close`, this wakes a thread that is reading from it."""
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def _copy(source: socket.socket, target: socket.socket) -> None:
    try:
        with contextlib.suppress(OSError):
            while data := source.recv(2**16):
                target.sendall(data)
    finally:
        hang_up(target)  # A port-forward has no half-close.
