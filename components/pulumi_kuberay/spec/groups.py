"""The head and the worker groups."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self, Unpack

from pydantic import Field, model_validator

from ..faults import Fault
from . import kubernetes as k8s
from .accelerators import Accelerator, Capacity
from .base import Model, refuse_all
from .env import Env, EnvOrder
from .node_pool import NodePool, NodePoolSetting
from .options import HeadService
from .ray_start import RayResources, RayStartParams
from .sizes import Cpu, ExtendedResources, Memory, ShmSize
from .update import GroupUpdate
from .values import (
    Annotations,
    Count,
    FlagName,
    Labels,
    LateName,
    LateWord,
    ObjectName,
    PositiveCount,
    PullPolicy,
    Text,
    Word,
)

if TYPE_CHECKING:
    from .. import keywords

HEAD = "head"
"""What plans and `update.allow` call the head."""


class PodDefaults(Model):
    """The keys that the cluster may set for every pod, and that the head or a group may set for its own."""

    image: LateWord | None = Field(
        default=None, description="The Ray image. Default: derived from `ray_version`."
    )
    image_pull_policy: PullPolicy | None = Field(default=None, description="When the Ray image is pulled.")
    image_pull_secrets: Sequence[LateName] = Field(default=(), description="Names of registry Secrets.")
    env: Env = Field(
        default={},
        description="Variables: text, `{secret, key}`, `{config_secret}`, `{value_from}` or an Output.",
    )
    env_order: EnvOrder = Field(
        default=(), description="Variables that render first, in this order. The rest follow by name."
    )
    env_from: Sequence[k8s.EnvFromSource] = Field(
        default=(), description="Sources of variables, as in Kubernetes."
    )
    working_dir: Text | None = Field(default=None, description="The Ray container's working directory.")
    volumes: Sequence[k8s.Volume] = Field(default=(), description="Volumes, as in Kubernetes.")
    volume_mounts: Sequence[k8s.VolumeMount] = Field(
        default=(), description="The Ray container's mounts, as in Kubernetes."
    )
    shm_size: ShmSize | None = Field(
        default=None,
        description="The size of `/dev/shm`, which holds Ray's object store and counts as the pod's memory. "
        "Default: the Ray container's memory.",
    )
    lifecycle: k8s.Lifecycle = Field(default={}, description="The Ray container's hooks, as in Kubernetes.")
    init_containers: Sequence[k8s.Container] = Field(
        default=(), description="Containers that run before Ray starts, as in Kubernetes."
    )
    sidecars: Sequence[k8s.Container] = Field(
        default=(), description="Containers that run beside Ray's, as in Kubernetes."
    )
    service_account: LateName | None = Field(default=None, description="The pods' ServiceAccount.")
    automount_service_account_token: bool | None = Field(
        default=None, description="Whether the ServiceAccount's token is mounted. The autoscaler needs it."
    )
    security_context: k8s.SecurityContext = Field(
        default={}, description="The Ray container's security context, as in Kubernetes."
    )
    pod_security_context: k8s.PodSecurityContext = Field(
        default={}, description="The pods' security context, as in Kubernetes."
    )
    pod_labels: Labels = Field(default={}, description="Labels of the pods.")
    pod_annotations: Annotations = Field(default={}, description="Annotations of the pods.")
    node_selector: Labels = Field(default={}, description="Labels that the node must have.")
    tolerations: Sequence[k8s.Toleration] = Field(default=(), description="Tolerations, as in Kubernetes.")
    affinity: k8s.Affinity = Field(
        default={}, description="Affinity, as in Kubernetes. It adds to what an accelerator needs."
    )
    topology_spread_constraints: Sequence[k8s.TopologySpreadConstraint] = Field(
        default=(), description="How pods spread over zones or nodes, as in Kubernetes."
    )
    priority_class: ObjectName | None = Field(default=None, description="The pods' PriorityClass.")
    runtime_class: ObjectName | None = Field(default=None, description="The pods' RuntimeClass.")
    scheduler_name: ObjectName | None = Field(default=None, description="The scheduler that places the pods.")
    scheduling_gates: Sequence[k8s.PodSchedulingGate] = Field(
        default=(), description="Gates that hold a pod back until a controller lifts them, as in Kubernetes."
    )
    host_network: bool | None = Field(default=None, description="Use the node's network.")
    host_ipc: bool | None = Field(default=None, description="Use the node's IPC namespace.")
    host_pid: bool | None = Field(default=None, description="Use the node's process namespace.")
    share_process_namespace: bool | None = Field(
        default=None, description="Let a pod's containers see each other's processes."
    )
    host_aliases: Sequence[k8s.HostAlias] = Field(
        default=(), description="Entries for `/etc/hosts`, as in Kubernetes."
    )
    dns_policy: Literal["ClusterFirst", "ClusterFirstWithHostNet", "Default", "None"] | None = Field(
        default=None, description="How the pods resolve names."
    )
    dns_config: k8s.PodDNSConfig = Field(default={}, description="Further DNS settings, as in Kubernetes.")
    restart_policy: Literal["Always", "OnFailure", "Never"] | None = Field(
        default=None, description="Whether the kubelet restarts a container that has ended."
    )
    termination_grace_period_seconds: Count | None = Field(
        default=None,
        description="How long a stopping pod has until it is killed. "
        "Default: 30, or `update.drain_seconds` + 15.",
    )
    restart_token: Text | None = Field(default=None, description="Any new value restarts these pods.")


class RayPod(PodDefaults):
    """The keys that the head and the groups share."""

    never_blank = ("accelerator",)

    accelerator: Accelerator | None = Field(default=None, description="The chips of each pod.")
    cpu: Cpu | None = Field(
        default=None,
        description="One value, or `{request, limit}`. Default: 2, or what fits the accelerator's host.",
    )
    memory: Memory | None = Field(
        default=None,
        description="One value, or `{request, limit}`. Default: 8Gi, or what fits the accelerator's host.",
    )
    extended_resources: ExtendedResources = Field(
        default={}, description="Further resources: one value each, or `{request, limit}`."
    )
    resource_claims: Sequence[k8s.PodResourceClaim] = Field(
        default=(), description="The pod's claims on devices, as in Kubernetes. The Ray container gets each."
    )
    ray_start_params: RayStartParams = Field(
        default={}, description="Flags of `ray start`, without the dashes. Mappings and lists become JSON."
    )
    ray_start_params_verbatim: Mapping[FlagName, Text] = Field(
        default={},
        description="Flags whose values reach the shell unquoted, so that it expands `$POD_IP` and the like.",
    )
    ray_resources: RayResources = Field(
        default={}, description="Resources that each pod offers to Ray's scheduler."
    )
    ray_labels: Labels = Field(default={}, description="Labels of the Ray nodes. Needs Ray 2.45.")
    container_name: Word = Field(default="ray", description="The name of the Ray container.")
    command: Sequence[Text] = Field(
        default=(),
        description="The Ray container's command. KubeRay runs it and then `ray start`, "
        "unless it holds `ray start` itself.",
    )
    args: Sequence[Text] = Field(default=(), description="The arguments of `command`.")
    ports: Sequence[k8s.ContainerPort] = Field(
        default=(),
        description="The Ray container's ports, as in Kubernetes. On the head they add to Ray's own.",
    )
    startup_probe: k8s.Probe = Field(default={}, description="The Ray container's, as in Kubernetes.")
    readiness_probe: k8s.Probe = Field(default={}, description="Replaces KubeRay's, as in Kubernetes.")
    liveness_probe: k8s.Probe = Field(default={}, description="Replaces KubeRay's, as in Kubernetes.")
    defaults: bool | None = Field(
        default=None,
        description="Whether these pods get derived sizes, placement and variables. Default: the cluster's.",
    )
    pod_template: k8s.PodTemplateSpec = Field(
        default={},
        description="Escape hatch: a pod template, merged over the rendered one as Kubernetes would.",
    )


class Head(RayPod):
    """The head pod and its Service."""

    service: HeadService | None = Field(default=None, description="The head Service.")
    enable_ingress: bool | None = Field(
        default=None, description="Have KubeRay make an Ingress, or on OpenShift a Route, for the dashboard."
    )

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.HeadKeys]) -> None: ...

    @classmethod
    def _own_path(cls, data: Mapping[str, Any]) -> str:
        return HEAD


class Counts(NamedTuple):
    replicas: int
    minimum: int
    maximum: int


class WorkerGroup(RayPod):
    """Workers that share one template. One replica is one slice of `num_of_hosts` pods."""

    name: Text = Field(default="workers", description="Identifies the group: a new name is a new group.")
    replicas: Count | None = Field(
        default=None,
        description="Slices. Default: `min_replicas`, else 1. When autoscaled, the first count only.",
    )
    min_replicas: Count | None = Field(
        default=None, description="The fewest slices. Default: 0 beside `max_replicas`."
    )
    max_replicas: Count | None = Field(
        default=None, description="The most slices. Without it the count is fixed."
    )
    num_of_hosts: PositiveCount | None = Field(
        default=None, description="Pods in a slice. Default: the TPU's, else 1."
    )
    capacity: Capacity | None = Field(
        default=None, description="On-demand, spot, a reservation or flex-start."
    )
    node_pool: NodePoolSetting = Field(
        default=False,
        description="Give the group nodes of its own: a Karpenter NodePool, or on `gke` a ComputeClass.",
    )
    evictable: bool | None = Field(
        default=None,
        description="Whether Karpenter and the cluster autoscaler may evict its pods to save nodes. "
        "Default: no if a slice has several hosts, unless they are spot nodes.",
    )
    idle_timeout_seconds: Count | None = Field(
        default=None, description="Overrides the autoscaler's, which must be v2."
    )
    slice_dns: bool = Field(
        default=False, description="Give each host a stable name, through a Service of its own."
    )
    update: GroupUpdate | None = Field(default=None, description="Overrides the cluster's `update`.")

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.WorkerGroupKeys]) -> None: ...

    @classmethod
    def _own_path(cls, data: Mapping[str, Any]) -> str:
        return f"worker_groups[{data['name']}]" if "name" in data else "workers"

    @property
    def counts(self) -> Counts:
        if self.max_replicas is None:
            fixed = 1 if self.replicas is None else self.replicas
            return Counts(fixed, fixed, fixed)
        first = next(
            n for n in (self.replicas, self.min_replicas, min(1, self.max_replicas)) if n is not None
        )
        return Counts(first, self.min_replicas or 0, self.max_replicas)

    @property
    def node_pool_options(self) -> NodePool | None:
        if not self.node_pool:
            return None
        return self.node_pool if isinstance(self.node_pool, NodePool) else NodePool()

    @model_validator(mode="after")
    def _counts_agree(self) -> Self:
        refuse_all(self, self._count_faults())
        return self

    def _count_faults(self) -> Iterator[Fault]:
        replicas, minimum, maximum = self.counts
        if self.min_replicas is not None and self.max_replicas is None:
            fix = "add it, or use replicas alone for a fixed group"
            yield Fault("min_replicas", self.min_replicas, "needs max_replicas", fix)
        elif minimum > maximum:
            yield Fault("min_replicas", minimum, f"is above max_replicas ({maximum})", "swap or change them")
        elif not minimum <= replicas <= maximum:
            problem = f"is outside min_replicas..max_replicas ({minimum}..{maximum})"
            yield Fault("replicas", replicas, problem, "choose a count within the bounds, or widen them")
