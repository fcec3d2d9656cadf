"""What an update of any kind comes to. Each kind has a pure function that returns one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ..objects import Json
from ..observed.pods import Pod
from .changes import Plan
from .successors import Succession


@dataclass(frozen=True)
class Decision:
    plan: Plan
    desired: Json | None = None
    """The object as it is to be. None for a job that has run, and whose RayJob has gone."""
    refusal: str | None = None
    is_written: bool = False
    """The live object is the desired one already."""
    replaces: bool = False
    """The live object has to go first."""
    is_certain: bool = True
    """False where that depends on a value that is unknown at preview."""
    stops: Sequence[Pod] = ()
    """The running pods that the update stops, and that the guard is asked about."""
    stops_everything: bool = False
    """They all stop before the operator has had to make a single successor."""
    successions: Sequence[Succession] = ()
    """Those of `stops` that make way for new pods, by the group that starts."""
    waiting: Mapping[str, str] = field(default_factory=dict)
    """By group, the work that has to end before the write."""

    @property
    def write(self) -> Json | None:
        return None if self.is_written else self.desired
