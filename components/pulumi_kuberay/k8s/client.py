"""The one place that calls the Kubernetes API. Objects are plain JSON."""

import contextlib
import copy
import json
import socket
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

import urllib3

from ..objects import Json, dig
from .errors import ApiError, ForbiddenError, NotServedError, foreign_reply, refusal
from .kubeconfig import Kubeconfig

__all__ = ["LONGEST_SILENCE_SECONDS", "USER_AGENT", "ApiError", "Client", "ForbiddenError", "NotServedError"]

T = TypeVar("T")
USER_AGENT = "pulumi-kuberay"
_HEADERS = {"User-Agent": USER_AGENT, "Accept": "application/json", "Content-Type": "application/json"}
_PATCH_MANAGER = "pulumi-kuberay-rollout"
_KUEUE = "apis/kueue.x-k8s.io"
_KUEUE_VERSIONS = ("v1beta2", "v1beta1")
# Every other kind is in the core group.
_API_GROUPS = {
    "rayclusters": "apis/ray.io/v1",
    "rayjobs": "apis/ray.io/v1",
    "rayservices": "apis/ray.io/v1",
    "jobs": "apis/batch/v1",
    "ingresses": "apis/networking.k8s.io/v1",
    "priorityclasses": "apis/scheduling.k8s.io/v1",
    "computedomains": "apis/resource.nvidia.com/v1beta1",
    "daemonsets": "apis/apps/v1",
    "poddisruptionbudgets": "apis/policy/v1",
    "nodepools": "apis/karpenter.sh/v1",
    "nodeclaims": "apis/karpenter.sh/v1",
    "ec2nodeclasses": "apis/karpenter.k8s.aws/v1",
    "nodeclasses": "apis/eks.amazonaws.com/v1",
    "computeclasses": "apis/cloud.google.com/v1",
    "clusterqueues": _KUEUE,
    "resourceflavors": _KUEUE,
    "workloads": _KUEUE,
    "localqueues": _KUEUE,
    "workloadpriorityclasses": _KUEUE,
}
_CLUSTER_SCOPED = {
    *(
        "namespaces",
        "nodes",
        "priorityclasses",
        "workloadpriorityclasses",
        "clusterqueues",
        "resourceflavors",
    ),
    *("nodepools", "nodeclaims", "ec2nodeclasses", "nodeclasses", "computeclasses"),
}
_METHODS = {"create": "POST", "patch": "PATCH", "delete": "DELETE"}
_METADATA_ONLY = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
_DRY_RUN = {"dryRun": "All", "fieldValidation": "Strict"}
_PAGE_SIZE = 500
_WATCH_SECONDS = 900
# A quiet watch looks like a dead one, so it is reopened. Bookmarks, if any come, are a minute apart.
LONGEST_SILENCE_SECONDS = 75
# A server that sends Retry-After is alive, so it gets this long even if `retry_seconds` is less.
_SECONDS_FOR_A_BUSY_SERVER = 30
_TIMEOUT = urllib3.Timeout(connect=5, read=60)


@dataclass(frozen=True)
class _Request:
    verb: str
    plural: str
    name: str = ""
    subresource: str = ""
    query: Mapping[str, str] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    body: object = None
    timeout: urllib3.Timeout = _TIMEOUT
    is_stream: bool = False
    path: str = ""
    """Only for discovery, whose path is not a resource's."""


