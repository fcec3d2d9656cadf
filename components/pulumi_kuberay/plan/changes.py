"""A plan: what an update does to running pods, by group."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from ..objects import Json
from ..sensitive import redact_all
from .guard import not_allowed
from .policy import Policy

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
    extra_pods: int = 0
    extra_chips: int = 0
    """What a surge runs beside the group's own pods, at most."""
    work: Mapping[str, str] = field(default_factory=dict)
    """What Ray is running on each busy slice that stops."""

    def to_json(self) -> Json:
        always = {key: getattr(self, key) for key in ("group", "action", "pods", "slices", "chips")}
        extra = {"extra_pods": self.extra_pods, "extra_chips": self.extra_chips} if self.extra_pods else {}
        return always | {"reasons": list(self.reasons)} | extra | ({"work": self.work} if self.work else {})


@dataclass(frozen=True)
class Plan:
    name: str
    """The cluster, as namespace/name."""
    cluster: Outcome
    changes: Sequence[Change]
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    jobs_at_risk: int = 0
    is_work_cut: bool = False
    """Ray cut a list short, so there may be more work than the plan names."""
    headline: str = ""
    """What happens to a job or a service. Without it, the summary counts pods."""

    def to_json(self) -> Json:
        jobs = {"jobs_at_risk": self.jobs_at_risk} if self.jobs_at_risk else {}
        summary = {"summary": self.headline} if self.headline else {}
        changes = [change.to_json() for change in self.changes]
        return dict(redact_all({"cluster": self.cluster, **summary, "changes": changes, **jobs}))

    def refusal(self, policy: Policy, *, certain: bool = True) -> str | None:
        """Why `update.allow` forbids this plan, if it does. `certain=False` counts what may happen too."""
        if self.cluster == "suspend":
            return None
        stopped = [c.group for c in self.changes if c.running and (c.certain or not certain)]
        return not_allowed(stopped, policy.knowing(change.group for change in self.changes))
