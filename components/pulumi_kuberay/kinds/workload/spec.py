"""What a RayJob and a RayService have in common: KubeRay makes a RayCluster for each, and they own it."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Unpack

from pydantic import Field, PlainValidator

from ...spec.base import Model
from ...spec.update import Allow, WhenBusy
from ...spec.values import (
    TAKES_OUTPUT,
    Annotations,
    Labels,
    LateNamespace,
    PositiveCount,
    Text,
    is_output,
    read_text,
)

if TYPE_CHECKING:
    from ... import keywords


class Guard(Model):
    """What an update may stop."""

    allow: Allow = Field(
        default="workers",
        description="`workers`, `all`, `none`, or names of groups. "
        "Stopping a running job, or a service's only cluster, needs `all`.",
    )
    when_busy: WhenBusy = Field(
        default="refuse",
        description="What to do about work of others on a cluster that stops: `refuse`, `wait` or `proceed`.",
    )
    busy_timeout_seconds: PositiveCount = Field(default=3600, description="How long `wait` waits.")

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.GuardKeys]) -> None: ...


class WorkloadSpec(Model):
    """The keys of both a job and a service."""

    name: Text | None = Field(default=None, description="The object's name. Default: the Pulumi resource's.")
    namespace: LateNamespace | None = Field(
        default=None, description="Its namespace. Default: the cluster's, else the provider's."
    )
    create_namespace: bool = Field(default=False, description="Make the namespace. `destroy` leaves it.")
    labels: Labels = Field(default={}, description="Its labels. Each new RayCluster gets them too.")
    annotations: Annotations = Field(
        default={}, description="Its annotations. Each new RayCluster gets them too."
    )
    update: Guard = Field(default_factory=Guard, description="The guard.")

    @classmethod
    def _own_path(cls, data: Mapping[str, Any]) -> str:
        return ""


if TYPE_CHECKING:
    from pulumi import Output

    LateText = str | Output[str]
else:
    LateText = Annotated[
        Any,
        PlainValidator(lambda v: v if is_output(v) else read_text(v), json_schema_input_type=str),
        TAKES_OUTPUT,
    ]
