"""What the constructor of each model takes. scripts/generate_docs.py writes this file from the models."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Required, TypedDict

from pulumi import Output
from pulumi_kubernetes.core import v1 as core

from pulumi_kuberay import RayCluster
from pulumi_kuberay.spec.accelerators import AmdGpu
from pulumi_kuberay.spec.options import Auth
from pulumi_kuberay.spec.options import Autoscaler
from pulumi_kuberay.spec.accelerators import Capacity
from pulumi_kuberay.spec.cluster import ClusterSpec
from pulumi_kuberay.spec.env import ConfigSecret
from pulumi_kuberay.spec.accelerators import CustomAccelerator
from pulumi_kuberay.kinds.job.spec import ExistingCluster
from pulumi_kuberay.spec.options import FaultTolerance
from pulumi_kuberay.spec.accelerators import Gaudi
from pulumi_kuberay.spec.update import GroupUpdate
from pulumi_kuberay.kinds.workload.spec import Guard
from pulumi_kuberay.spec.groups import Head
from pulumi_kuberay.spec.options import HeadService
from pulumi_kuberay.kinds.job.spec import JobSpec
from pulumi_kuberay.kinds.job.spec import JobWait
from pulumi_kuberay.spec.options import KubeRay
from pulumi_kuberay.spec.accelerators import Neuron
from pulumi_kuberay.spec.accelerators import NvidiaGpu
from pulumi_kuberay.spec.options import Queue
from pulumi_kuberay.spec.env import SecretRef
from pulumi_kuberay.kinds.service.spec import ServeService
from pulumi_kuberay.kinds.service.spec import ServiceSpec
from pulumi_kuberay.spec.sizes import Size
from pulumi_kuberay.spec.accelerators import Tpu
from pulumi_kuberay.spec.update import Update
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

class CapacityKeys(TypedDict, total=False):
    type: Required[Literal['on-demand', 'spot', 'reservation', 'flex-start']]
    """on-demand, spot, reservation or flex-start."""
    name: str | int | None
    """The reservation's name, or on AWS its id."""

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
    runtime_env: Mapping[str, Any]
    """Ray's runtime environment, as a mapping."""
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
    backoff_limit: int | None
    """Retries after a failure, each on a new cluster. Default: 0."""
    deadline_seconds: int | None
    """The job fails after this long, the start of its cluster included."""
    keep_cluster: bool
    """Leave the job's cluster running when it ends."""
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

class NeuronKeys(TypedDict, total=False):
    kind: Literal['neuron']
    """AWS Inferentia or Trainium."""
    model: Required[Literal['Inferentia', 'Inferentia2', 'Trainium', 'Trainium2'] | str | int]
    """Inferentia, Inferentia2, Trainium or Trainium2, in any letter case."""
    count: int | None
    """Chips per pod. Default: 1, or the whole host where hosts have one size."""
    topology_key: str | None
    """A node label. The hosts of each slice are kept on nodes that share one value of it."""

class NvidiaGpuKeys(TypedDict, total=False):
    kind: Literal['nvidia']
    """NVIDIA GPU."""
    model: Literal['T4', 'L4', 'A10', 'A10G', 'L40S', 'A100', 'A100-80GB', 'H100', 'H100-MEGA', 'H200', 'RTX-PRO-6000', 'B200', 'GB200', 'GB300'] | str | int | None
    """T4, L4, A10, A10G, L40S, A100, A100-80GB, H100, H100-MEGA, H200, RTX-PRO-6000, B200, GB200 or GB300, in any letter case. Default: any, with no node selector and no accelerator type."""
    count: int | None
    """Chips per pod. Default: 1, or the whole host where hosts have one size."""
    topology_key: str | None
    """A node label. The hosts of each slice are kept on nodes that share one value of it."""
    mig: str | int | None
    """A MIG profile, such as 1g.10gb. `count` then counts partitions, by default 1."""

class QueueKeys(TypedDict, total=False):
    name: Required[str | int]
    """The LocalQueue."""
    priority_class: str | int | None
    """A WorkloadPriorityClass."""
    elastic: bool
    """Resize without re-admission, as autoscaling needs. Kueue's gate for it must be on."""
    topology: str | None
    """A level of Kueue's Topology, by its node label, within which a slice must fit. Kueue may mix up the hosts of a group with several slices, which warns."""

class SecretRefKeys(TypedDict, total=False):
    secret: Required[str | int | Output[str | int | None]]
    """Name of a Secret in the cluster's namespace."""
    key: Required[str | int]
    """Key within that Secret."""

class ServeServiceKeys(TypedDict, total=False):
    type: Literal['ClusterIP', 'NodePort', 'LoadBalancer'] | None
    """Default: that of the head's Service."""
    labels: Mapping[str, str | int]
    """Its labels."""
    annotations: Mapping[str, str | int]
    """Its annotations."""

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
    serve_config: Mapping[str, Any]
    """Serve's config file, as a mapping."""
    cluster: Required[ClusterSpec | ClusterSpecKeys | Mapping[str, Any]]
    """The cluster that serves."""
    upgrade: Literal['second-cluster', 'recreate']
    """How a new cluster takes over. `recreate` stops the old one first, which is an outage."""
    service: ServeService | ServeServiceKeys | Mapping[str, Any] | None
    """The Service that takes the requests."""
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

class UpdateKeys(TypedDict, total=False):
    strategy: Literal['rolling', 'recreate', 'manual']
    """`rolling`, `recreate` (a changed group all at once) or `manual` (report only)."""
    max_unavailable: int | str
    """Slices of a group down at once: a number, or a percentage, rounded down. Without `max_surge` it is at least 1."""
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
    idle_timeout_seconds: int | None
    """Overrides the autoscaler's, which must be v2."""
    slice_dns: bool
    """Give each host a stable name, through a Service of its own."""
    update: GroupUpdate | GroupUpdateKeys | Mapping[str, Any] | None
    """Overrides the cluster's `update`."""
