"""When an object makes way for a new one."""

from dataclasses import dataclass

from ..objects import UNKNOWN, Object
from .restarts import FullRestart


@dataclass(frozen=True)
class Replacement:
    cause: str
    """A clause, such as `its name changes from blue to green`."""
    certain: bool = True
    """False where it depends on a value that is unknown at preview."""

    def note(self, noun: str) -> str:
        return f"The {noun} {'is' if self.certain else 'may be'} replaced, because {self.cause}"

    @property
    def full_restart(self) -> FullRestart:
        note = f"{self.note('cluster')}: the whole cluster goes down, and every job ends."
        return FullRestart(f"the cluster {'is' if self.certain else 'may be'} replaced", note, self.certain)


def moved(old: Object, new: Object) -> Replacement | None:
    """The replacement that a new name or namespace causes."""
    for key in ("name", "namespace"):
        was, now = old["metadata"].get(key), new["metadata"].get(key)
        if now == UNKNOWN:
            return Replacement(f"its {key} is not known until the update", certain=False)
        if was != now:
            return Replacement(f"its {key} changes from {was or 'the default'} to {now or 'the default'}")
    return None
