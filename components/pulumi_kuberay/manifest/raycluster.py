"""Reads the fields of a RayCluster."""

from dataclasses import dataclass
from functools import cached_property

from ..objects import Json, Object, annotations_of, dig
from ..spec import HEAD

# KubeRay's labels on pods.
CLUSTER = "ray.io/cluster"
NODE_TYPE = "ray.io/node-type"
GROUP = "ray.io/group"
REPLICA_NAME = "ray.io/worker-group-replica-name"
REPLICA_INDEX = "ray.io/worker-group-replica-index"
HOST_INDEX = "ray.io/replica-host-index"

OVERWRITE_COMMAND = "ray.io/overwrite-container-cmd"
UNBOUNDED = 2**31 - 1
AUTOSCALER_V2 = "RAY_enable_autoscaler_v2"


@dataclass(frozen=True)
class GroupSpec:
    """The head's or one group's part of a RayCluster's spec."""

    name: str
    spec: Json
    is_head: bool = False

    @property
    def template(self) -> Json:
        return self.spec.get("template") or {}

    @property
    def pod(self) -> Json:
        return self.template.get("spec") or {}

    @property
    def container(self) -> Json:
        return dig(self.pod, "containers", 0) or {}

    @property
    def annotations(self) -> Json:
        return dig(self.template, "metadata", "annotations") or {}

    @cached_property
    def env(self) -> dict[str, Json]:
        return {entry.get("name", ""): entry for entry in self.container.get("env") or ()}

    @property
    def limits(self) -> Json:
        return dig(self.container, "resources", "limits") or {}

    @property
    def params(self) -> Json:
        return self.spec.get("rayStartParams") or {}

    @property
    def hosts(self) -> int:
        return int(self.spec.get("numOfHosts", 1))

    @property
    def minimum(self) -> int:
        return 1 if self.is_head else int(self.spec.get("minReplicas", 0))

    @property
    def maximum(self) -> int:
        return 1 if self.is_head else int(self.spec.get("maxReplicas", UNBOUNDED))

    @property
    def replicas(self) -> int:
        """The slices that the operator keeps running."""
        return 0 if self.spec.get("suspend") else self.clamp(self.spec.get("replicas", 0))

    def clamp(self, replicas: int) -> int:
        return min(max(replicas, self.minimum), self.maximum)


def head_of(cr: Object) -> GroupSpec:
    return GroupSpec(HEAD, dig(cr, "spec", "headGroupSpec") or {}, is_head=True)


def worker_specs_of(cr: Object) -> list[GroupSpec]:
    return [
        GroupSpec(group.get("groupName", ""), group) for group in dig(cr, "spec", "workerGroupSpecs") or ()
    ]


def group_specs_of(cr: Object) -> list[GroupSpec]:
    return [head_of(cr), *worker_specs_of(cr)]


def is_autoscaled(cr: Object) -> bool:
    return bool(dig(cr, "spec", "enableInTreeAutoscaling"))


def is_fault_tolerant(cr: Object) -> bool:
    by_annotation = annotations_of(cr).get("ray.io/ft-enabled", "").lower() == "true"
    return by_annotation or dig(cr, "spec", "gcsFaultToleranceOptions") is not None


def overwrites_command(*holders: Object) -> bool:
    """Whether KubeRay leaves the container's command alone. It copies the RayCluster's annotation to pods."""
    return any(annotations_of(holder).get(OVERWRITE_COMMAND, "").lower() == "true" for holder in holders)


def head_service_name(cr: Object) -> str:
    return dig(head_of(cr).spec, "headService", "metadata", "name") or f"{cr['metadata']['name']}-head-svc"
