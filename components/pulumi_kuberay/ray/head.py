"""How to reach the Ray that runs in a head pod: its ports and its token."""

import base64
import re
import socket
from dataclasses import dataclass

from ..faults import KubeRayError
from ..k8s.client import Client
from ..manifest.raycluster import head_of
from ..objects import Json, Object, dig
from ..observed.pods import Pod
from ..observed.snapshot import Snapshot
from ..spec import HEAD

_TOKEN = re.compile(r"[!-~]+")


class RayError(KubeRayError):
    """Ray cannot be reached or read. The message is a clause, and quotes nothing that Ray sent."""


@dataclass(frozen=True)
class Head:
    """All of it comes from the running pod, because in an update the RayCluster describes the next one."""

    api: Client
    pod: Pod
    cr: Object

    @classmethod
    def running_in(cls, api: Client, observed: Snapshot) -> "Head | None":
        heads = [p for p in observed.pods if p.group == HEAD and p.owner == observed.uid and p.running]
        return cls(api, min(heads, key=lambda pod: pod.terminating), observed.cr) if heads else None

    @property
    def dashboard_port(self) -> int:
        if (self._flag("include-dashboard") or "").lower() == "false":
            raise RayError("the head runs no dashboard (include-dashboard is false)")
        return self._port("dashboard-port", 8265)

    @property
    def gcs_port(self) -> int:
        return self._port("port", 6379)

    @property
    def uses_tls(self) -> bool:
        """The GCS then wants a client certificate. The dashboard stays plain HTTP."""
        return self._is_on("RAY_USE_TLS")

    @property
    def wants_kubernetes_token(self) -> bool:
        mode = self._value("RAY_AUTH_MODE").lower()
        return mode == "k8s" or (mode != "disabled" and self._is_on("RAY_ENABLE_K8S_TOKEN_AUTH"))

    def dial(self, port: int, timeout: float) -> socket.socket:
        return self.api.port_forward(self.pod.name, port, timeout)

    def token(self) -> str | None:
        """None if auth is off, when Ray refuses a request that has a token, or if the pod names none."""
        if self._value("RAY_AUTH_MODE").lower() == "disabled":
            return None
        if self.wants_kubernetes_token:
            if token := self.api.bearer_token():
                return token
            raise RayError(
                "Ray uses Kubernetes token auth, and the kubeconfig has no bearer token; "
                "use one whose user has a token and the verb ray:write on rayclusters"
            )
        reference = dig(self.pod.env, "RAY_AUTH_TOKEN", "valueFrom", "secretKeyRef")
        token = (self._secret(reference) if reference else self._value("RAY_AUTH_TOKEN")).strip()
        if token and not _TOKEN.fullmatch(token):
            raise RayError("Ray's token has characters that an HTTP header cannot carry")
        return token or None

    def _secret(self, reference: Json) -> str:
        name, key = reference["name"], reference["key"]
        encoded = dig(self.api.get("secrets", name), "data", key)
        if not encoded and not reference.get("optional"):
            raise RayError(f"there is no key {key} in a Secret {name}, from which the head took its token")
        return base64.b64decode(encoded or "").decode(errors="replace")

    def _port(self, flag: str, default: int) -> int:
        text = self._flag(flag) or str(default)
        if not (text.isdecimal() and 0 < int(text) < 2**16):
            raise RayError(f"the head's --{flag} is not a fixed port number")
        return int(text)

    def _flag(self, name: str) -> str | None:
        if command := self._value("KUBERAY_GEN_RAY_START_CMD"):
            found = re.search(rf" --{name}=(\S+)", command)
            return found[1].strip("'\"") if found else None
        declared: str | None = head_of(self.cr).params.get(name)
        return declared

    def _is_on(self, name: str) -> bool:
        return self._value(name).lower() in ("1", "true")

    def _value(self, name: str) -> str:
        return str(self.pod.env.get(name, {}).get("value") or "")
