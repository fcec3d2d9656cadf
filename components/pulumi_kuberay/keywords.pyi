"""What the constructor of each model takes. scripts/generate_docs.py writes this file from the models."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Required, TypedDict

from pulumi import Output
from pulumi_kubernetes.core import v1 as core

from pulumi_kuberay import RayCluster
from pulumi_kuberay.spec.accelerators import AmdGpu
from pulumi_kuberay.spec.options import Auth
from pulumi_kuberay.spec.options import Autoscaler
from pulumi_kuberay.kinds.service.deployment import AutoscalingConfig
from pulumi_kuberay.kinds.service.deployment import AutoscalingPolicy
from pulumi_kuberay.kinds.service.deployment import BackpressureConfig
from pulumi_kuberay.spec.accelerators import Capacity
from pulumi_kuberay.kinds.service.llm import CloudMirrorConfig
from pulumi_kuberay.spec.cluster import ClusterSpec
from pulumi_kuberay.spec.env import ConfigSecret
from pulumi_kuberay.kinds.service.serve_config import ControllerOptions
from pulumi_kuberay.kinds.service.serve_config import ControllerRuntimeEnv
from pulumi_kuberay.spec.accelerators import CustomAccelerator
from pulumi_kuberay.kinds.job.spec import DeletionRule
from pulumi_kuberay.kinds.service.deployment import DeploymentActorConfig
from pulumi_kuberay.kinds.job.spec import ExistingCluster
from pulumi_kuberay.spec.options import FaultTolerance
from pulumi_kuberay.kinds.service.deployment import GangSchedulingConfig
from pulumi_kuberay.spec.accelerators import Gaudi
from pulumi_kuberay.spec.update import GroupUpdate
from pulumi_kuberay.kinds.service.serve_config import GrpcOptions
from pulumi_kuberay.kinds.workload.spec import Guard
from pulumi_kuberay.spec.groups import Head
from pulumi_kuberay.spec.options import HeadService
from pulumi_kuberay.kinds.service.serve_config import HttpOptions
from pulumi_kuberay.kinds.job.spec import JobSpec
from pulumi_kuberay.kinds.job.spec import JobWait
from pulumi_kuberay.spec.options import KubeRay
from pulumi_kuberay.kinds.service.llm import LLMArgs
from pulumi_kuberay.kinds.service.llm import LLMConfig
from pulumi_kuberay.kinds.service.llm import LLMDeploymentConfig
from pulumi_kuberay.kinds.service.deployment import LoggingConfig
from pulumi_kuberay.kinds.service.llm import LoraConfig
from pulumi_kuberay.kinds.service.llm import ModelLoadingConfig
from pulumi_kuberay.spec.accelerators import Neuron
from pulumi_kuberay.spec.node_pool import NodePool
from pulumi_kuberay.spec.accelerators import NvidiaGpu
from pulumi_kuberay.kinds.workload.runtime_env import Pip
from pulumi_kuberay.kinds.service.llm import PlacementGroupConfig
from pulumi_kuberay.spec.options import Queue
from pulumi_kuberay.kinds.service.deployment import RayActorOptions
from pulumi_kuberay.kinds.service.deployment import RequestRouterConfig
from pulumi_kuberay.kinds.workload.runtime_env import RuntimeEnv
from pulumi_kuberay.kinds.workload.runtime_env import RuntimeEnvConfig
from pulumi_kuberay.spec.env import SecretRef
from pulumi_kuberay.kinds.service.serve_config import ServeApplication
from pulumi_kuberay.kinds.service.serve_config import ServeConfig
from pulumi_kuberay.kinds.service.deployment import ServeDeployment
from pulumi_kuberay.kinds.service.spec import ServeService
from pulumi_kuberay.kinds.service.spec import ServiceSpec
from pulumi_kuberay.spec.sizes import Size
from pulumi_kuberay.kinds.job.spec import Submitter
from pulumi_kuberay.spec.accelerators import Tpu
from pulumi_kuberay.kinds.service.serve_config import TracingConfig
from pulumi_kuberay.spec.update import Update
from pulumi_kuberay.kinds.workload.runtime_env import Uv
from pulumi_kuberay.spec.env import ValueFrom
from pulumi_kuberay.spec.options import Wait
from pulumi_kuberay.spec.groups import WorkerGroup

class AmdGpuKeys(TypedDict, total=False):
    kind: Literal['amd']
    """AMD Instinct GPU."""
    model: Literal['MI210', 'MI250', 'MI250X', 'MI300X', 'MI325X', 'MI350X', 'MI355X'] | str | int | None
    """MI210, MI250, MI250X, MI300X, MI325X, MI350X or MI355X, in any letter case. Default: any, with no node selector and no accelerator type."""
    count: int | None
    """Chips per pod. Default: 1, or the whole host where hosts have one size."""
    topology_key: str | None
    """A node label. The hosts of each slice are kept on nodes that share one value of it."""

class AuthKeys(TypedDict, total=False):
    mode: Literal['token', 'disabled']
    """`token` needs KubeRay 1.5.1 and Ray 2.52."""
    secret_name: str | int | Output[str | int | None] | None
    """A Secret of yours with the key `auth_token`. Default: KubeRay makes one."""

class AutoscalerKeys(TypedDict, total=False):
    enabled: bool
    """`false` keeps these options in the RayCluster, and runs no autoscaler."""
    version: Literal['v1', 'v2'] | None
    """Which one. Default: v2."""
    idle_timeout_seconds: int | None
    """How long an idle worker stays. Ray's is 60."""
    upscaling_mode: Literal['Default', 'Aggressive', 'Conservative'] | None
    """Conservative limits how many workers are pending at once."""
    image: str | int | Output[str | int | None] | None
    """Its image. Default: the head's."""
    image_pull_policy: Literal['Always', 'IfNotPresent', 'Never'] | None
    """When its image is pulled."""
    cpu: str | float | Size | SizeKeys | Mapping[str, Any] | None
    """Its CPU. KubeRay's default is 500m."""
    memory: str | float | Size | SizeKeys | Mapping[str, Any] | None
    """Its memory. KubeRay's default is 512Mi."""
    env: Mapping[str, str | int | SecretRef | SecretRefKeys | Mapping[str, Any] | ConfigSecret | ConfigSecretKeys | ValueFrom | ValueFromKeys | Output[str | int | None]]
    """Its environment variables."""
    env_order: Sequence[str]
    """Those that render first, in this order."""
    env_from: Sequence[Mapping[str, Any] | core.EnvFromSourceArgs | core.EnvFromSourceArgsDict]
    """Sources of variables, as in Kubernetes."""
    volume_mounts: Sequence[Mapping[str, Any] | core.VolumeMountArgs | core.VolumeMountArgsDict]
    """Its mounts of the head's volumes, as in Kubernetes."""
    security_context: Mapping[str, Any] | core.SecurityContextArgs | core.SecurityContextArgsDict
    """Its security context, as in Kubernetes."""

class AutoscalingConfigKeys(TypedDict, total=False):
    min_replicas: int | Output[Any] | None
    """The fewest replicas. Serve's is 1."""
    initial_replicas: int | Output[Any] | None
    """The first number."""
    max_replicas: int | Output[Any] | None
    """The most. Serve's is 1, or 100 under `num_replicas: auto`."""
    target_ongoing_requests: float | Output[Any] | None
    """The load of one replica to aim at."""
    upscale_delay_s: float | Output[Any] | None
    """How long the load must stay high."""
    downscale_delay_s: float | Output[Any] | None
    """How long it must stay low."""
    downscale_to_zero_delay_s: float | Output[Any] | None
    """The same, before the last replica goes."""
    upscaling_factor: float | Output[Any] | None
    """Multiplies each step up."""
    downscaling_factor: float | Output[Any] | None
    """Multiplies each step down."""
    look_back_period_s: float | Output[Any] | None
    """The time over which the load is measured."""
    aggregation_function: Literal['mean', 'max', 'min'] | Output[Any] | None
    """How that time's samples combine."""
    policy: AutoscalingPolicy | AutoscalingPolicyKeys | Mapping[str, Any] | Output[Any] | None
    """Replaces Serve's own policy."""
    metrics_interval_s: float | Output[Any] | None
    """Deprecated: how often replicas report."""
    smoothing_factor: float | Output[Any] | None
    """Deprecated: both factors."""
    upscale_smoothing_factor: float | Output[Any] | None
    """Deprecated: `upscaling_factor`."""
    downscale_smoothing_factor: float | Output[Any] | None
    """Deprecated: `downscaling_factor`."""

class AutoscalingPolicyKeys(TypedDict, total=False):
    policy_function: str | Output[Any] | None
    """Its import path."""
    policy_kwargs: Mapping[str, Any] | Output[Any] | None
    """Its arguments."""

class BackpressureConfigKeys(TypedDict, total=False):
    status_code: Literal[503, 429] | Output[Any] | None
    """Its HTTP status."""
    retry_after_s: float | Output[Any] | None
    """Its `Retry-After`."""

class CapacityKeys(TypedDict, total=False):
    type: Required[Literal['on-demand', 'spot', 'reservation', 'flex-start']]
    """on-demand, spot, reservation or flex-start."""
    name: str | int | None
    """The reservation's name, or on AWS its id."""

class CloudMirrorConfigKeys(TypedDict, total=False):
    bucket_uri: str | Output[Any] | None
    """Its folder."""
    extra_files: Sequence[Mapping[str, Any] | Output[Any]] | Output[Any] | None
    """Further files, each `{bucket_uri, destination_path}`."""

