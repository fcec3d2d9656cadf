"""The Ray of a simulated head pod. Its ports, its auth and its work all come from the cluster's pods."""

import re
from collections.abc import Iterable

from sandbox.api import Api, Object
from sandbox.realray.inputs import Inputs
from sandbox.simray.ray import IDLE, RUNNING, Ray

BUSY = "sandbox/busy"
RAY = "sandbox/ray"
_SETTINGS = (
    "KUBERAY_GEN_RAY_START_CMD",
    "RAY_AUTH_MODE",
    "RAY_AUTH_TOKEN",
    "RAY_ENABLE_K8S_TOKEN_AUTH",
    "RAY_USE_TLS",
)


def runs_ray(pod: Object) -> bool:
    """Whether the pod is of a RayCluster, and its first container is running."""
    statuses = pod["status"].get("containerStatuses", ())
    running = {status["name"] for status in statuses if "running" in status["state"]}
    return bool(_labels(pod).get("ray.io/node-type")) and pod["spec"]["containers"][0]["name"] in running


def answers(pod: Object) -> bool:
    is_head = _labels(pod).get("ray.io/node-type") == "head"
    return is_head and runs_ray(pod) and _annotation(pod, RAY) != "unreadable"


class Head(Ray):
    def __init__(self, api: Api, pod: Object, all_pods: Iterable[Object]) -> None:
        super().__init__()
        self._api, self._pod = api, pod
        container = pod["spec"]["containers"][0]
        # Only these, since a simulated pod also runs without the Secrets that its other variables name.
        wanted = [variable for variable in container.get("env", ()) if variable["name"] in _SETTINGS]
        self._env = Inputs(api, pod, node={}).env({"env": wanted})
        self._command = " ".join([self._env.get("KUBERAY_GEN_RAY_START_CMD", ""), *container.get("args", ())])
        self._join(pod)
        for other in all_pods:
            is_worker = _labels(other).get("ray.io/node-type") == "worker"
            if is_worker and _owners(other) == _owners(pod) and runs_ray(other):
                self._join(other)

    @property
    def dashboard_port(self) -> str | None:
        is_off = self._flag("include-dashboard", "true").lower() == "false"
        return None if is_off else self._flag("dashboard-port", "8265")

    @property
    def gcs_port(self) -> str | None:
        """Under TLS it takes no plain connection. The dashboard stays plain HTTP."""
        return None if self._is_on("RAY_USE_TLS") else self._flag("port", "6379")

    def admits(self, authorization: str | None) -> bool:
        mode = self._env.get("RAY_AUTH_MODE", "disabled").lower()
        if mode == "disabled":
            return super().admits(authorization)
        if not (token := (authorization or "").removeprefix("Bearer ")):
            return False
        if mode == "k8s" or self._is_on("RAY_ENABLE_K8S_TOKEN_AUTH"):
            return self._may_write(token)
        return token == self._env.get("RAY_AUTH_TOKEN", "").strip()

    def _join(self, pod: Object) -> None:
        name, work = pod["metadata"]["name"], _annotation(pod, BUSY)
        # Ray calls a node idle that has only a driver.
        is_idle = work in (None, "driver")
        bundles = ["bundle_group_0"] if work == "placement-group" else []
        self.node(name, IDLE if is_idle else RUNNING, uses=[] if is_idle else ["CPU"], extra=bundles)
        match work:
            case None:
                pass
            case "driver":
                self.job(pod["metadata"]["uid"][:8], on=name, age=0)
            case "task":
                self.task(name)
            case "placement-group":
                self.placement_group(name)
            case "serve-replica":
                self.actor(name, namespace="serve", kind="ServeReplica:app:Model")
            case _:
                self.actor(name, "" if work == "actor" else work, namespace="")

    def _may_write(self, token: str) -> bool:
        """Ray asks the API server whose token it is, and whether that user has the verb ray:write."""
        review = {"spec": {"token": token}}
        found = self._api.request("POST", "/apis/authentication.k8s.io/v1/tokenreviews", review)["status"]
        if not found.get("authenticated"):
            return False
        cluster = {
            "name": _labels(self._pod)["ray.io/cluster"],
            "namespace": self._pod["metadata"]["namespace"],
        }
        access = {
            "user": found["user"]["username"],
            "groups": found["user"].get("groups"),
            "resourceAttributes": {
                "group": "ray.io",
                "resource": "rayclusters",
                "verb": "ray:write",
                **cluster,
            },
        }
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        return bool(self._api.request("POST", path, {"spec": access})["status"]["allowed"])

    def _flag(self, name: str, default: str) -> str:
        found = re.search(rf" --{name}=(\S+)", self._command)
        return found[1].strip("'\"") if found else default

    def _is_on(self, name: str) -> bool:
        return self._env.get(name, "").lower() in ("1", "true")


def _labels(pod: Object) -> dict[str, str]:
    labels: dict[str, str] = pod["metadata"].get("labels", {})
    return labels


def _annotation(pod: Object, key: str) -> str | None:
    value: str | None = pod["metadata"].get("annotations", {}).get(key)
    return value


def _owners(pod: Object) -> list[str]:
    return [owner["uid"] for owner in pod["metadata"].get("ownerReferences", ())]
