"""`ServiceSpec`: Ray Serve applications, and the cluster that they run on."""

from typing import TYPE_CHECKING, Literal, Unpack

from pydantic import Field

from ...spec.base import Model
from ...spec.cluster import ClusterSpec
from ...spec.options import WaitSetting
from ...spec.values import Annotations, KubeObject, Labels, Text
from ..workload.spec import Document, WorkloadSpec

if TYPE_CHECKING:
    from ... import keywords


class ServeService(Model):
    """The Kubernetes Service in front of the applications."""

    type: Literal["ClusterIP", "NodePort", "LoadBalancer"] | None = Field(
        default=None, description="Default: that of the head's Service."
    )
    labels: Labels = Field(default={}, description="Its labels.")
    annotations: Annotations = Field(default={}, description="Its annotations.")

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.ServeServiceKeys]) -> None: ...


class ServiceSpec(WorkloadSpec):
    """A RayService, and how it is upgraded."""

    serve_config: Document = Field(default={}, description="Serve's config file, as a mapping.")
    cluster: ClusterSpec = Field(description="The cluster that serves.")
    upgrade: Literal["second-cluster", "recreate"] = Field(
        default="second-cluster",
        description="How a new cluster takes over. `recreate` stops the old one first, which is an outage.",
    )
    service: ServeService | None = Field(default=None, description="The Service that takes the requests.")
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