class ClusterSpecKeys(TypedDict, total=False):
    image: str | int | Output[str | int | None] | None
    """The Ray image. Default: derived from `ray_version`."""
    image_pull_policy: Literal['Always', 'IfNotPresent', 'Never'] | None
    """When the Ray image is pulled."""
    image_pull_secrets: Sequence[str | int | Output[str | int | None]]
    """Names of registry Secrets."""
    env: Mapping[str, str | int | SecretRef | SecretRefKeys | Mapping[str, Any] | ConfigSecret | ConfigSecretKeys | ValueFrom | ValueFromKeys | Output[str | int | None]]
    """Variables: text, `{secret, key}`, `{config_secret}`, `{value_from}` or an Output."""
    env_order: Sequence[str]
    """Variables that render first, in this order. The rest follow by name."""
    env_from: Sequence[Mapping[str, Any] | core.EnvFromSourceArgs | core.EnvFromSourceArgsDict]
    """Sources of variables, as in Kubernetes."""
    working_dir: str | int | None
    """The Ray container's working directory."""
    volumes: Sequence[Mapping[str, Any] | core.VolumeArgs | core.VolumeArgsDict]
    """Volumes, as in Kubernetes."""
    volume_mounts: Sequence[Mapping[str, Any] | core.VolumeMountArgs | core.VolumeMountArgsDict]
    """The Ray container's mounts, as in Kubernetes."""
    shm_size: str | int | None
    """The size of `/dev/shm`, which holds Ray's object store and counts as the pod's memory. Default: the Ray container's memory."""
    lifecycle: Mapping[str, Any] | core.LifecycleArgs | core.LifecycleArgsDict
    """The Ray container's hooks, as in Kubernetes."""
    init_containers: Sequence[Mapping[str, Any] | core.ContainerArgs | core.ContainerArgsDict]
    """Containers that run before Ray starts, as in Kubernetes."""
    sidecars: Sequence[Mapping[str, Any] | core.ContainerArgs | core.ContainerArgsDict]
    """Containers that run beside Ray's, as in Kubernetes."""
    service_account: str | int | Output[str | int | None] | None
    """The pods' ServiceAccount."""
    automount_service_account_token: bool | None
    """Whether the ServiceAccount's token is mounted. The autoscaler needs it."""
    security_context: Mapping[str, Any] | core.SecurityContextArgs | core.SecurityContextArgsDict
    """The Ray container's security context, as in Kubernetes."""
    pod_security_context: Mapping[str, Any] | core.PodSecurityContextArgs | core.PodSecurityContextArgsDict
    """The pods' security context, as in Kubernetes."""
    pod_labels: Mapping[str, str | int]
    """Labels of the pods."""
    pod_annotations: Mapping[str, str | int]
    """Annotations of the pods."""
    node_selector: Mapping[str, str | int]
    """Labels that the node must have."""
    tolerations: Sequence[Mapping[str, Any] | core.TolerationArgs | core.TolerationArgsDict]
    """Tolerations, as in Kubernetes."""
    affinity: Mapping[str, Any] | core.AffinityArgs | core.AffinityArgsDict
    """Affinity, as in Kubernetes. It adds to what an accelerator needs."""
    topology_spread_constraints: Sequence[Mapping[str, Any] | core.TopologySpreadConstraintArgs | core.TopologySpreadConstraintArgsDict]
    """How pods spread over zones or nodes, as in Kubernetes."""
    priority_class: str | int | None
    """The pods' PriorityClass."""
    runtime_class: str | int | None
    """The pods' RuntimeClass."""
    scheduler_name: str | int | None
    """The scheduler that places the pods."""
    scheduling_gates: Sequence[Mapping[str, Any] | core.PodSchedulingGateArgs | core.PodSchedulingGateArgsDict]
    """Gates that hold a pod back until a controller lifts them, as in Kubernetes."""
    host_network: bool | None
    """Use the node's network."""
    host_ipc: bool | None
    """Use the node's IPC namespace."""
    host_pid: bool | None
    """Use the node's process namespace."""
    share_process_namespace: bool | None
    """Let a pod's containers see each other's processes."""
    host_aliases: Sequence[Mapping[str, Any] | core.HostAliasArgs | core.HostAliasArgsDict]
    """Entries for `/etc/hosts`, as in Kubernetes."""
    dns_policy: Literal['ClusterFirst', 'ClusterFirstWithHostNet', 'Default', 'None'] | None
    """How the pods resolve names."""
    dns_config: Mapping[str, Any] | core.PodDNSConfigArgs | core.PodDNSConfigArgsDict
    """Further DNS settings, as in Kubernetes."""
    restart_policy: Literal['Always', 'OnFailure', 'Never'] | None
    """Whether the kubelet restarts a container that has ended."""
    termination_grace_period_seconds: int | None
    """How long a stopping pod has until it is killed. Default: 30, or `update.drain_seconds` + 15."""
    restart_token: str | int | None
    """Any new value restarts these pods."""
    name: str | int | None
    """The RayCluster's name. Default: the Pulumi resource's."""
    namespace: str | int | Output[str | int | None] | None
    """Its namespace. Default: the provider's."""
    create_namespace: bool
    """Make the namespace. `destroy` leaves it."""
    ray_version: str | None
    """Ray's version, from which images derive. Default: the one in the head image's tag."""
    python_version: str | None
    """Python's version in derived images, 3.9 to 3.14. Default: that of Ray's plain tag."""
    platform: Literal['gke', 'eks', 'eks-karpenter', 'eks-auto', 'aks', 'generic'] | None
    """Whose node labels to use. Required with accelerators."""
    kuberay: KubeRay | KubeRayKeys | Mapping[str, Any]
    """The operator that this is written for."""
    labels: Mapping[str, str | int]
    """Labels of the RayCluster. They do not reach the pods."""
    annotations: Mapping[str, str | int]
    """Annotations of the RayCluster."""
    head: Head | HeadKeys | Mapping[str, Any]
    """The head."""
    worker_groups: Sequence[WorkerGroup | WorkerGroupKeys | Mapping[str, Any]] | Mapping[str, WorkerGroup | WorkerGroupKeys | Mapping[str, Any]] | None
    """The groups: a list, or a mapping by name."""
    workers: WorkerGroup | WorkerGroupKeys | Mapping[str, Any] | None
    """Shorthand for a list of one group."""
    autoscaler: bool | Autoscaler | AutoscalerKeys | Mapping[str, Any]
    """`true`, `false`, or the autoscaler's options."""
    auth: Literal['token', 'disabled'] | Auth | AuthKeys | Mapping[str, Any] | None
    """`token` (default), `disabled`, or `{mode, secret_name}`."""
    fault_tolerance: FaultTolerance | FaultToleranceKeys | Mapping[str, Any] | None
    """GCS fault tolerance, through Redis."""
    queue: str | Queue | QueueKeys | Mapping[str, Any] | None
    """Kueue's LocalQueue: a name, or a mapping with `name`."""
    suspend: bool | None
    """Stop every pod and keep the RayCluster."""
    update: Update | UpdateKeys | Mapping[str, Any]
    """How changes reach running pods."""
    wait: bool | Wait | WaitKeys | Mapping[str, Any]
    """`{timeout_seconds}`, or `false` to skip the last wait."""
    adopt: bool
    """Take over an existing RayCluster of this name."""
    adopt_from: str | int | None
    """The same, from a former owner whose state cannot be read. A refusal names it."""
    defaults: bool
    """`false` renders only what is written here, as `import` needs."""
    raw_spec: Mapping[str, Any]
    """Escape hatch: merged last over the RayCluster's `spec`, groups by `groupName`."""

class ConfigSecretKeys(TypedDict, total=False):
    config_secret: Required[str | int]
    """The key, as given to `pulumi config set --secret`."""

class ControllerOptionsKeys(TypedDict, total=False):
    runtime_env: ControllerRuntimeEnv | ControllerRuntimeEnvKeys | Mapping[str, Any] | Output[Any] | None
    """Only `env_vars`."""

class ControllerRuntimeEnvKeys(TypedDict, total=False):
    env_vars: Mapping[str, str | int | Output[Any]] | Output[Any] | None
    """Its variables."""

class CustomAcceleratorKeys(TypedDict, total=False):
    kind: Literal['custom']
    """Any other chip."""
    resource: Required[str]
    """The Kubernetes resource that its device plugin advertises."""
    count: int
    """Chips per pod."""
    ray_resource: Required[str | int]
    """The Ray resource that tasks ask for, such as GPU or NPU."""
    model: str | int | None
    """Its name in plans, and Ray's accelerator type."""
    node_selector: Mapping[str, str | int]
    """The labels of its nodes."""
    tolerations: Sequence[Mapping[str, Any] | core.TolerationArgs | core.TolerationArgsDict]
    """For its nodes' taints, as in Kubernetes."""
    topology_key: str | None
    """A node label. The hosts of each slice are kept on nodes that share one value of it."""

class DeletionRuleKeys(TypedDict, total=False):
    policy: Required[Literal['DeleteWorkers', 'DeleteCluster', 'DeleteSelf', 'DeleteNone']]
    """What goes. `DeleteSelf` is the RayJob, with its cluster."""
    job_status: Literal['SUCCEEDED', 'FAILED'] | None
    """The job's outcome."""
    job_deployment_status: Literal['Failed'] | None
    """Instead, any failure of the RayJob, a deadline included. From 1.6."""
    ttl_seconds: int | None
    """How long after the end. Default: at once."""

