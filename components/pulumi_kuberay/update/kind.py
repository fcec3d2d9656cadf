"""What differs between a cluster, a job and a service. The flow asks a `Kind`, and never which one it has."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar

from ..faults import Fault
from ..k8s.client import Client
from ..objects import Json, Object
from ..observed.pods import Pod
from ..observed.snapshot import Snapshot
from ..observed.work import Work
from ..plan import Plan, Policy
from ..plan.decision import Decision
from ..plan.replacement import Replacement
from ..spec.base import Model
from ..spec.deferred import Deferred
from .guard import Guard
from .preflight import Check
from .state import object_type

Report = Callable[[str], None]
"""Shows a line of progress. It is called every second or so, and raises to end the work."""


class AnyRendered(Protocol):
    @property
    def spec(self) -> Any: ...
    @property
    def source(self) -> Any: ...
    @property
    def cr(self) -> Json: ...
    @property
    def companions(self) -> Sequence[Json]: ...
    @property
    def warnings(self) -> Sequence[Fault]: ...


class AnySnapshot(Protocol):
    @property
    def cr(self) -> Object: ...
    @property
    def uid(self) -> str | None: ...
    @property
    def pods(self) -> Sequence[Pod]: ...
    @property
    def own_pods(self) -> Sequence[Pod]: ...
    def with_work(self, read: Callable[[Snapshot], Work]) -> Self: ...


S = TypeVar("S", bound=AnySnapshot)
D = TypeVar("D", bound=Decision)


@dataclass(frozen=True)
class Past:
    """What the state remembers of earlier updates of this object, on this server."""

    last_applied: Json | None = None
    object: Object = field(default_factory=dict)
    started: Json = field(default_factory=dict)
    rollout: Json = field(default_factory=dict)


@dataclass(frozen=True)
class Context(Generic[S, D]):
    """An update that is under way. `api` has been proved to reach the provider's object."""

    api: Client
    declared: Json
    spec: Any
    snapshot: S | None
    """What the decision rests on."""
    decision: D
    writes: bool
    guard: Guard
    report: Report
    info: Callable[[str], None]
    """Shows a message that stays."""
    secrets: Collection[str] = field(repr=False)
    """The stack's secret values, which no message may show."""


class Kind(ABC, Generic[S, D]):
    name: ClassVar[str]
    key: ClassVar[str]
    """Its key in the stack config."""
    model: ClassVar[type[Model]]
    runs_once: ClassVar[bool] = False
    """Its object may go once it has run. The state remembers the run, and nothing makes the object again."""
    secret_outputs: ClassVar[Sequence[str]] = ()
    """The fields of its object that the state has to encrypt."""
    checks: ClassVar[Sequence[Check]] = ()
    """Preflight checks beside those of every kind."""

    @property
    def plural(self) -> str:
        return f"{self.name.lower()}s"

    @property
    def type(self) -> str:
        """The Pulumi type of the custom resource."""
        return object_type(self.name)

    # Render

    @abstractmethod
    def render(self, spec: object, name: str, supply: Callable[[Deferred], object] | None) -> AnyRendered: ...

    @abstractmethod
    def policy(self, spec: Any, environ: Mapping[str, str]) -> Policy: ...

    @abstractmethod
    def cluster_of(self, cr: Object) -> Object | None:
        """The RayCluster that an object is, or has KubeRay make."""

    @abstractmethod
    def services_of(self, cr: Object) -> Sequence[str]:
        """The Services that KubeRay names after the object."""

    @abstractmethod
    def rewritten(self, sent: Object, spec: Json) -> str | None:
        """Why the spec that the program's transforms have left cannot be written."""

    # Snapshot

    @abstractmethod
    def snapshot(self, api: Client, name: str, declared: Json | None = None) -> S | None:
        """`declared` is given unless the object is about to be deleted."""

    @abstractmethod
    def assumed(self, cr: Json) -> S:
        """What runs if an object that we cannot read is as it was declared or recorded."""

    # Decide

    @abstractmethod
    def plan_if_settled(self, spec: Any, declared: Json, snapshot: S | None, past: Past) -> Plan | None:
        """The plan of a run that has nothing to write, to repair or to wait for. None for any other run."""

    @abstractmethod
    def decide(
        self, declared: Json, snapshot: S | None, policy: Policy, past: Past, replaced: Replacement | None
    ) -> D:
        """With `replaced`, the snapshot is of an object that makes way for the declared one."""

    def trial_write(self, decision: D) -> Json | None:
        """The object for a dry run of the write."""
        return decision.desired

    # Act

    @abstractmethod
    def prepare(self, context: Context[S, D]) -> None:
        """Do what must precede the write."""

    @abstractmethod
    def converge(self, context: Context[S, D], live: Json) -> tuple[S | None, str]:
        """Roll out or wait, from the written object. Returns what runs then, and a line about it."""

    # Outputs

    @abstractmethod
    def outputs(self, declared: Json, snapshot: S | None, pending: D | None) -> Json:
        """`pending` is an update that a preview has planned, and that has not happened."""

    def repeats(self, old: Json, declared: Json) -> bool:
        """Whether the declared object would do again what one of another name has done."""
        return False

    def record(self, declared: Json, written: Json) -> Json:
        """What the state has to remember of a run. `written` is the metadata of the provider's object."""
        return {}
