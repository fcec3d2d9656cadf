"""When an object makes way for a new one."""

from ..objects import UNKNOWN, Object
from .restarts import FullRestart


def replacement(cause: str, *, certain: bool = True) -> FullRestart:
    verb = "is" if certain else "may be"
    note = f"The cluster {verb} replaced, because {cause}: the whole cluster goes down, and every job ends."
    return FullRestart(f"the cluster {verb} replaced", note, certain)


def moved(old: Object, new: Object) -> FullRestart | None:
    """The replacement that a new name or namespace causes."""
    for key in ("name", "namespace"):
        was, now = old["metadata"].get(key), new["metadata"].get(key)
        if now == UNKNOWN:
            return replacement(f"its {key} is not known until the update", certain=False)
        if was != now:
            return replacement(f"its {key} changes from {was or 'the default'} to {now or 'the default'}")
    return None