class DeploymentActorConfigKeys(TypedDict, total=False):
    name: Required[str | Output[Any]]
    """The name by which replicas get it."""
    actor_class: Required[str | Output[Any]]
    """Its import path."""
    init_args: Sequence[Any] | Output[Any] | None
    """Its arguments."""
    init_kwargs: Mapping[str, Any] | Output[Any] | None
    """Its keyword arguments."""
    actor_options: Mapping[str, Any] | Output[Any] | None
    """Options of the actor, as in Ray."""

class ExistingClusterKeys(TypedDict, total=False):
    name: Required[str | int | Output[str | int | None]]
    """Its name."""
    namespace: str | int | Output[str | int | None] | None
    """Its namespace, and so the job's."""

class FaultToleranceKeys(TypedDict, total=False):
    redis_address: Required[str | int | Output[str | int | None]]
    """Redis, as host:port or a URL without credentials."""
    redis_username: str | int | SecretRef | SecretRefKeys | Mapping[str, Any] | ConfigSecret | ConfigSecretKeys | ValueFrom | ValueFromKeys | Output[str | int | None] | None
    """The user, as text or like an env secret."""
    redis_password: SecretRef | SecretRefKeys | Mapping[str, Any] | ConfigSecret | ConfigSecretKeys | ValueFrom | ValueFromKeys | Output[str | int | None] | None
    """`{secret, key}`, `{config_secret}` or an Output; never plain text."""
    external_storage_namespace: str | int | None
    """The prefix of the keys in Redis. Default: the RayCluster's uid."""

class GangSchedulingConfigKeys(TypedDict, total=False):
    gang_size: Required[int | Output[Any]]
    """Replicas in a gang."""
    gang_placement_strategy: Literal['PACK', 'SPREAD'] | Output[Any] | None
    """How a gang lies on the nodes."""
    runtime_failure_policy: Literal['RESTART_GANG'] | Output[Any] | None
    """What follows a replica's failure."""

class GaudiKeys(TypedDict, total=False):
    kind: Literal['gaudi']
    """Intel Gaudi."""
    model: Required[Literal['Gaudi2', 'Gaudi3'] | str | int]
    """Gaudi2 or Gaudi3, in any letter case."""
    count: int | None
    """Chips per pod. Default: 1, or the whole host where hosts have one size."""
    topology_key: str | None
    """A node label. The hosts of each slice are kept on nodes that share one value of it."""

class GroupUpdateKeys(TypedDict, total=False):
    strategy: Literal['rolling', 'recreate', 'manual'] | None
    """Default: the cluster's."""
    max_unavailable: int | str | None
    """Default: the cluster's."""
    max_surge: int | str | None
    """Default: the cluster's."""
    when_busy: Literal['proceed', 'wait', 'refuse'] | None
    """Default: the cluster's."""
    busy_timeout_seconds: int | None
    """Default: the cluster's."""
    drain_seconds: int | None
    """Default: the cluster's."""

class GrpcOptionsKeys(TypedDict, total=False):
    port: int | Output[Any] | None
    """Serve's is 9000. The head and the Service get it as `serve-grpc`."""
    grpc_servicer_functions: Sequence[str | Output[Any]] | Output[Any] | None
    """Import paths of the `add_..._to_server` functions."""
    request_timeout_s: float | Output[Any] | None
    """How long a request may take."""
    enable_reflection: bool | Output[Any] | None
    """Answer gRPC's reflection."""

class GuardKeys(TypedDict, total=False):
    allow: Literal['workers', 'all', 'none'] | Sequence[str]
    """`workers`, `all`, `none`, or names of groups. Stopping a running job, or a service's only cluster, needs `all`."""
    when_busy: Literal['proceed', 'wait', 'refuse']
    """What to do about work of others on a cluster that stops: `refuse`, `wait` or `proceed`."""
    busy_timeout_seconds: int
    """How long `wait` waits."""

class HeadKeys(TypedDict, total=False):
    image: str | int | Output[str | int | None] | None
    """The Ray image. Default: derived from `ray_version`."""
    image_pull_policy: Literal['Always', 'IfNotPresent', 'Never'] | None
    """When the Ray image is pulled."""
    image_pull_secrets: Sequence[str | int | Output[str | int | None]]
    """Names of registry Secrets."""
    env: Mapping[str, str | int | SecretRef | SecretRefKeys | Mapping[str, Any] | ConfigSecret | ConfigSecretKeys | ValueFrom | ValueFromKeys | Output[str | int | None]]
    """Variables: text, `{secret, key}`, `{config_secret}`, `{value_from}` or an Output."""
    env_order: Sequence[str]
    """Variables that render first, in this order. The rest follow by name."""
    env_from: Sequence[Mapping[str, Any] | core.EnvFromSourceArgs | core.EnvFromSourceArgsDict]
    """Sources of variables, as in Kubernetes."""
    working_dir: str | int | None
    """The Ray container's working directory."""
    volumes: Sequence[Mapping[str, Any] | core.VolumeArgs | core.VolumeArgsDict]
    """Volumes, as in Kubernetes."""
    volume_mounts: Sequence[Mapping[str, Any] | core.VolumeMountArgs | core.VolumeMountArgsDict]
    """The Ray container's mounts, as in Kubernetes."""
    shm_size: str | int | None
    """The size of `/dev/shm`, which holds Ray's object store and counts as the pod's memory. Default: the Ray container's memory."""
    lifecycle: Mapping[str, Any] | core.LifecycleArgs | core.LifecycleArgsDict
    """The Ray container's hooks, as in Kubernetes."""
    init_containers: Sequence[Mapping[str, Any] | core.ContainerArgs | core.ContainerArgsDict]
    """Containers that run before Ray starts, as in Kubernetes."""
    sidecars: Sequence[Mapping[str, Any] | core.ContainerArgs | core.ContainerArgsDict]
    """Containers that run beside Ray's, as in Kubernetes."""
    service_account: str | int | Output[str | int | None] | None
    """The pods' ServiceAccount."""
    automount_service_account_token: bool | None
    """Whether the ServiceAccount's token is mounted. The autoscaler needs it."""
    security_context: Mapping[str, Any] | core.SecurityContextArgs | core.SecurityContextArgsDict
    """The Ray container's security context, as in Kubernetes."""
    pod_security_context: Mapping[str, Any] | core.PodSecurityContextArgs | core.PodSecurityContextArgsDict
    """The pods' security context, as in Kubernetes."""
    pod_labels: Mapping[str, str | int]
    """Labels of the pods."""
    pod_annotations: Mapping[str, str | int]
    """Annotations of the pods."""
    node_selector: Mapping[str, str | int]
    """Labels that the node must have."""
    tolerations: Sequence[Mapping[str, Any] | core.TolerationArgs | core.TolerationArgsDict]
    """Tolerations, as in Kubernetes."""
    affinity: Mapping[str, Any] | core.AffinityArgs | core.AffinityArgsDict
    """Affinity, as in Kubernetes. It adds to what an accelerator needs."""
    topology_spread_constraints: Sequence[Mapping[str, Any] | core.TopologySpreadConstraintArgs | core.TopologySpreadConstraintArgsDict]
    """How pods spread over zones or nodes, as in Kubernetes."""
    priority_class: str | int | None
    """The pods' PriorityClass."""
    runtime_class: str | int | None
    """The pods' RuntimeClass."""
    scheduler_name: str | int | None
    """The scheduler that places the pods."""
    scheduling_gates: Sequence[Mapping[str, Any] | core.PodSchedulingGateArgs | core.PodSchedulingGateArgsDict]
    """Gates that hold a pod back until a controller lifts them, as in Kubernetes."""
    host_network: bool | None
    """Use the node's network."""
    host_ipc: bool | None
    """Use the node's IPC namespace."""
    host_pid: bool | None
    """Use the node's process namespace."""
    share_process_namespace: bool | None
    """Let a pod's containers see each other's processes."""
    host_aliases: Sequence[Mapping[str, Any] | core.HostAliasArgs | core.HostAliasArgsDict]
    """Entries for `/etc/hosts`, as in Kubernetes."""
    dns_policy: Literal['ClusterFirst', 'ClusterFirstWithHostNet', 'Default', 'None'] | None
    """How the pods resolve names."""
    dns_config: Mapping[str, Any] | core.PodDNSConfigArgs | core.PodDNSConfigArgsDict
    """Further DNS settings, as in Kubernetes."""
    restart_policy: Literal['Always', 'OnFailure', 'Never'] | None
    """Whether the kubelet restarts a container that has ended."""
    termination_grace_period_seconds: int | None
    """How long a stopping pod has until it is killed. Default: 30, or `update.drain_seconds` + 15."""
    restart_token: str | int | None
    """Any new value restarts these pods."""
    accelerator: Tpu | TpuKeys | Mapping[str, Any] | NvidiaGpu | NvidiaGpuKeys | AmdGpu | AmdGpuKeys | Neuron | NeuronKeys | Gaudi | GaudiKeys | CustomAccelerator | CustomAcceleratorKeys | None
    """The chips of each pod."""
    cpu: str | float | Size | SizeKeys | Mapping[str, Any] | None
    """One value, or `{request, limit}`. Default: 2, or what fits the accelerator's host."""
    memory: str | float | Size | SizeKeys | Mapping[str, Any] | None
    """One value, or `{request, limit}`. Default: 8Gi, or what fits the accelerator's host."""
    extended_resources: Mapping[str, str | float | Size | SizeKeys | Mapping[str, Any]]
    """Further resources: one value each, or `{request, limit}`."""
    resource_claims: Sequence[Mapping[str, Any] | core.PodResourceClaimArgs | core.PodResourceClaimArgsDict]
    """The pod's claims on devices, as in Kubernetes. The Ray container gets each."""
    ray_start_params: Mapping[str, Any]
    """Flags of `ray start`, without the dashes. Mappings and lists become JSON."""
    ray_start_params_verbatim: Mapping[str, str | int]
    """Flags whose values reach the shell unquoted, so that it expands `$POD_IP` and the like."""
    ray_resources: Mapping[str, float | str]
    """Resources that each pod offers to Ray's scheduler."""
    ray_labels: Mapping[str, str | int]
    """Labels of the Ray nodes. Needs Ray 2.45."""
    container_name: str | int
    """The name of the Ray container."""
    command: Sequence[str | int]
    """The Ray container's command. KubeRay runs it and then `ray start`, unless it holds `ray start` itself."""
    args: Sequence[str | int]
    """The arguments of `command`."""
    ports: Sequence[Mapping[str, Any] | core.ContainerPortArgs | core.ContainerPortArgsDict]
    """The Ray container's ports, as in Kubernetes. On the head they add to Ray's own."""
    startup_probe: Mapping[str, Any] | core.ProbeArgs | core.ProbeArgsDict
    """The Ray container's, as in Kubernetes."""
    readiness_probe: Mapping[str, Any] | core.ProbeArgs | core.ProbeArgsDict
    """Replaces KubeRay's, as in Kubernetes."""
    liveness_probe: Mapping[str, Any] | core.ProbeArgs | core.ProbeArgsDict
    """Replaces KubeRay's, as in Kubernetes."""
    defaults: bool | None
    """Whether these pods get derived sizes, placement and variables. Default: the cluster's."""
    pod_template: Mapping[str, Any] | core.PodTemplateSpecArgs | core.PodTemplateSpecArgsDict | core.PodTemplateSpecPatchArgs | core.PodTemplateSpecPatchArgsDict
    """Escape hatch: a pod template, merged over the rendered one as Kubernetes would."""
    service: HeadService | HeadServiceKeys | Mapping[str, Any] | None
    """The head Service."""
    enable_ingress: bool | None
    """Have KubeRay make an Ingress, or on OpenShift a Route, for the dashboard."""

