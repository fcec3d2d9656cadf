"""A small Kubernetes client. The official one takes longer to import than a warm `up` takes to run."""

import json
import ssl
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse, HTTPSConnection
from typing import Any

from sandbox.errors import SandboxError
from sandbox.state import ADMIN, State

Object = dict[str, Any]
JSON = "application/json"
CONNECTIONS = 8


class ApiError(SandboxError):
    def __init__(self, request: str, status: int, body: str) -> None:
        super().__init__(f"{request} failed with {status}: {body}")
        self.status = status


FAILURES = (ApiError, OSError, HTTPException)


def path_of(obj: Object) -> str:
    """An object's URL path. The plural is guessed, and right for the kinds that the sandbox writes."""
    version, kind, metadata = obj["apiVersion"], obj["kind"].lower(), obj["metadata"]
    group = f"/apis/{version}" if "/" in version else f"/api/{version}"
    scope = f"/namespaces/{metadata['namespace']}" if "namespace" in metadata else ""
    plural = f"{kind}es" if kind.endswith("s") else f"{kind}s"
    return f"{group}{scope}/{plural}/{metadata['name']}"


class Api:
    """The sandbox's API server, as its administrator."""

    def __init__(self, state: State) -> None:
        settings = state.load()
        self._port = settings.ports["apiserver"]
        self._token = settings.tokens[ADMIN]
        self._tls = ssl.create_default_context(cafile=state.certificate)

    def request(self, method: str, path: str, body: object = None, content_type: str = JSON) -> Object:
        with self._connect() as server:
            reply: Object = json.load(self._send(server, method, path, body, content_type))
            return reply

    def get(self, path: str) -> Object:
        return self.request("GET", path)

    def answers(self, path: str, method: str = "GET", body: object = None) -> bool:
        try:
            with self._connect() as server:
                self._send(server, method, path, body).read()
        except FAILURES:
            return False
        return True

    def apply(self, obj: Object) -> Object:
        path = f"{path_of(obj)}?fieldManager=sandbox&force=true"
        return self.request("PATCH", path, obj, "application/apply-patch+yaml")

    def create_missing(self, objects: Sequence[Object]) -> list[Object]:
        """Create objects, a node's status included. Return those that were there already."""

        def create(share: Sequence[Object]) -> list[Object]:
            existing = []
            with self._connect() as server:  # one handshake, which costs more than a node does
                for obj in share:
                    try:
                        self._send(server, "POST", path_of(obj).rpartition("/")[0], obj).read()
                    except ApiError as error:
                        if error.status != HTTPStatus.CONFLICT:
                            raise
                        existing.append(obj)
            return existing

        with ThreadPoolExecutor(CONNECTIONS) as pool:
            shares = pool.map(create, (objects[i::CONNECTIONS] for i in range(CONNECTIONS)))
            return [obj for share in shares for obj in share]

    def follow(self, path: str) -> Iterator[dict[str, Object]]:
        """Yield a collection by uid, now and after every change, outlasting API server restarts."""
        while True:
            try:
                listing = self.get(path)
                objects = {obj["metadata"]["uid"]: obj for obj in listing["items"]}
                yield dict(objects)
                since = listing["metadata"]["resourceVersion"]
                with self._connect(timeout=None) as server:
                    events = self._send(server, "GET", f"{path}?watch=true&resourceVersion={since}")
                    for event in map(json.loads, events):
                        if event["type"] == "ERROR":
                            break
                        uid = event["object"]["metadata"]["uid"]
                        objects[uid] = event["object"]
                        if event["type"] == "DELETED":
                            del objects[uid]
                        yield dict(objects)
            except (*FAILURES, json.JSONDecodeError):
                time.sleep(0.5)

    def _connect(self, timeout: float | None = 90) -> AbstractContextManager[HTTPSConnection]:
        return closing(HTTPSConnection("127.0.0.1", self._port, context=self._tls, timeout=timeout))

    def _send(
        self, server: HTTPSConnection, method: str, path: str, body: object = None, content_type: str = JSON
    ) -> HTTPResponse:
        headers = {
            "Authorization": f"Bearer {self._token}",
            "Content-Type": content_type,
            "User-Agent": "sandbox",
        }
        server.request(method, path, None if body is None else json.dumps(body), headers)
        response = server.getresponse()
        if response.status >= HTTPStatus.BAD_REQUEST:
            raise ApiError(f"{method} {path}", response.status, response.read().decode())
        return response
