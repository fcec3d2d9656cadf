"""The user's say in an update: at what pace, whose pods, and how long to wait."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, get_args

from ..faults import Fault, SpecError, suggest
from ..spec import HEAD, ClusterSpec, Update, Wait
from ..spec.update import WhenBusy

ALLOW_VARIABLE = "PULUMI_KUBERAY_ALLOW"
WHEN_BUSY_VARIABLE = "PULUMI_KUBERAY_WHEN_BUSY"
PREFLIGHT_VARIABLE = "PULUMI_KUBERAY_PREFLIGHT"


@dataclass(frozen=True)
class Policy:
    update: Update = field(default_factory=Update)
    """For the head, and for a group that the program no longer declares."""
    group_updates: Mapping[str, Update] = field(default_factory=dict)
    allow_once: Collection[str] = ()
    groups: Collection[str] = ()
    """The names that mean a group in `update.allow`, even if they are keywords too."""
    preflight_only_warns: bool = False
    successor_first: Collection[str] = ()
    """The groups for which preflight cannot tell whether the new pods get nodes."""
    indexing: bool = False
    wait: bool = True
    timeout_seconds: int = 900

    @classmethod
    def of(cls, spec: ClusterSpec, environ: Mapping[str, str]) -> "Policy":
        when_busy = _choice(environ, WHEN_BUSY_VARIABLE, get_args(WhenBusy))

        def effective(update: Update) -> Update:
            changes: dict[str, Any] = {"when_busy": when_busy} if when_busy else {}
            if update.max_surge and "max_unavailable" not in update.model_fields_set:
                changes["max_unavailable"] = 0
            return update.model_copy(update=changes) if changes else update

        return cls(
            update=effective(spec.update),
            group_updates={group.name: effective(spec.update_of(group)) for group in spec.groups},
            allow_once=environ.get(ALLOW_VARIABLE, "").replace(",", " ").split(),
            groups={group.name for group in spec.groups},
            preflight_only_warns=_choice(environ, PREFLIGHT_VARIABLE, ("refuse", "warn")) == "warn",
            indexing=spec.kuberay.indexing,
            wait=spec.wait is not False,
            timeout_seconds=(spec.wait if isinstance(spec.wait, Wait) else Wait()).timeout_seconds,
        )

    @property
    def allow(self) -> str | Collection[str]:
        return self.update.allow

    @property
    def stop_timeout_seconds(self) -> int:
        """How long the whole cluster may take to stop. Time spent draining is no lack of progress."""
        drains = (update.drain_seconds or 0 for update in self.group_updates.values())
        return self.timeout_seconds + max(drains, default=0)

    @property
    def minds_work(self) -> bool:
        """Whether a busy slice of any group holds an update back."""
        return any(each.when_busy != "proceed" for each in (self.update, *self.group_updates.values()))

    @property
    def asks_for_ray(self) -> bool:
        """Whether the user has written a `when_busy` that needs Ray to be read."""
        updates = (self.update, *self.group_updates.values())
        return any("when_busy" in each.model_fields_set and each.when_busy != "proceed" for each in updates)

    def trusts_drain(self, group: str) -> bool:
        """Whether work that ends within a drain is no reason to refuse. That is so only by default."""
        update = self.update_of(group)
        return bool(update.drain_seconds) and "when_busy" not in update.model_fields_set

    def knowing(self, groups: Iterable[str]) -> "Policy":
        """The same policy for a cluster that has these groups, some of which the update may remove."""
        return replace(self, groups={*self.groups, *groups})

    def update_of(self, group: str) -> Update:
        return self.group_updates.get(group, self.update)

    def is_manual(self, group: str) -> bool:
        return self.update_of(group).strategy == "manual"

    def max_surge(self, group: str, slices: int) -> int:
        return self.update_of(group).surge_of(slices)

    def max_unavailable(self, group: str, slices: int) -> int:
        """A percentage is rounded down. Without a surge, one slice may always be down."""
        limit = self.update_of(group).max_unavailable
        number = limit if isinstance(limit, int) else slices * int(limit[:-1]) // 100
        return number if self.max_surge(group, slices) else max(number, 1)

    def allows(self, group: str) -> bool:
        """Whether a group's running pods may be stopped."""
        is_keyword = isinstance(self.allow, str)
        names = {*self.allow_once, *(() if is_keyword else self.allow)}
        keywords = {name for name in names if name not in self.groups} | (
            {self.allow} if is_keyword else set()
        )
        return group in names or "all" in keywords or ("workers" in keywords and group != HEAD)


def _choice(environ: Mapping[str, str], variable: str, choices: Collection[str]) -> str | None:
    value = environ.get(variable) or None
    if value is not None and value not in choices:
        raise SpecError([Fault(variable, value, "is not one of its values", suggest(value, choices))])
    return value