class HeadServiceKeys(TypedDict, total=False):
    type: Literal['ClusterIP', 'NodePort', 'LoadBalancer'] | None
    """Default: ClusterIP, headless."""
    annotations: Mapping[str, str | int]
    """Its annotations."""
    ports: Sequence[Mapping[str, Any] | core.ServicePortArgs | core.ServicePortArgsDict]
    """Service ports beside Ray's own, as in Kubernetes."""

class HttpOptionsKeys(TypedDict, total=False):
    host: str | Output[Any] | None
    """The address to listen on. Serve's is 0.0.0.0."""
    port: int | Output[Any] | None
    """Serve's is 8000. The pods and the Service follow it."""
    root_path: str | Output[Any] | None
    """A prefix that a proxy in front has taken off."""
    request_timeout_s: float | Output[Any] | None
    """How long a request may take."""
    keep_alive_timeout_s: int | Output[Any] | None
    """How long an idle connection stays."""
    ssl_keyfile: str | Output[Any] | None
    """For HTTPS, the path of the key."""
    ssl_certfile: str | Output[Any] | None
    """The path of the certificate."""
    ssl_keyfile_password: str | Output[Any] | None
    """The key's password, which is stored in plain text."""
    ssl_ca_certs: str | Output[Any] | None
    """The path of the CAs of clients."""

class JobSpecKeys(TypedDict, total=False):
    name: str | int | None
    """The object's name. Default: the Pulumi resource's."""
    namespace: str | int | Output[str | int | None] | None
    """Its namespace. Default: the cluster's, else the provider's."""
    create_namespace: bool
    """Make the namespace. `destroy` leaves it."""
    labels: Mapping[str, str | int]
    """Its labels. Each new RayCluster gets them too."""
    annotations: Mapping[str, str | int]
    """Its annotations. Each new RayCluster gets them too."""
    update: Guard | GuardKeys | Mapping[str, Any]
    """The guard."""
    entrypoint: str | Output[str | int | None] | None
    """A shell command, run on the head."""
    entrypoint_verbatim: str | Output[str | int | None] | None
    """Instead, text that KubeRay pastes unquoted into the submitter's shell."""
    runtime_env: RuntimeEnv | RuntimeEnvKeys | Mapping[str, Any]
    """Its code, packages and variables."""
    entrypoint_num_cpus: float | None
    """CPUs that the entrypoint reserves."""
    entrypoint_num_gpus: float | None
    """GPUs that it reserves."""
    entrypoint_resources: Mapping[str, float]
    """Other resources of Ray. With any of the three it may run on a worker."""
    cluster: ClusterSpec | ClusterSpecKeys | Mapping[str, Any] | None
    """A cluster that is made for the job."""
    on_cluster: str | ExistingCluster | ExistingClusterKeys | Mapping[str, Any] | Output[str | int | None] | RayCluster | None
    """Instead, one that exists: its name, or a `RayCluster` component."""
    kuberay: KubeRay | KubeRayKeys | Mapping[str, Any] | None
    """With `on_cluster`, the operator. Otherwise `cluster.kuberay` says it."""
    rerun_token: str | int | None
    """Any new value runs the job again."""
    submission_mode: Literal['HTTPMode', 'K8sJobMode', 'SidecarMode', 'InteractiveMode']
    """Who submits the job. Under `HTTPMode` the operator does."""
    submitter: Submitter | SubmitterKeys | Mapping[str, Any] | None
    """Its pod, under `K8sJobMode`."""
    job_id: str | int | None
    """Ray's id for the run. Default: a new one for each."""
    job_metadata: Mapping[str, str | int]
    """Text that Ray keeps with the job."""
    backoff_limit: int | None
    """Retries after a failure, each on a new cluster. Default: 0."""
    deadline_seconds: int | None
    """Each attempt fails after this long, the start of its cluster included."""
    pre_running_deadline_seconds: int | None
    """The job fails unless it runs by then. It needs KubeRay 1.6."""
    suspend: bool | None
    """Stop the job and its cluster. Once resumed, it runs from its start."""
    keep_cluster: bool
    """Leave the job's cluster running when it ends."""
    ttl_seconds_after_finished: int | None
    """How long the cluster outlives the job. Default: 0."""
    deletion_rules: Sequence[DeletionRule | DeletionRuleKeys | Mapping[str, Any]]
    """Instead, what goes after each outcome. What no rule deletes stays."""
    queue: str | Queue | QueueKeys | Mapping[str, Any] | None
    """Kueue's LocalQueue: a name, or a mapping with `name`."""
    wait: bool | JobWait | JobWaitKeys | Mapping[str, Any]
    """`{until, timeout_seconds}`, or `false` to end once the RayJob is made."""
    raw_spec: Mapping[str, Any]
    """Escape hatch: merged last over the RayJob's `spec`."""

class JobWaitKeys(TypedDict, total=False):
    timeout_seconds: int
    """How long to go on without any progress."""
    until: Literal['succeeded', 'running']
    """When `up` ends."""

class KubeRayKeys(TypedDict, total=False):
    version: str
    """Its version, from 1.4 to 1.8."""
    multi_host_indexing: bool | None
    """Whether its RayMultiHostIndexing gate is on. Default: off up to 1.5, on from 1.6."""

class LLMArgsKeys(TypedDict, total=False):
    llm_configs: Sequence[LLMConfig | LLMConfigKeys | Mapping[str, Any] | str | Output[Any]] | Output[Any] | None
    """The models: each a mapping, or a YAML file."""
    llm_config: LLMConfig | LLMConfigKeys | Mapping[str, Any] | str | Output[Any] | None
    """The model of `build_dp_openai_app`."""
    prefill_config: LLMConfig | LLMConfigKeys | Mapping[str, Any] | str | Output[Any] | None
    """The prefill side of `build_pd_openai_app`."""
    decode_config: LLMConfig | LLMConfigKeys | Mapping[str, Any] | str | Output[Any] | None
    """Its decode side."""
    ingress_deployment_config: Mapping[str, Any] | Output[Any] | None
    """Options of the deployment in front of the models."""
    ingress_cls_config: Mapping[str, Any] | Output[Any] | None
    """Another class for that deployment."""

class LLMConfigKeys(TypedDict, total=False):
    model_loading_config: Required[ModelLoadingConfig | ModelLoadingConfigKeys | Mapping[str, Any] | Output[Any]]
    """The model."""
    engine_kwargs: Mapping[str, Any] | Output[Any] | None
    """Arguments of vLLM, such as `tensor_parallel_size`."""
    accelerator_type: str | Output[Any] | None
    """The chip, by Ray's name for it, such as `L4`."""
    accelerator_config: Mapping[str, Any] | Output[Any] | None
    """`{kind}`: `gpu`, `cpu`, or `tpu` with a `topology`."""
    placement_group_config: PlacementGroupConfig | PlacementGroupConfigKeys | Mapping[str, Any] | Output[Any] | None
    """What a replica reserves."""
    deployment_config: LLMDeploymentConfig | LLMDeploymentConfigKeys | Mapping[str, Any] | Output[Any] | None
    """Its replicas, and their scaling."""
    runtime_env: RuntimeEnv | RuntimeEnvKeys | Mapping[str, Any] | Output[Any] | None
    """For the replicas and the engine's workers."""
    lora_config: LoraConfig | LoraConfigKeys | Mapping[str, Any] | Output[Any] | None
    """LoRA adapters."""
    llm_engine: Literal['vLLM'] | Output[Any] | None
    """The engine."""
    server_cls: str | Output[Any] | None
    """The import path of another server."""
    log_engine_metrics: bool | Output[Any] | None
    """Export the engine's metrics."""
    callback_config: Mapping[str, Any] | Output[Any] | None
    """A class that is called as a replica starts."""
    experimental_configs: Mapping[str, Any] | Output[Any] | None
    """Settings that Ray may yet change."""

