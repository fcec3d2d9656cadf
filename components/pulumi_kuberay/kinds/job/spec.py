"""`JobSpec`: a command that runs once, on a cluster of its own or on one that exists."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, Unpack

from pydantic import AfterValidator, Field, PlainValidator, model_validator

from ...faults import NO_VALUE, Fault
from ...spec import kubernetes as k8s
from ...spec.base import Model, refuse_all
from ...spec.cluster import ClusterSpec
from ...spec.groups import PodDefaults
from ...spec.options import KubeRay, QueueSetting, Wait, read_switch, shorthand
from ...spec.sizes import Cpu, Memory
from ...spec.values import (
    TAKES_OUTPUT,
    Count,
    InPython,
    KubeObject,
    LateName,
    LateNamespace,
    PositiveCount,
    Text,
    Word,
    is_output,
)
from ..workload.document import document_of
from ..workload.runtime_env import RuntimeEnv
from ..workload.spec import LateText, WorkloadSpec

if TYPE_CHECKING:
    from ... import keywords

SubmissionMode = Literal["HTTPMode", "K8sJobMode", "SidecarMode", "InteractiveMode"]
# Pulumi and YAML disagree on whether 1 is 1.0.
_Amount = Annotated[
    float, Field(ge=0, allow_inf_nan=False), AfterValidator(lambda n: int(n) if n.is_integer() else n)
]


class JobWait(Wait):
    """What `up` waits for. A job that runs is progress, however long it takes."""

    until: Literal["succeeded", "running"] = Field(default="succeeded", description="When `up` ends.")

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.JobWaitKeys]) -> None: ...


class ExistingCluster(Model):
    """A RayCluster that the job does not own."""

    name: LateName = Field(description="Its name.")
    namespace: LateNamespace | None = Field(default=None, description="Its namespace, and so the job's.")

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.ExistingClusterKeys]) -> None: ...


class Submitter(PodDefaults):
    """The pod that submits the job under `K8sJobMode`.

    It starts from the head's image, pull secrets, ServiceAccount, security contexts, node selector,
    tolerations and priority class.
    """

    container_name: Word = Field(default="ray-job-submitter", description="The name of its container.")
    command: Sequence[Text] = Field(default=(), description="Replaces KubeRay's `ray job submit`.")
    args: Sequence[Text] = Field(default=(), description="The arguments of `command`.")
    cpu: Cpu | None = Field(default=None, description="One value, or `{request, limit}`. Default: 500m to 1.")
    memory: Memory | None = Field(default=None, description="The same. Default: 200Mi to 1Gi.")
    backoff_limit: Count | None = Field(default=None, description="Retries of this pod. KubeRay's is 2.")
    pod_template: k8s.PodTemplateSpec = Field(
        default={}, description="Escape hatch: a pod template, merged over the rendered one."
    )

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.SubmitterKeys]) -> None: ...


class DeletionRule(Model):
    """What KubeRay deletes after one outcome of the job. It needs KubeRay 1.5."""

    policy: Literal["DeleteWorkers", "DeleteCluster", "DeleteSelf", "DeleteNone"] = Field(
        description="What goes. `DeleteSelf` is the RayJob, with its cluster."
    )
    job_status: Literal["SUCCEEDED", "FAILED"] | None = Field(default=None, description="The job's outcome.")
    job_deployment_status: Literal["Failed"] | None = Field(
        default=None, description="Instead, any failure of the RayJob, a deadline included. From 1.6."
    )
    ttl_seconds: Count | None = Field(default=None, description="How long after the end. Default: at once.")

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.DeletionRuleKeys]) -> None: ...

    @model_validator(mode="after")
    def _has_one_outcome(self) -> Self:
        if (self.job_status is None) == (self.job_deployment_status is None):
            problem = "or else job_deployment_status is required"
            refuse_all(self, [Fault("job_status", NO_VALUE, problem, "give just one of them")])
        return self


def _read_existing(value: Any) -> ExistingCluster:
    if isinstance(value, Mapping | ExistingCluster):
        return ExistingCluster.model_validate(value)
    if not is_output(value) and is_output(getattr(value, "gcs_address", None)):  # A RayCluster component.
        return ExistingCluster.model_validate({"name": value.name, "namespace": value.namespace})
    return ExistingCluster.model_validate({"name": value})


if TYPE_CHECKING:
    JobWaitSetting = bool | JobWait | Mapping[str, Any]
    OnCluster = Any
else:
    JobWaitSetting = Annotated[Any, shorthand(JobWait, bool, read_switch)]
    OnCluster = Annotated[
        Any,
        PlainValidator(_read_existing, json_schema_input_type=str | ExistingCluster),
        TAKES_OUTPUT,
        InPython("RayCluster"),
    ]


class JobSpec(WorkloadSpec):
    """A RayJob. It runs once for each change of its entrypoint, runtime env, cluster or `rerun_token`."""

    never_blank = ("cluster", "on_cluster", "queue")

    entrypoint: LateText | None = Field(default=None, description="A shell command, run on the head.")
    entrypoint_verbatim: LateText | None = Field(
        default=None, description="Instead, text that KubeRay pastes unquoted into the submitter's shell."
    )
    runtime_env: Annotated[Mapping[str, Any], document_of(RuntimeEnv)] = Field(
        default={}, description="Its code, packages and variables."
    )
    entrypoint_num_cpus: _Amount | None = Field(
        default=None, description="CPUs that the entrypoint reserves."
    )
    entrypoint_num_gpus: _Amount | None = Field(default=None, description="GPUs that it reserves.")
    entrypoint_resources: Mapping[str, _Amount] = Field(
        default={}, description="Other resources of Ray. With any of the three it may run on a worker."
    )
    cluster: ClusterSpec | None = Field(default=None, description="A cluster that is made for the job.")
    on_cluster: OnCluster | None = Field(
        default=None, description="Instead, one that exists: its name, or a `RayCluster` component."
    )
    kuberay: KubeRay | None = Field(
        default=None, description="With `on_cluster`, the operator. Otherwise `cluster.kuberay` says it."
    )
    rerun_token: Text | None = Field(default=None, description="Any new value runs the job again.")
    submission_mode: SubmissionMode = Field(
        default="HTTPMode", description="Who submits the job. Under `HTTPMode` the operator does."
    )
    submitter: Submitter | None = Field(default=None, description="Its pod, under `K8sJobMode`.")
    job_id: Word | None = Field(
        default=None, description="Ray's id for the run. Default: a new one for each."
    )
    job_metadata: Mapping[str, Text] = Field(default={}, description="Text that Ray keeps with the job.")
    backoff_limit: Count | None = Field(
        default=None, description="Retries after a failure, each on a new cluster. Default: 0."
    )
    deadline_seconds: PositiveCount | None = Field(
        default=None, description="Each attempt fails after this long, the start of its cluster included."
    )
    pre_running_deadline_seconds: PositiveCount | None = Field(
        default=None, description="The job fails unless it runs by then. It needs KubeRay 1.6."
    )
    suspend: bool | None = Field(
        default=None, description="Stop the job and its cluster. Once resumed, it runs from its start."
    )
    keep_cluster: bool = Field(default=False, description="Leave the job's cluster running when it ends.")
    ttl_seconds_after_finished: Count | None = Field(
        default=None, description="How long the cluster outlives the job. Default: 0."
    )
    deletion_rules: Sequence[DeletionRule] = Field(
        default=(), description="Instead, what goes after each outcome. What no rule deletes stays."
    )
    queue: QueueSetting | None = Field(
        default=None, description="Kueue's LocalQueue: a name, or a mapping with `name`."
    )
    wait: JobWaitSetting = Field(
        default=True, description="`{until, timeout_seconds}`, or `false` to end once the RayJob is made."
    )
    raw_spec: KubeObject = Field(
        default={}, description="Escape hatch: merged last over the RayJob's `spec`."
    )

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.JobSpecKeys]) -> None: ...