class Client:
    """Requests within one namespace. A passing failure is retried for `retry_seconds`."""

    def __init__(self, kubeconfig: Kubeconfig, namespace: str, retry_seconds: float = 10) -> None:
        self.namespace = namespace
        self.retry_seconds = retry_seconds
        self._transport = kubeconfig.transport
        self._versions: dict[str, str] = {}

    @property
    def server(self) -> str:
        return self._transport.server

    def bearer_token(self) -> str | None:
        """The user's current token, or None if they have another kind of credential."""
        return self._transport.bearer_token()

    def within(self, namespace: str) -> "Client":
        other = copy.copy(self)
        other.namespace = namespace
        return other

    def everywhere(self) -> "Client":
        """For a list across all namespaces."""
        return self.within("")

    def get(self, plural: str, name: str) -> Json | None:
        return self._find(_Request("get", plural, name))

    def exists(self, plural: str, name: str) -> bool:
        """Only the metadata is asked for, so a Secret's data is never sent."""
        return self._find(_Request("get", plural, name, headers={"Accept": _METADATA_ONLY})) is not None

    def pages(self, plural: str, selectors: Mapping[str, str]) -> Iterator[Json]:
        """A list, page by page, so that a thousand pods are never in memory at once."""
        query = {**selectors, "limit": str(_PAGE_SIZE)}
        while True:
            page = self._json(_Request("list", plural, query=query))
            yield page
            if not (token := page["metadata"].get("continue")):
                return
            query["continue"] = token

    def watch(
        self,
        plural: str,
        selectors: Mapping[str, str],
        version: str,
        opened: Callable[[Callable[[], None]], None],
    ) -> Iterator[tuple[str, Json]]:
        """Changes since `version`, until the stream ends or falls silent. `opened` gets a way to end it."""
        query = {"watch": "true", "resourceVersion": version, "allowWatchBookmarks": "true"}
        query |= {**selectors, "timeoutSeconds": str(_WATCH_SECONDS)}
        timeout = urllib3.Timeout(connect=5, read=LONGEST_SILENCE_SECONDS)
        response = self._open(_Request("watch", plural, query=query, timeout=timeout, is_stream=True))
        try:
            if "html" in response.headers.get("Content-Type", ""):
                raise foreign_reply(self.server, response)
            opened(response.shutdown)
            rest = b""
            while chunk := response.read1(2**20):
                *lines, rest = (rest + chunk).split(b"\n")
                yield from map(_event, filter(bytes.strip, lines))
            if rest.strip():
                yield _event(rest)
        except urllib3.exceptions.ReadTimeoutError:
            self._transport.drop_connections()
        except (urllib3.exceptions.HTTPError, OSError, ValueError) as error:
            raise self._transport.unreachable(error) from None
        finally:
            response.close()

    def patch(self, plural: str, name: str, patch: Json | list[Json], subresource: str = "") -> Json:
        """A mapping is a merge patch, and a list a JSON patch."""
        kind = "merge-patch" if isinstance(patch, dict) else "json-patch"
        query, headers = {"fieldManager": _PATCH_MANAGER}, {"Content-Type": f"application/{kind}+json"}
        return self._json(_Request("patch", plural, name, subresource, query, headers, patch))

    def delete(self, plural: str, name: str, uid: str | None) -> None:
        """Delete that very object. It is no error if it has gone, or another has taken its name."""
        options: Json = {"preconditions": {"uid": uid}} if uid else {}
        if plural == "jobs":  # The one kind that leaves its pods behind by default.
            options["propagationPolicy"] = "Background"
        try:
            self._json(_Request("delete", plural, name, body=options))
        except ApiError as error:
            if error.status not in (404, 409):
                raise

    def create(self, plural: str, resource: Json) -> Json:
        return self._json(_Request("create", plural, query={"fieldManager": _PATCH_MANAGER}, body=resource))

    def try_create(self, plural: str, resource: Json) -> Json:
        """What a create would store. The server checks it, unknown fields included, and stores nothing."""
        return self._json(_Request("create", plural, query=_DRY_RUN, body=resource))

    def try_apply(self, plural: str, resource: Json, manager: str) -> Json:
        """The same for a forced server-side apply by the field manager `manager`."""
        name, query = resource["metadata"]["name"], {**_DRY_RUN, "fieldManager": manager, "force": "true"}
        headers = {"Content-Type": "application/apply-patch+yaml"}
        return self._json(_Request("patch", plural, name, query=query, headers=headers, body=resource))

    def try_patch(self, plural: str, name: str, patch: list[Json]) -> Json:
        """The same for a JSON patch."""
        headers = {"Content-Type": "application/json-patch+json"}
        return self._json(_Request("patch", plural, name, query=_DRY_RUN, headers=headers, body=patch))

    def log(self, pod: str, container: str | None = None, tail_lines: int | None = 50) -> str:
        """The end of a container's log, or all of it."""
        query = {
            key: str(value) for key, value in (("tailLines", tail_lines), ("container", container)) if value
        }
        request = _Request("get", "pods", pod, "log", query, {"Accept": "application/json, */*"})
        return str(self._retry(lambda: self._open(request)).data.decode(errors="replace"))

    def port_forward(self, pod: str, port: int, timeout: float) -> socket.socket:
        """A socket connected to a port of the pod, with `timeout` set. Closing it ends the forwarding.

        The handshake is retried for that long. A later failure, as of a closed port, is raised by `recv`.
        """
        from .port_forward import bridge, upgrade_headers

        query, headers = {"ports": str(port)}, {"Accept": "*/*", **upgrade_headers()}
        limit = urllib3.Timeout(total=timeout)
        request = _Request("get", "pods", pod, "portforward", query, headers, timeout=limit, is_stream=True)
        return bridge(self._retry(lambda: self._open(request), timeout), f"port {port} of pod {pod}", timeout)

    def _find(self, request: _Request) -> Json | None:
        try:
            return self._json(request)
        except ApiError as error:
            if error.status == 404 and not isinstance(error, NotServedError):
                return None
            raise

    def _json(self, request: _Request) -> Json:
        return self._retry(lambda: self._decode(request, self._open(request)))

    def _decode(self, request: _Request, response: Any) -> Json:
        with contextlib.suppress(ValueError):
            reply = json.loads(response.data)
            if isinstance(reply, dict) and ("versions" if request.path else "metadata") in reply:
                return reply
        raise foreign_reply(self.server, response)

    def _retry(self, attempt: Callable[[], T], seconds: float | None = None) -> T:
        started, backoff = time.monotonic(), 0.1
        while True:
            try:
                return attempt()
            except ApiError as error:
                pause = max(backoff, error.retry_after)
                limit = seconds or max(
                    self.retry_seconds, _SECONDS_FOR_A_BUSY_SERVER if error.retry_after else 0
                )
                if not error.is_passing or time.monotonic() + pause > started + limit:
                    raise
            time.sleep(pause)
            backoff = min(backoff * 2, 3)

    def _open(self, request: _Request) -> Any:
        namespace = None if request.plural in _CLUSTER_SCOPED else self.namespace or None
        response = self._transport.request(
            _METHODS.get(request.verb, "GET"),
            f"{request.path or self._path(request, namespace)}?{urlencode(request.query)}",
            {**_HEADERS, **request.headers},
            body=None if request.body is None else json.dumps(request.body),
            timeout=request.timeout,
            preload_content=not request.is_stream,
            redirect=False,
        )
        if response.status < 300:
            return response
        plural = f"{request.plural}/{request.subresource}".rstrip("/")
        try:
            raise refusal(self.server, namespace, request.verb, plural, response, request.body)
        except urllib3.exceptions.HTTPError as error:  # A stream's body is read only now.
            raise self._transport.unreachable(error) from None

    def _path(self, request: _Request, namespace: str | None) -> str:
        group = _API_GROUPS.get(request.plural, "api/v1")
        if group == _KUEUE:
            group += f"/{self._kueue_version(request.plural)}"
        scope = [] if namespace is None else ["namespaces", namespace]
        parts = [*scope, request.plural, request.name, request.subresource]
        return "/".join([group, *(quote(part, safe="") for part in parts if part)])

    def _kueue_version(self, plural: str) -> str:
        """The newest that the server offers. Every authenticated user may ask, whatever their Role."""
        if _KUEUE not in self._versions:
            group = self._json(_Request("get", plural, path=_KUEUE))
            offered = [entry["version"] for entry in group["versions"]]
            if not (known := [version for version in _KUEUE_VERSIONS if version in offered]):
                raise NotServedError(
                    404,
                    f"the API server at {self.server} offers Kueue's API as {', '.join(offered)}, and "
                    f"pulumi-kuberay knows {' and '.join(_KUEUE_VERSIONS)}; upgrade pulumi-kuberay",
                )
            self._versions[_KUEUE] = known[0]
        return self._versions[_KUEUE]


def _event(line: bytes) -> tuple[str, Json]:
    event = json.loads(line)
    kind, item = dig(event, "type"), dig(event, "object")
    if kind == "ERROR":
        detail = dig(item, "message") or ""
        raise ApiError(dig(item, "code") or 500, detail, dig(item, "reason") or "", detail)
    if not dig(item, "metadata"):
        raise ValueError("a watch sent something that is no event")
    return kind, item