class LLMDeploymentConfigKeys(TypedDict, total=False):
    num_replicas: int | Literal['auto'] | Output[Any] | None
    """A fixed number, or `auto`."""
    autoscaling_config: AutoscalingConfig | AutoscalingConfigKeys | Mapping[str, Any] | Output[Any] | None
    """Scales the replicas with the load."""
    ray_actor_options: RayActorOptions | RayActorOptionsKeys | Mapping[str, Any] | Output[Any] | None
    """What each replica reserves."""
    user_config: Any
    """Goes unchanged to the replicas' `reconfigure`."""
    max_ongoing_requests: int | Output[Any] | None
    """The most requests in one replica at once."""
    max_queued_requests: int | Output[Any] | None
    """The most that wait at each caller. -1 is no limit."""
    backpressure_config: BackpressureConfig | BackpressureConfigKeys | Mapping[str, Any] | Output[Any] | None
    """The answer to any more."""
    max_replicas_per_node: int | Output[Any] | None
    """The most in one pod."""
    placement_group_bundles: Sequence[Mapping[str, float | Output[Any]] | Output[Any]] | Output[Any] | None
    """What a replica reserves. It runs in the first."""
    placement_group_strategy: Literal['PACK', 'SPREAD', 'STRICT_PACK', 'STRICT_SPREAD'] | Output[Any] | None
    """How those bundles lie on the pods."""
    placement_group_bundle_label_selector: Sequence[Mapping[str, str | Output[Any]] | Output[Any]] | Output[Any] | None
    """Labels of the Ray nodes: one selector for all bundles, or one for each."""
    gang_scheduling_config: GangSchedulingConfig | GangSchedulingConfigKeys | Mapping[str, Any] | Output[Any] | None
    """Starts replicas in gangs."""
    deployment_actors: Sequence[DeploymentActorConfig | DeploymentActorConfigKeys | Mapping[str, Any] | Output[Any]] | Output[Any] | None
    """Actors that they share."""
    request_router_config: RequestRouterConfig | RequestRouterConfigKeys | Mapping[str, Any] | Output[Any] | None
    """How a replica is chosen."""
    rolling_update_percentage: float | Output[Any] | None
    """The share of replicas that restart at once, up to 1. Serve's is 0.2."""
    max_surge_percent: int | Output[Any] | None
    """How many new replicas start before old ones stop. Serve's is 0."""
    graceful_shutdown_wait_loop_s: float | Output[Any] | None
    """How often a stopping replica looks for work."""
    graceful_shutdown_timeout_s: float | Output[Any] | None
    """How long it has until it is killed."""
    health_check_period_s: float | Output[Any] | None
    """How often a replica is checked."""
    health_check_timeout_s: float | Output[Any] | None
    """How long a check may take."""
    logging_config: LoggingConfig | LoggingConfigKeys | Mapping[str, Any] | Output[Any] | None
    """Replaces the application's."""
    name: str | Output[Any] | None
    """The deployment's name."""
    version: str | Output[Any] | None
    """Its version."""
    max_constructor_retry_count: int | Output[Any] | None
    """How often a replica's start is tried."""

class LoggingConfigKeys(TypedDict, total=False):
    encoding: Literal['TEXT', 'JSON'] | Output[Any] | None
    """The form of a line."""
    log_level: str | int | Output[Any] | None
    """A level of Python's logging, such as `DEBUG`."""
    logs_dir: str | Output[Any] | None
    """The folder of the files."""
    enable_access_log: bool | Output[Any] | None
    """Log each request."""
    additional_log_standard_attrs: Sequence[str | Output[Any]] | Output[Any] | None
    """Further fields of Python's log records."""

class LoraConfigKeys(TypedDict, total=False):
    dynamic_lora_loading_path: str | Output[Any] | None
    """The folder in a bucket that has them."""
    max_num_adapters_per_replica: int | Output[Any] | None
    """The most that one replica holds."""
    download_timeout_s: float | Output[Any] | None
    """How long a download may take."""
    max_download_tries: int | Output[Any] | None
    """How often it is tried."""

class ModelLoadingConfigKeys(TypedDict, total=False):
    model_id: Required[str | Output[Any]]
    """The name that requests use."""
    model_source: str | CloudMirrorConfig | CloudMirrorConfigKeys | Mapping[str, Any] | Output[Any] | None
    """A Hugging Face name, a path, or a bucket."""
    tokenizer_source: str | Output[Any] | None
    """The tokenizer, if it is elsewhere."""

class NeuronKeys(TypedDict, total=False):
    kind: Literal['neuron']
    """AWS Inferentia or Trainium."""
    model: Required[Literal['Inferentia', 'Inferentia2', 'Trainium', 'Trainium2', 'Trainium2-Ultra', 'Trainium3'] | str | int]
    """Inferentia, Inferentia2, Trainium, Trainium2, Trainium2-Ultra or Trainium3, in any letter case."""
    count: int | None
    """Chips per pod. Default: 1, or the whole host where hosts have one size."""
    topology_key: str | None
    """A node label. The hosts of each slice are kept on nodes that share one value of it."""

class NodePoolKeys(TypedDict, total=False):
    node_class: str | int | Output[str | int | None] | None
    """The EC2NodeClass, which `eks-karpenter` requires. On `eks-auto` the NodeClass, by default `default`."""
    raw_spec: Mapping[str, Any]
    """Escape hatch: merged last over the NodePool's or ComputeClass's `spec`."""

class NvidiaGpuKeys(TypedDict, total=False):
    kind: Literal['nvidia']
    """NVIDIA GPU."""
    model: Literal['V100', 'T4', 'L4', 'A10', 'A10G', 'L40S', 'A100', 'A100-80GB', 'H100', 'H100-MEGA', 'H20', 'H200', 'RTX-PRO-6000', 'B200', 'B300', 'GB200', 'GB300'] | str | int | None
    """V100, T4, L4, A10, A10G, L40S, A100, A100-80GB, H100, H100-MEGA, H20, H200, RTX-PRO-6000, B200, B300, GB200 or GB300, in any letter case. Default: any, with no node selector and no accelerator type."""
    count: int | None
    """Chips per pod. Default: 1, or the whole host where hosts have one size."""
    topology_key: str | None
    """A node label. The hosts of each slice are kept on nodes that share one value of it."""
    mig: str | int | None
    """A MIG profile, such as 1g.10gb. `count` then counts partitions, by default 1."""

class PipKeys(TypedDict, total=False):
    packages: Required[str | Sequence[str | Output[Any]] | Output[Any]]
    """Requirements, one to an item."""
    pip_check: bool | Output[Any] | None
    """Run `pip check` afterwards."""
    pip_version: str | Output[Any] | None
    """The pip to use, such as `==24.2`."""
    pip_install_options: Sequence[str | Output[Any]] | Output[Any] | None
    """Options of `pip install`."""

class PlacementGroupConfigKeys(TypedDict, total=False):
    bundle_per_worker: Mapping[str, float | Output[Any]] | Output[Any] | None
    """One bundle, repeated for each of the engine's workers."""
    bundles: Sequence[Mapping[str, float | Output[Any]] | Output[Any]] | Output[Any] | None
    """Instead, every bundle."""
    strategy: Literal['PACK', 'SPREAD', 'STRICT_PACK', 'STRICT_SPREAD'] | Output[Any] | None
    """How they lie on the pods."""

class QueueKeys(TypedDict, total=False):
    name: Required[str | int]
    """The LocalQueue."""
    priority_class: str | int | None
    """A WorkloadPriorityClass."""
    elastic: bool
    """Resize without re-admission, as autoscaling needs. Kueue's gate for it must be on."""
    topology: str | None
    """A level of Kueue's Topology, by its node label, within which a slice must fit. Kueue may mix up the hosts of a group with several slices, which warns."""

class RayActorOptionsKeys(TypedDict, total=False):
    num_cpus: float | Output[Any] | None
    """CPUs. Serve's is 1."""
    num_gpus: float | Output[Any] | None
    """GPUs."""
    memory: float | Output[Any] | None
    """Memory, in bytes."""
    resources: Mapping[str, float | Output[Any]] | Output[Any] | None
    """Other resources of Ray, such as `TPU`."""
    accelerator_type: str | Output[Any] | None
    """The chip, by Ray's name for it, such as `L4`."""
    label_selector: Mapping[str, str | Output[Any]] | Output[Any] | None
    """Labels that the Ray node must have."""
    fallback_strategy: Sequence[Mapping[str, Any] | Output[Any]] | Output[Any] | None
    """Selectors to try if no node matches."""
    runtime_env: RuntimeEnv | RuntimeEnvKeys | Mapping[str, Any] | Output[Any] | None
    """Goes over the application's."""

