"""`ServiceSpec`: Ray Serve applications, and the cluster that they run on."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, Unpack

from pydantic import Field

from ...spec import kubernetes as k8s
from ...spec.base import Model
from ...spec.cluster import ClusterSpec
from ...spec.options import WaitSetting
from ...spec.values import Annotations, Count, KubeObject, Labels, ObjectName, Text
from ..workload.document import document_of
from ..workload.spec import WorkloadSpec
from .serve_config import ServeConfig

if TYPE_CHECKING:
    from ... import keywords


class ServeService(Model):
    """The Kubernetes Service in front of the applications."""

    name: ObjectName | None = Field(default=None, description="Its name. Default: `NAME-serve-svc`.")
    type: Literal["ClusterIP", "NodePort", "LoadBalancer"] | None = Field(
        default=None, description="Default: that of the head's Service."
    )
    labels: Labels = Field(default={}, description="Its labels.")
    annotations: Annotations = Field(default={}, description="Its annotations.")
    ports: Sequence[k8s.ServicePort] = Field(
        default=(), description="As in Kubernetes. Each replaces the head's `serve` or `serve-*` of its name."
    )

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.ServeServiceKeys]) -> None: ...


class ServiceSpec(WorkloadSpec):
    """A RayService, and how it is upgraded."""

    serve_config: Annotated[Mapping[str, Any], document_of(ServeConfig)] = Field(
        default={}, description="Serve's config file."
    )
    cluster: ClusterSpec = Field(description="The cluster that serves.")
    upgrade: Literal["second-cluster", "recreate"] = Field(
        default="second-cluster",
        description="How a new cluster takes over. `recreate` stops the old one first, which is an outage.",
    )
    service: ServeService | None = Field(default=None, description="The Service that takes the requests.")
    exclude_head_from_service: bool | None = Field(default=None, description="Send the head no requests.")
    cluster_deletion_delay_seconds: Count | None = Field(
        default=None, description="How long the old cluster outlives a switch. KubeRay's is 60. From 1.5."
    )
    suspend: bool | None = Field(default=None, description="Stop every pod. It needs KubeRay 1.7.")
    wait: WaitSetting = Field(default=True, description="`{timeout_seconds}`, or `false` to skip the wait.")
    adopt: bool = Field(default=False, description="Take over an existing RayService of this name.")
    adopt_from: Text | None = Field(
        default=None,
        description="The same, from a former owner whose state cannot be read. A refusal names it.",
    )
    raw_spec: KubeObject = Field(
        default={}, description="Escape hatch: merged last over the RayService's `spec`."
    )

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.ServiceSpecKeys]) -> None: ...
