"""`JobSpec`: a command that runs once, on a cluster of its own or on one that exists."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal, Unpack

from pydantic import Field, PlainValidator

from ...spec.base import Model
from ...spec.cluster import ClusterSpec
from ...spec.options import KubeRay, QueueSetting, Wait, read_switch, shorthand
from ...spec.values import (
    TAKES_OUTPUT,
    Count,
    InPython,
    KubeObject,
    LateName,
    LateNamespace,
    PositiveCount,
    Text,
    is_output,
)
from ..workload.spec import Document, LateText, WorkloadSpec

if TYPE_CHECKING:
    from ... import keywords

SubmissionMode = Literal["HTTPMode", "K8sJobMode", "SidecarMode", "InteractiveMode"]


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
    runtime_env: Document = Field(default={}, description="Ray's runtime environment, as a mapping.")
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
    backoff_limit: Count | None = Field(
        default=None, description="Retries after a failure, each on a new cluster. Default: 0."
    )
    deadline_seconds: PositiveCount | None = Field(
        default=None, description="The job fails after this long, the start of its cluster included."
    )
    keep_cluster: bool = Field(default=False, description="Leave the job's cluster running when it ends.")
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