class RequestRouterConfigKeys(TypedDict, total=False):
    request_router_class: str | Output[Any] | None
    """The router's import path."""
    request_router_kwargs: Mapping[str, Any] | Output[Any] | None
    """Its arguments."""
    request_routing_stats_period_s: float | Output[Any] | None
    """How often replicas report to it."""
    request_routing_stats_timeout_s: float | Output[Any] | None
    """How long a report may take."""
    initial_backoff_s: float | Output[Any] | None
    """The first pause when no replica is free."""
    backoff_multiplier: float | Output[Any] | None
    """Multiplies each further pause."""
    max_backoff_s: float | Output[Any] | None
    """The longest pause."""

class RuntimeEnvKeys(TypedDict, total=False):
    working_dir: str | Output[Any] | None
    """The URI of an archive to run in, or `local:///` and a folder of the image."""
    py_modules: Sequence[str | Output[Any]] | Output[Any] | None
    """URIs of archives or wheels to import from."""
    pip: str | Sequence[str | Output[Any]] | Pip | PipKeys | Mapping[str, Any] | Output[Any] | None
    """Requirements that pip installs, or a mapping with `packages`."""
    uv: str | Sequence[str | Output[Any]] | Uv | UvKeys | Mapping[str, Any] | Output[Any] | None
    """The same, installed by uv."""
    conda: str | Mapping[str, Any] | Output[Any] | None
    """The name of a conda environment of the image, or one to create."""
    env_vars: Mapping[str, str | int | Output[Any]] | Output[Any] | None
    """Variables, as text. A secret belongs in the cluster's `env`."""
    config: RuntimeEnvConfig | RuntimeEnvConfigKeys | Mapping[str, Any] | Output[Any] | None
    """How it is set up."""
    excludes: Sequence[str | Output[Any]] | Output[Any] | None
    """Patterns of files that a submitter does not upload."""
    py_executable: str | Output[Any] | None
    """The command that runs workers, such as `uv run`."""
    worker_process_setup_hook: str | Output[Any] | None
    """A function that each worker calls first."""
    preload_modules: Sequence[str | Output[Any]] | Output[Any] | None
    """Modules that workers import beforehand."""
    image_uri: str | Output[Any] | None
    """An image in which Podman runs the workers."""
    container: Mapping[str, Any] | Output[Any] | None
    """The older form of `image_uri`."""
    java_jars: Any
    """URIs of archives for Java workers."""
    nsight: Any
    """Options of NVIDIA's profiler."""
    rocprof_sys: Any
    """Options of AMD's profiler."""

class RuntimeEnvConfigKeys(TypedDict, total=False):
    setup_timeout_seconds: int | Output[Any] | None
    """Ray's is 600, and -1 is no limit."""
    eager_install: bool | Output[Any] | None
    """Set it up when the job starts, and not at first use."""
    log_files: Sequence[str | Output[Any]] | Output[Any] | None
    """Further files for the log of the setup."""

class SecretRefKeys(TypedDict, total=False):
    secret: Required[str | int | Output[str | int | None]]
    """Name of a Secret in the cluster's namespace."""
    key: Required[str | int]
    """Key within that Secret."""

class ServeApplicationKeys(TypedDict, total=False):
    name: str | Output[Any]
    """Identifies the application."""
    import_path: Required[str | Output[Any]]
    """The application or its builder, as `module:app`."""
    route_prefix: str | Output[Any] | None
    """Its path. Null keeps it off HTTP."""
    runtime_env: RuntimeEnv | RuntimeEnvKeys | Mapping[str, Any] | Output[Any] | None
    """Its code, packages and variables."""
    args: LLMArgs | LLMArgsKeys | Mapping[str, Any] | Output[Any] | None
    """Go unchanged to the builder."""
    deployments: Sequence[ServeDeployment | ServeDeploymentKeys | Mapping[str, Any] | Output[Any]] | Output[Any] | None
    """Options that override the code's."""
    autoscaling_policy: AutoscalingPolicy | AutoscalingPolicyKeys | Mapping[str, Any] | Output[Any] | None
    """Scales all its deployments together."""
    external_scaler_enabled: bool | Output[Any] | None
    """Something else scales it, through Serve's API."""
    logging_config: LoggingConfig | LoggingConfigKeys | Mapping[str, Any] | Output[Any] | None
    """Replaces the config's."""

class ServeConfigKeys(TypedDict, total=False):
    applications: Required[Sequence[ServeApplication | ServeApplicationKeys | Mapping[str, Any] | Output[Any]] | Output[Any]]
    """What is served."""
    proxy_location: Literal['EveryNode', 'HeadOnly', 'Disabled'] | Output[Any] | None
    """Which pods take requests."""
    http_options: HttpOptions | HttpOptionsKeys | Mapping[str, Any] | Output[Any] | None
    """The HTTP proxies."""
    grpc_options: GrpcOptions | GrpcOptionsKeys | Mapping[str, Any] | Output[Any] | None
    """The gRPC proxies."""
    controller_options: ControllerOptions | ControllerOptionsKeys | Mapping[str, Any] | Output[Any] | None
    """Serve's controller."""
    tracing_config: TracingConfig | TracingConfigKeys | Mapping[str, Any] | Output[Any] | None
    """Traces of requests."""
    logging_config: LoggingConfig | LoggingConfigKeys | Mapping[str, Any] | Output[Any] | None
    """What Serve logs."""
    target_capacity: float | Output[Any] | None
    """The percentage of every deployment's replicas that run."""
    config_id: str | Output[Any] | None
    """A name for this version of the config."""

class ServeDeploymentKeys(TypedDict, total=False):
    num_replicas: int | Literal['auto'] | Output[Any] | None
    """A fixed number, or `auto`."""
    autoscaling_config: AutoscalingConfig | AutoscalingConfigKeys | Mapping[str, Any] | Output[Any] | None
    """Scales the replicas with the load."""
    ray_actor_options: RayActorOptions | RayActorOptionsKeys | Mapping[str, Any] | Output[Any] | None
    """What each replica reserves."""
    user_config: Any
    """Goes unchanged to the replicas' `reconfigure`."""
    max_ongoing_requests: int | Output[Any] | None
    """The most requests in one replica at once."""
    max_queued_requests: int | Output[Any] | None
    """The most that wait at each caller. -1 is no limit."""
    backpressure_config: BackpressureConfig | BackpressureConfigKeys | Mapping[str, Any] | Output[Any] | None
    """The answer to any more."""
    max_replicas_per_node: int | Output[Any] | None
    """The most in one pod."""
    placement_group_bundles: Sequence[Mapping[str, float | Output[Any]] | Output[Any]] | Output[Any] | None
    """What a replica reserves. It runs in the first."""
    placement_group_strategy: Literal['PACK', 'SPREAD', 'STRICT_PACK', 'STRICT_SPREAD'] | Output[Any] | None
    """How those bundles lie on the pods."""
    placement_group_bundle_label_selector: Sequence[Mapping[str, str | Output[Any]] | Output[Any]] | Output[Any] | None
    """Labels of the Ray nodes: one selector for all bundles, or one for each."""
    gang_scheduling_config: GangSchedulingConfig | GangSchedulingConfigKeys | Mapping[str, Any] | Output[Any] | None
    """Starts replicas in gangs."""
    deployment_actors: Sequence[DeploymentActorConfig | DeploymentActorConfigKeys | Mapping[str, Any] | Output[Any]] | Output[Any] | None
    """Actors that they share."""
    request_router_config: RequestRouterConfig | RequestRouterConfigKeys | Mapping[str, Any] | Output[Any] | None
    """How a replica is chosen."""
    rolling_update_percentage: float | Output[Any] | None
    """The share of replicas that restart at once, up to 1. Serve's is 0.2."""
    max_surge_percent: int | Output[Any] | None
    """How many new replicas start before old ones stop. Serve's is 0."""
    graceful_shutdown_wait_loop_s: float | Output[Any] | None
    """How often a stopping replica looks for work."""
    graceful_shutdown_timeout_s: float | Output[Any] | None
    """How long it has until it is killed."""
    health_check_period_s: float | Output[Any] | None
    """How often a replica is checked."""
    health_check_timeout_s: float | Output[Any] | None
    """How long a check may take."""
    logging_config: LoggingConfig | LoggingConfigKeys | Mapping[str, Any] | Output[Any] | None
    """Replaces the application's."""
    name: Required[str | Output[Any]]
    """The deployment's name in the code."""

class ServeServiceKeys(TypedDict, total=False):
    name: str | int | None
    """Its name. Default: `NAME-serve-svc`."""
    type: Literal['ClusterIP', 'NodePort', 'LoadBalancer'] | None
    """Default: that of the head's Service."""
    labels: Mapping[str, str | int]
    """Its labels."""
    annotations: Mapping[str, str | int]
    """Its annotations."""
    ports: Sequence[Mapping[str, Any] | core.ServicePortArgs | core.ServicePortArgsDict]
    """As in Kubernetes. Each replaces the head's `serve` or `serve-*` of its name."""

