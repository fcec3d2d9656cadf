"""Serves a cluster's dashboard on a loopback port."""

import contextlib
import secrets
import socket
import socketserver
import threading
from collections.abc import Callable
from http.cookies import SimpleCookie
from typing import Any

from ..faults import KubeRayError
from ..k8s.client import ApiError, Client
from ..objects import namespaced_name
from ..observed.snapshot import Snapshot
from .dashboard import Dashboard
from .head import Head, RayError
from .relay import LOOPBACK, relay

_SECONDS_TO_DIAL = 20
_COOKIE = "ray-authentication-token"


class Tunnel(socketserver.ThreadingTCPServer):
    """It adds no credentials to what it forwards, so the port gives nothing to whoever lacks the token."""

    daemon_threads = True
    allow_reuse_address = True
    request_queue_size = 64

    def __init__(
        self,
        api: Client,
        observed: Snapshot,
        observe: Callable[[Client, str], Snapshot | None],
        port: int,
        warn: Callable[[str], None],
    ) -> None:
        """`observe` reads a cluster by its name, to find the successor of a head that has gone."""
        self._observe = observe
        self._api, self._observed, self._warn = api, observed, warn
        self._head = self._head_in(observed)
        self.wants_token = self._ask_if_token_is_wanted()
        self.token = self._head.token() if self.wants_token else None
        self._login = f"/login/{secrets.token_urlsafe(16)}"
        self._has_logged_in = threading.Event()
        try:
            super().__init__((LOOPBACK, port), socketserver.BaseRequestHandler)
        except (OSError, OverflowError) as error:
            raise KubeRayError(
                f"cannot listen on {LOOPBACK}:{port}: {error}; choose another --port"
            ) from None

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.server_address[1]}"

    @property
    def login_url(self) -> str:
        """It gives the first browser that opens it the dashboard's cookie, and is then worth nothing."""
        return self.url + self._login

    def finish_request(self, request: Any, client_address: Any) -> None:
        with contextlib.suppress(OSError):
            start = request.recv(256, socket.MSG_PEEK)
            if self.token and start.startswith(b"GET /login/"):
                self._log_in(request, self.token)
            elif start:
                self._forward(request)

    def _log_in(self, local: socket.socket, token: str) -> None:
        with local.makefile("rb") as lines:
            first = lines.readline(256)
            while lines.readline(2**16).strip():
                pass
        headers = ["HTTP/1.1 303 See Other", "Location: /", "Cache-Control: no-store", "Connection: close"]
        is_right = secrets.compare_digest(first.split()[1], self._login.encode())
        if is_right and not self._has_logged_in.is_set():
            self._has_logged_in.set()
            headers.append(f"{SimpleCookie({_COOKIE: token}).output()}; Path=/; HttpOnly; SameSite=Strict")
        local.sendall("\r\n".join([*headers, "Content-Length: 0", "", ""]).encode())

    def _forward(self, local: socket.socket) -> None:
        try:
            with self._dial() as forwarded:
                relay(local, forwarded)
        except KubeRayError as error:
            self._warn(str(error))

    def _dial(self) -> socket.socket:
        try:
            return self._head.dial(self._head.dashboard_port, _SECONDS_TO_DIAL)
        except ApiError as error:
            if error.status != 404:
                raise
        # The head pod has been replaced. Another cluster of the same name is not ours to send the token to.
        observed = self._observe(self._api, self._observed.cr["metadata"]["name"])
        if observed is None or observed.uid != self._observed.uid:
            raise RayError(f"{namespaced_name(self._observed.cr)} has been deleted")
        self._head = self._head_in(observed)
        return self._head.dial(self._head.dashboard_port, _SECONDS_TO_DIAL)

    def _head_in(self, observed: Snapshot) -> Head:
        if head := Head.running_in(self._api, observed):
            return head
        name = namespaced_name(observed.cr)
        raise RayError(f"the head of {name} is not running; `pulumi-kuberay status {name}` says why")

    def _ask_if_token_is_wanted(self) -> bool:
        try:
            return Dashboard(self._dial, token=None).wants_token()
        except TimeoutError:
            raise RayError(f"the dashboard did not answer within {_SECONDS_TO_DIAL} s") from None
