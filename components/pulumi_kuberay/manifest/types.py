"""The fields of a RayCluster that we read. The type checker keeps declared and live objects apart."""

from typing import NotRequired, Required, TypedDict

from ..objects import Json


class DeclaredMetadata(TypedDict, total=False):
    name: Required[str]
    namespace: str
    labels: dict[str, str]
    annotations: Required[dict[str, str]]


class ManagedFields(TypedDict, total=False):
    manager: str
    operation: str
    apiVersion: str
    time: str
    fieldsType: str
    fieldsV1: Json


class LiveMetadata(TypedDict, total=False):
    name: Required[str]
    namespace: Required[str]
    uid: Required[str]
    generation: Required[int]
    resourceVersion: Required[str]
    labels: dict[str, str]
    annotations: dict[str, str]
    deletionTimestamp: str
    finalizers: list[str]
    managedFields: list[ManagedFields]


class RayClusterSpec(TypedDict, total=False):
    """Read the head and the groups through `GroupSpec`."""

    headGroupSpec: Required[Json]
    workerGroupSpecs: list[Json]
    suspend: bool
    idleSuspend: bool
    gcsFaultToleranceOptions: Json
    upgradeStrategy: Json


class RayClusterStatus(TypedDict, total=False):
    conditions: list[Json]


class Declared(TypedDict):
    """A RayCluster as the program renders it."""

    metadata: DeclaredMetadata
    spec: RayClusterSpec


class Desired(TypedDict):
    """A RayCluster to write: the declared one, plus what others have the right to set on the live one."""

    apiVersion: str
    kind: str
    metadata: DeclaredMetadata
    spec: RayClusterSpec


class Live(TypedDict):
    """A RayCluster as the API server has it."""

    metadata: LiveMetadata
    spec: RayClusterSpec
    status: NotRequired[RayClusterStatus]