class ServiceSpecKeys(TypedDict, total=False):
    name: str | int | None
    """The object's name. Default: the Pulumi resource's."""
    namespace: str | int | Output[str | int | None] | None
    """Its namespace. Default: the cluster's, else the provider's."""
    create_namespace: bool
    """Make the namespace. `destroy` leaves it."""
    labels: Mapping[str, str | int]
    """Its labels. Each new RayCluster gets them too."""
    annotations: Mapping[str, str | int]
    """Its annotations. Each new RayCluster gets them too."""
    update: Guard | GuardKeys | Mapping[str, Any]
    """The guard."""
    serve_config: ServeConfig | ServeConfigKeys | Mapping[str, Any]
    """Serve's config file."""
    cluster: Required[ClusterSpec | ClusterSpecKeys | Mapping[str, Any]]
    """The cluster that serves."""
    upgrade: Literal['second-cluster', 'recreate']
    """How a new cluster takes over. `recreate` stops the old one first, which is an outage."""
    service: ServeService | ServeServiceKeys | Mapping[str, Any] | None
    """The Service that takes the requests."""
    exclude_head_from_service: bool | None
    """Send the head no requests."""
    cluster_deletion_delay_seconds: int | None
    """How long the old cluster outlives a switch. KubeRay's is 60. From 1.5."""
    suspend: bool | None
    """Stop every pod. It needs KubeRay 1.7."""
    wait: bool | Wait | WaitKeys | Mapping[str, Any]
    """`{timeout_seconds}`, or `false` to skip the wait."""
    adopt: bool
    """Take over an existing RayService of this name."""
    adopt_from: str | int | None
    """The same, from a former owner whose state cannot be read. A refusal names it."""
    raw_spec: Mapping[str, Any]
    """Escape hatch: merged last over the RayService's `spec`."""

class SizeKeys(TypedDict, total=False):
    request: str | float | None
    """What the scheduler reserves."""
    limit: str | float | None
    """What the pod may use, and what Ray takes it to have."""

class SubmitterKeys(TypedDict, total=False):
    image: str | int | Output[str | int | None] | None
    """The Ray image. Default: derived from `ray_version`."""
    image_pull_policy: Literal['Always', 'IfNotPresent', 'Never'] | None
    """When the Ray image is pulled."""
    image_pull_secrets: Sequence[str | int | Output[str | int | None]]
    """Names of registry Secrets."""
    env: Mapping[str, str | int | SecretRef | SecretRefKeys | Mapping[str, Any] | ConfigSecret | ConfigSecretKeys | ValueFrom | ValueFromKeys | Output[str | int | None]]
    """Variables: text, `{secret, key}`, `{config_secret}`, `{value_from}` or an Output."""
    env_order: Sequence[str]
    """Variables that render first, in this order. The rest follow by name."""
    env_from: Sequence[Mapping[str, Any] | core.EnvFromSourceArgs | core.EnvFromSourceArgsDict]
    """Sources of variables, as in Kubernetes."""
    working_dir: str | int | None
    """The Ray container's working directory."""
    volumes: Sequence[Mapping[str, Any] | core.VolumeArgs | core.VolumeArgsDict]
    """Volumes, as in Kubernetes."""
    volume_mounts: Sequence[Mapping[str, Any] | core.VolumeMountArgs | core.VolumeMountArgsDict]
    """The Ray container's mounts, as in Kubernetes."""
    shm_size: str | int | None
    """The size of `/dev/shm`, which holds Ray's object store and counts as the pod's memory. Default: the Ray container's memory."""
    lifecycle: Mapping[str, Any] | core.LifecycleArgs | core.LifecycleArgsDict
    """The Ray container's hooks, as in Kubernetes."""
    init_containers: Sequence[Mapping[str, Any] | core.ContainerArgs | core.ContainerArgsDict]
    """Containers that run before Ray starts, as in Kubernetes."""
    sidecars: Sequence[Mapping[str, Any] | core.ContainerArgs | core.ContainerArgsDict]
    """Containers that run beside Ray's, as in Kubernetes."""
    service_account: str | int | Output[str | int | None] | None
    """The pods' ServiceAccount."""
    automount_service_account_token: bool | None
    """Whether the ServiceAccount's token is mounted. The autoscaler needs it."""
    security_context: Mapping[str, Any] | core.SecurityContextArgs | core.SecurityContextArgsDict
    """The Ray container's security context, as in Kubernetes."""
    pod_security_context: Mapping[str, Any] | core.PodSecurityContextArgs | core.PodSecurityContextArgsDict
    """The pods' security context, as in Kubernetes."""
    pod_labels: Mapping[str, str | int]
    """Labels of the pods."""
    pod_annotations: Mapping[str, str | int]
    """Annotations of the pods."""
    node_selector: Mapping[str, str | int]
    """Labels that the node must have."""
    tolerations: Sequence[Mapping[str, Any] | core.TolerationArgs | core.TolerationArgsDict]
    """Tolerations, as in Kubernetes."""
    affinity: Mapping[str, Any] | core.AffinityArgs | core.AffinityArgsDict
    """Affinity, as in Kubernetes. It adds to what an accelerator needs."""
    topology_spread_constraints: Sequence[Mapping[str, Any] | core.TopologySpreadConstraintArgs | core.TopologySpreadConstraintArgsDict]
    """How pods spread over zones or nodes, as in Kubernetes."""
    priority_class: str | int | None
    """The pods' PriorityClass."""
    runtime_class: str | int | None
    """The pods' RuntimeClass."""
    scheduler_name: str | int | None
    """The scheduler that places the pods."""
    scheduling_gates: Sequence[Mapping[str, Any] | core.PodSchedulingGateArgs | core.PodSchedulingGateArgsDict]
    """Gates that hold a pod back until a controller lifts them, as in Kubernetes."""
    host_network: bool | None
    """Use the node's network."""
    host_ipc: bool | None
    """Use the node's IPC namespace."""
    host_pid: bool | None
    """Use the node's process namespace."""
    share_process_namespace: bool | None
    """Let a pod's containers see each other's processes."""
    host_aliases: Sequence[Mapping[str, Any] | core.HostAliasArgs | core.HostAliasArgsDict]
    """Entries for `/etc/hosts`, as in Kubernetes."""
    dns_policy: Literal['ClusterFirst', 'ClusterFirstWithHostNet', 'Default', 'None'] | None
    """How the pods resolve names."""
    dns_config: Mapping[str, Any] | core.PodDNSConfigArgs | core.PodDNSConfigArgsDict
    """Further DNS settings, as in Kubernetes."""
    restart_policy: Literal['Always', 'OnFailure', 'Never'] | None
    """Whether the kubelet restarts a container that has ended."""
    termination_grace_period_seconds: int | None
    """How long a stopping pod has until it is killed. Default: 30, or `update.drain_seconds` + 15."""
    restart_token: str | int | None
    """Any new value restarts these pods."""
    container_name: str | int
    """The name of its container."""
    command: Sequence[str | int]
    """Replaces KubeRay's `ray job submit`."""
    args: Sequence[str | int]
    """The arguments of `command`."""
    cpu: str | float | Size | SizeKeys | Mapping[str, Any] | None
    """One value, or `{request, limit}`. Default: 500m to 1."""
    memory: str | float | Size | SizeKeys | Mapping[str, Any] | None
    """The same. Default: 200Mi to 1Gi."""
    backoff_limit: int | None
    """Retries of this pod. KubeRay's is 2."""
    pod_template: Mapping[str, Any] | core.PodTemplateSpecArgs | core.PodTemplateSpecArgsDict | core.PodTemplateSpecPatchArgs | core.PodTemplateSpecPatchArgsDict
    """Escape hatch: a pod template, merged over the rendered one."""

class TpuKeys(TypedDict, total=False):
    kind: Literal['tpu']
    """Google TPU."""
    model: Required[Literal['v4', 'v5e', 'v5p', 'v6e', '7x'] | str | int]
    """The generation: v4, v5e, v5p, v6e or 7x."""
    topology: Required[str | int]
    """The chips of one slice, such as 4x4 (v5e, v6e) or 2x2x4 (the others)."""
    chips_per_host: int | None
    """Only 2x4 has a choice: one host of 8 chips (the default), or two of 4."""
    multislice: bool
    """Run one job across all the group's slices."""
    placement_policy: str | int | None
    """The Compute Engine workload policy of the pools, which multi-host 7x has."""

class TracingConfigKeys(TypedDict, total=False):
    enabled: bool | Output[Any] | None
    """Whether requests are traced."""
    exporter_import_path: str | Output[Any] | None
    """A function that gives the span processors."""
    sampling_ratio: float | Output[Any] | None
    """The share that is traced."""

class UpdateKeys(TypedDict, total=False):
    strategy: Literal['rolling', 'recreate', 'manual']
    """`rolling`, `recreate` (a changed group all at once) or `manual` (report only)."""
    max_unavailable: int | str
    """Slices of a group down at once: a number, or a percentage, rounded down. Without `max_surge` it is at least 1, and with it the default is 0."""
    max_surge: int | str
    """Extra slices that start before stale ones go: a number, or a percentage, rounded up."""
    allow: Literal['workers', 'all', 'none'] | Sequence[str]
    """Whose running pods an update may stop: `workers`, `all`, `none`, or names."""
    when_busy: Literal['proceed', 'wait', 'refuse']
    """What to do about a slice that has work on it: `refuse`, `wait` or `proceed`. By default, work that `drain_seconds` lets finish does not count."""
    busy_timeout_seconds: int
    """How long `wait` waits for a slice. Then `up` fails, and the slice runs on."""
    drain_seconds: int | None
    """How long the work on a stopping worker gets to finish. Needs Ray 2.57."""

class UvKeys(TypedDict, total=False):
    packages: Required[Sequence[str | Output[Any]] | Output[Any]]
    """Requirements, one to an item."""
    uv_check: bool | Output[Any] | None
    """Run `uv pip check` afterwards."""
    uv_version: str | Output[Any] | None
    """The uv to use, such as `==0.8.0`."""
    uv_pip_install_options: Sequence[str | Output[Any]] | Output[Any] | None
    """Options of `uv pip install`."""

