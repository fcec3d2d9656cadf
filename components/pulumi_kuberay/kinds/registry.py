"""The three kinds of object that this package declares, for code that takes any of them."""

from typing import Any, Final

from ..manifest import Rendered
from .cluster.kind import ClusterKind
from .job.kind import JobKind
from .service.kind import ServiceKind
from .workload.render import RenderedWorkload

AnyKind = ClusterKind | JobKind | ServiceKind
AnyRendered = Rendered | RenderedWorkload[Any]

CLUSTER: Final = ClusterKind()
JOB: Final = JobKind()
SERVICE: Final = ServiceKind()
_ALL: Final[tuple[AnyKind, ...]] = (CLUSTER, JOB, SERVICE)
KINDS: Final = {kind.name: kind for kind in _ALL}
BY_KEY: Final = {kind.key: kind for kind in _ALL}
