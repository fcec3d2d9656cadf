"""A plan: what an update does to running pods, by group."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ..manifest.objects import Json
from ..spec import HEAD
from .policy import ALLOW_VARIABLE, Policy

Action = Literal["add", "remove", "scale", "restart", "configure"]
Outcome = Literal["create", "same", "update", "replace", "suspend", "resume"]


@dataclass(frozen=True)
class Change:
    """One thing that happens to one group. A group that is both scaled and restarted has two."""

    group: str
    action: Action
    reasons: Sequence[str] = ()
    pods: int = 0
    slices: int = 0
    chips: int = 0
    chip_name: str = ""
    stops: int = 0
    """Existing pods that are deleted."""
    starts: int = 0
    """Pods that are made, replacements included."""
    running: int = 0
    """How many of the stopped pods are running, which is what `update.allow` is about."""
    pace: str = ""
    certain: bool = True
    """False where it depends on a value that is unknown at preview."""


@dataclass(frozen=True)
class Plan:
    name: str
    """The cluster, as namespace/name."""
    cluster: Outcome
    changes: Sequence[Change]
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()

    def to_json(self) -> Json:
        keys = ("group", "action", "pods", "slices", "chips")
        changes = [
            {key: getattr(c, key) for key in keys} | {"reasons": list(c.reasons)} for c in self.changes
        ]
        return {"cluster": self.cluster, "changes": changes}

    def refusal(self, policy: Policy, *, certain: bool = True) -> str | None:
        """Why `update.allow` forbids this plan, if it does. `certain=False` counts what may happen too."""
        if self.cluster == "suspend":
            return None
        stopped = (c.group for c in self.changes if c.running and (c.certain or not certain))
        return refusal([group for group in dict.fromkeys(stopped) if not policy.allows(group)], policy)


def refusal(groups: Sequence[str], policy: Policy) -> str | None:
    if not groups:
        return None
    if isinstance(policy.allow, str):
        current = policy.allow
        wider = "all" if HEAD in groups and policy.allow == "workers" else f"[{', '.join(groups)}]"
    else:
        current, wider = (f"[{', '.join(names)}]" for names in (policy.allow, [*policy.allow, *groups]))
    return (
        f"update.allow is {current}, which forbids stopping the running pods of {', '.join(groups)}. "
        f"To permit it, set update.allow: {wider}, or for one run {ALLOW_VARIABLE}={','.join(groups)}"
    )
