"""A container's startup, readiness and liveness probes."""

import socket
import time
from collections.abc import Callable
from contextlib import closing
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException

from sandbox.api import Object

Exec = Callable[[list[str], float], bool]


class Probe:
    """One probe's verdict: None until enough results in a row agree."""

    def __init__(self, spec: Object, container: Object, address: str, execute: Exec) -> None:
        self.verdict: bool | None = None
        self._spec = spec
        self._ports = {port.get("name"): port["containerPort"] for port in container.get("ports", [])}
        self._address = address
        self._execute = execute
        self._due = time.monotonic() + spec.get("initialDelaySeconds", 0)
        self._last, self._streak = False, 0

    def poll(self) -> bool | None:
        if time.monotonic() >= self._due:
            passed = self._check()
            self._last, self._streak = passed, self._streak + 1 if passed == self._last else 1
            if self._streak >= self._spec["successThreshold" if passed else "failureThreshold"]:
                self.verdict = passed
            self._due = time.monotonic() + self._spec["periodSeconds"]
        return self.verdict

    def _check(self) -> bool:
        timeout = self._spec["timeoutSeconds"]
        if "exec" in self._spec:
            return self._execute(self._spec["exec"]["command"], timeout)
        action = self._spec.get("httpGet") or self._spec.get("tcpSocket") or self._spec["grpc"]
        port = self._ports.get(action["port"], action["port"])
        try:
            if action.get("scheme") != "HTTP":  # for HTTPS and gRPC too, an open port must do
                socket.create_connection((self._address, port), timeout).close()
                return True
            headers = {header["name"]: header["value"] for header in action.get("httpHeaders", [])}
            with closing(HTTPConnection(self._address, port, timeout)) as server:
                server.request("GET", action["path"], headers=headers)
                return server.getresponse().status < HTTPStatus.BAD_REQUEST
        except (OSError, HTTPException):
            return False
