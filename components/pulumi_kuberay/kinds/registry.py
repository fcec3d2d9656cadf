"""The three kinds of object that this package declares, for code that takes any of them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Final

from ..manifest.render import Rendered, render
from ..spec import ClusterSpec
from ..spec.base import Model
from .job.render import render_job
from .job.spec import JobSpec
from .service.render import render_service
from .service.spec import ServiceSpec
from .workload.render import RenderedWorkload, Supply

AnyRendered = Rendered | RenderedWorkload[Any]


@dataclass(frozen=True)
class Kind:
    name: str
    key: str
    """Its key in the stack config."""
    model: type[Model]
    render: Callable[[object, str, Supply | None], AnyRendered]

    @property
    def plural(self) -> str:
        return f"{self.name.lower()}s"

    @property
    def type(self) -> str:
        """The Pulumi type of the custom resource."""
        return f"kubernetes:ray.io/v1:{self.name}"


CLUSTER: Final = Kind("RayCluster", "cluster", ClusterSpec, render)
JOB: Final = Kind("RayJob", "job", JobSpec, render_job)
SERVICE: Final = Kind("RayService", "service", ServiceSpec, render_service)
KINDS: Final = {kind.name: kind for kind in (CLUSTER, JOB, SERVICE)}
BY_KEY: Final = {kind.key: kind for kind in KINDS.values()}
