"""The fields of a pod that we read, as the API server sends them."""

from typing import Required, TypedDict

from ..manifest.types import ManagedFields
from ..objects import Json


class OwnerReference(TypedDict, total=False):
    uid: Required[str]
    controller: bool


class Metadata(TypedDict, total=False):
    name: Required[str]
    uid: Required[str]
    labels: dict[str, str]
    annotations: dict[str, str]
    ownerReferences: list[OwnerReference]
    creationTimestamp: str
    deletionTimestamp: str
    deletionGracePeriodSeconds: int
    managedFields: list[ManagedFields]


class Container(TypedDict, total=False):
    name: Required[str]
    image: str
    resources: Json
    env: list[Json]
    restartPolicy: str


class SchedulingGate(TypedDict):
    name: str


class PodSpec(TypedDict, total=False):
    containers: Required[list[Container]]
    initContainers: list[Container]
    nodeName: str
    restartPolicy: str
    schedulingGates: list[SchedulingGate]
    terminationGracePeriodSeconds: int


class Waiting(TypedDict, total=False):
    reason: str
    message: str


class Terminated(TypedDict, total=False):
    exitCode: int
    reason: str
    startedAt: str | None
    finishedAt: str | None


class ContainerState(TypedDict, total=False):
    waiting: Waiting
    running: Json
    terminated: Terminated


class ContainerStatus(TypedDict, total=False):
    name: Required[str]
    image: str
    restartCount: int
    state: ContainerState
    lastState: ContainerState


class Condition(TypedDict, total=False):
    type: Required[str]
    status: Required[str]
    reason: str
    message: str


class PodStatus(TypedDict, total=False):
    phase: str
    reason: str
    message: str
    conditions: list[Condition]
    initContainerStatuses: list[ContainerStatus]
    containerStatuses: list[ContainerStatus]


class PodJson(TypedDict, total=False):
    metadata: Required[Metadata]
    spec: Required[PodSpec]
    status: PodStatus


def condition(status: PodStatus, kind: str, value: str) -> Condition | None:
    """The condition of that type, if it has that value."""
    return next((c for c in status.get("conditions", ()) if (c["type"], c["status"]) == (kind, value)), None)
