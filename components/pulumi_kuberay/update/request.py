"""What a program asks of an update."""

import threading
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from ..faults import KubeRayError
from ..objects import Json
from ..plan import Plan
from .connection import Connection
from .kind import Kind, Report
from .state import Records, Resources, components_in, name_of


@dataclass(frozen=True, eq=False)
class Member:
    """One of our components."""

    resource_name: str
    kind: str
    object_name: str
    is_retained: bool = False
    is_protected: bool = False
    has_dependencies: bool = False


class Program:
    """What the components of one run know of each other, and of the stack."""

    def __init__(
        self,
        read_state: Callable[[str | None], Resources],
        *,
        is_inline: bool = False,
        is_served: bool = False,
    ) -> None:
        """`read_state` takes `project/stack`, or None for this stack. It reads all of it, or raises."""
        self.read_state, self.is_inline = read_state, is_inline
        self.is_served = is_served
        """A provider makes the components. Each joins only once its inputs and dependencies are there."""
        self.spell: Callable[[str], str] = str
        """Gives a message with the keys in it as the program spells them."""
        self.members: list[Member] = []
        self.claims: dict[tuple[str, ...], str] = {}
        """By server, namespace, kind and name: the URN of the first component that needs that object."""
        self.secrets: set[str] = set()
        """The values of the config's secrets, and of the secret Outputs in our specs."""
        self.namespace_locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._state: Resources | KubeRayError | None = None
        self._reading = threading.Lock()

    @property
    def state(self) -> Resources:
        """This stack's, read once, before any of our components has written."""
        with self._reading:
            if self._state is None:
                try:
                    self._state = self.read_state(None)
                except KubeRayError as error:
                    self._state = error
        if isinstance(self._state, KubeRayError):
            raise self._state
        return self._state

    def leaving(self, member: Member) -> list[Records]:
        """The components of a member's kind that the state has, and that no other member accounts for."""
        others = [each for each in self.members if each is not member and each.kind == member.kind]
        return [
            records
            for records in components_in(self.state, member.kind)
            if not any(
                each.resource_name == name_of(records.urn) or each.object_name == records.object_name
                for each in others
            )
        ]


class Console(Protocol):
    """What the user sees of an update."""

    def expect(self, plan: Plan) -> None:
        """The plan to save beside a refusal that comes before any plan is shown."""

    def show(self, plan: Plan) -> None: ...

    def save(self, plan: Plan) -> None:
        """Leave the plan for a pipeline, if one has asked for it."""

    def info(self, message: str) -> None: ...

    def warn(self, message: str) -> None: ...

    def status(self, line: str) -> None:
        """Put a line on the component's row, in place of the last."""

    def progress(self) -> Report: ...


@dataclass(frozen=True)
class Request:
    kind: Kind[Any, Any]
    spec: Any
    cr: Json
    """As the spec renders. It lacks a namespace if that is left to the provider."""
    companions: Sequence[Json]
    """A Secret is here without its data."""
    urn: str
    member: Member
    program: Program
    connection: Connection
    console: Console
    environ: Mapping[str, str]
    is_preview: bool
    may_be_transformed: Callable[[], bool]
    """Whether the program has transforms, which may edit the object on its way to the provider."""