class ValueFromKeys(TypedDict, total=False):
    value_from: Required[Mapping[str, Any] | core.EnvVarSourceArgs | core.EnvVarSourceArgsDict]
    """The source, as in Kubernetes."""

class WaitKeys(TypedDict, total=False):
    timeout_seconds: int
    """How long to go on without any progress."""

class WorkerGroupKeys(TypedDict, total=False):
    image: str | int | Output[str | int | None] | None
    """The Ray image. Default: derived from `ray_version`."""
    image_pull_policy: Literal['Always', 'IfNotPresent', 'Never'] | None
    """When the Ray image is pulled."""
    image_pull_secrets: Sequence[str | int | Output[str | int | None]]
    """Names of registry Secrets."""
    env: Mapping[str, str | int | SecretRef | SecretRefKeys | Mapping[str, Any] | ConfigSecret | ConfigSecretKeys | ValueFrom | ValueFromKeys | Output[str | int | None]]
    """Variables: text, `{secret, key}`, `{config_secret}`, `{value_from}` or an Output."""
    env_order: Sequence[str]
    """Variables that render first, in this order. The rest follow by name."""
    env_from: Sequence[Mapping[str, Any] | core.EnvFromSourceArgs | core.EnvFromSourceArgsDict]
    """Sources of variables, as in Kubernetes."""
    working_dir: str | int | None
    """The Ray container's working directory."""
    volumes: Sequence[Mapping[str, Any] | core.VolumeArgs | core.VolumeArgsDict]
    """Volumes, as in Kubernetes."""
    volume_mounts: Sequence[Mapping[str, Any] | core.VolumeMountArgs | core.VolumeMountArgsDict]
    """The Ray container's mounts, as in Kubernetes."""
    shm_size: str | int | None
    """The size of `/dev/shm`, which holds Ray's object store and counts as the pod's memory. Default: the Ray container's memory."""
    lifecycle: Mapping[str, Any] | core.LifecycleArgs | core.LifecycleArgsDict
    """The Ray container's hooks, as in Kubernetes."""
    init_containers: Sequence[Mapping[str, Any] | core.ContainerArgs | core.ContainerArgsDict]
    """Containers that run before Ray starts, as in Kubernetes."""
    sidecars: Sequence[Mapping[str, Any] | core.ContainerArgs | core.ContainerArgsDict]
    """Containers that run beside Ray's, as in Kubernetes."""
    service_account: str | int | Output[str | int | None] | None
    """The pods' ServiceAccount."""
    automount_service_account_token: bool | None
    """Whether the ServiceAccount's token is mounted. The autoscaler needs it."""
    security_context: Mapping[str, Any] | core.SecurityContextArgs | core.SecurityContextArgsDict
    """The Ray container's security context, as in Kubernetes."""
    pod_security_context: Mapping[str, Any] | core.PodSecurityContextArgs | core.PodSecurityContextArgsDict
    """The pods' security context, as in Kubernetes."""
    pod_labels: Mapping[str, str | int]
    """Labels of the pods."""
    pod_annotations: Mapping[str, str | int]
    """Annotations of the pods."""
    node_selector: Mapping[str, str | int]
    """Labels that the node must have."""
    tolerations: Sequence[Mapping[str, Any] | core.TolerationArgs | core.TolerationArgsDict]
    """Tolerations, as in Kubernetes."""
    affinity: Mapping[str, Any] | core.AffinityArgs | core.AffinityArgsDict
    """Affinity, as in Kubernetes. It adds to what an accelerator needs."""
    topology_spread_constraints: Sequence[Mapping[str, Any] | core.TopologySpreadConstraintArgs | core.TopologySpreadConstraintArgsDict]
    """How pods spread over zones or nodes, as in Kubernetes."""
    priority_class: str | int | None
    """The pods' PriorityClass."""
    runtime_class: str | int | None
    """The pods' RuntimeClass."""
    scheduler_name: str | int | None
    """The scheduler that places the pods."""
    scheduling_gates: Sequence[Mapping[str, Any] | core.PodSchedulingGateArgs | core.PodSchedulingGateArgsDict]
    """Gates that hold a pod back until a controller lifts them, as in Kubernetes."""
    host_network: bool | None
    """Use the node's network."""
    host_ipc: bool | None
    """Use the node's IPC namespace."""
    host_pid: bool | None
    """Use the node's process namespace."""
    share_process_namespace: bool | None
    """Let a pod's containers see each other's processes."""
    host_aliases: Sequence[Mapping[str, Any] | core.HostAliasArgs | core.HostAliasArgsDict]
    """Entries for `/etc/hosts`, as in Kubernetes."""
    dns_policy: Literal['ClusterFirst', 'ClusterFirstWithHostNet', 'Default', 'None'] | None
    """How the pods resolve names."""
    dns_config: Mapping[str, Any] | core.PodDNSConfigArgs | core.PodDNSConfigArgsDict
    """Further DNS settings, as in Kubernetes."""
    restart_policy: Literal['Always', 'OnFailure', 'Never'] | None
    """Whether the kubelet restarts a container that has ended."""
    termination_grace_period_seconds: int | None
    """How long a stopping pod has until it is killed. Default: 30, or `update.drain_seconds` + 15."""
    restart_token: str | int | None
    """Any new value restarts these pods."""
    accelerator: Tpu | TpuKeys | Mapping[str, Any] | NvidiaGpu | NvidiaGpuKeys | AmdGpu | AmdGpuKeys | Neuron | NeuronKeys | Gaudi | GaudiKeys | CustomAccelerator | CustomAcceleratorKeys | None
    """The chips of each pod."""
    cpu: str | float | Size | SizeKeys | Mapping[str, Any] | None
    """One value, or `{request, limit}`. Default: 2, or what fits the accelerator's host."""
    memory: str | float | Size | SizeKeys | Mapping[str, Any] | None
    """One value, or `{request, limit}`. Default: 8Gi, or what fits the accelerator's host."""
    extended_resources: Mapping[str, str | float | Size | SizeKeys | Mapping[str, Any]]
    """Further resources: one value each, or `{request, limit}`."""
    resource_claims: Sequence[Mapping[str, Any] | core.PodResourceClaimArgs | core.PodResourceClaimArgsDict]
    """The pod's claims on devices, as in Kubernetes. The Ray container gets each."""
    ray_start_params: Mapping[str, Any]
    """Flags of `ray start`, without the dashes. Mappings and lists become JSON."""
    ray_start_params_verbatim: Mapping[str, str | int]
    """Flags whose values reach the shell unquoted, so that it expands `$POD_IP` and the like."""
    ray_resources: Mapping[str, float | str]
    """Resources that each pod offers to Ray's scheduler."""
    ray_labels: Mapping[str, str | int]
    """Labels of the Ray nodes. Needs Ray 2.45."""
    container_name: str | int
    """The name of the Ray container."""
    command: Sequence[str | int]
    """The Ray container's command. KubeRay runs it and then `ray start`, unless it holds `ray start` itself."""
    args: Sequence[str | int]
    """The arguments of `command`."""
    ports: Sequence[Mapping[str, Any] | core.ContainerPortArgs | core.ContainerPortArgsDict]
    """The Ray container's ports, as in Kubernetes. On the head they add to Ray's own."""
    startup_probe: Mapping[str, Any] | core.ProbeArgs | core.ProbeArgsDict
    """The Ray container's, as in Kubernetes."""
    readiness_probe: Mapping[str, Any] | core.ProbeArgs | core.ProbeArgsDict
    """Replaces KubeRay's, as in Kubernetes."""
    liveness_probe: Mapping[str, Any] | core.ProbeArgs | core.ProbeArgsDict
    """Replaces KubeRay's, as in Kubernetes."""
    defaults: bool | None
    """Whether these pods get derived sizes, placement and variables. Default: the cluster's."""
    pod_template: Mapping[str, Any] | core.PodTemplateSpecArgs | core.PodTemplateSpecArgsDict | core.PodTemplateSpecPatchArgs | core.PodTemplateSpecPatchArgsDict
    """Escape hatch: a pod template, merged over the rendered one as Kubernetes would."""
    name: str | int
    """Identifies the group: a new name is a new group."""
    replicas: int | None
    """Slices. Default: `min_replicas`, else 1. When autoscaled, the first count only."""
    min_replicas: int | None
    """The fewest slices. Default: 0 beside `max_replicas`."""
    max_replicas: int | None
    """The most slices. Without it the count is fixed."""
    num_of_hosts: int | None
    """Pods in a slice. Default: the TPU's, else 1."""
    capacity: Literal['on-demand', 'spot', 'reservation', 'flex-start'] | Capacity | CapacityKeys | Mapping[str, Any] | None
    """On-demand, spot, a reservation or flex-start."""
    node_pool: bool | NodePool | NodePoolKeys | Mapping[str, Any]
    """Give the group nodes of its own: a Karpenter NodePool, or on `gke` a ComputeClass."""
    evictable: bool | None
    """Whether Karpenter and the cluster autoscaler may evict its pods to save nodes. Default: no if a slice has several hosts, unless they are spot nodes."""
    idle_timeout_seconds: int | None
    """Overrides the autoscaler's, which must be v2."""
    slice_dns: bool
    """Give each host a stable name, through a Service of its own."""
    update: GroupUpdate | GroupUpdateKeys | Mapping[str, Any] | None
    """Overrides the cluster's `update`."""
