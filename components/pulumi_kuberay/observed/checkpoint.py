"""Work that an update has begun. It is noted on the live RayCluster, so that the next run finishes it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace

from ..manifest.revision import PREFIX, SURGE
from ..objects import Object, annotations_of

CHECKPOINT = f"{PREFIX}unfinished"


@dataclass(frozen=True)
class Checkpoint:
    """The names of the fields are stored in users' clusters."""

    rewrite: bool = False
    """The live object was prepared for a write, which has to follow whatever the config says by then."""
    emptied: Mapping[str, int] = field(default_factory=dict)
    """Removed groups that stay at zero until their pods have gone, with the counts that a revert restores."""
    awaited: Mapping[str, int] = field(default_factory=dict)
    """How many slices a group had before its rollout. An autoscaled one must have as many again."""
    workers_follow: bool = False
    """The head was deleted, and no worker from before can outlive it."""
    service: Mapping[str, str] = field(default_factory=dict)
    """A digest of what the head Service was built from, by its uid."""
    failure: str = ""
    """Why the last rollout gave up, for `status`."""
    ingress: bool = False
    """The operator made an Ingress, which it never removes."""
    workload: str | None = None
    """The uid of a Kueue Workload that was deactivated, and has to make way for a new one."""
    moved: Sequence[str] = field(default_factory=list)
    """Groups with stale pods that ask for other nodes, or for less of them, than the live template does."""

    @classmethod
    def of(cls, cr: Object) -> "Checkpoint":
        noted = json.loads(annotations_of(cr).get(CHECKPOINT) or "{}")
        return cls(**{known.name: noted[known.name] for known in fields(cls) if known.name in noted})

    @property
    def is_unfinished(self) -> bool:
        """Under `strategy: manual`, a group stays among the moved ones after a finished update."""
        return replace(self, moved=[]).annotation is not None

    @property
    def annotation(self) -> str | None:
        noted = {key: value for key, value in asdict(self).items() if value}
        return json.dumps(noted, sort_keys=True) if noted else None


def surge_of(cr: Object) -> dict[str, int]:
    """By how many slices a rollout has raised each group's counts."""
    surge: dict[str, int] = json.loads(annotations_of(cr).get(SURGE) or "{}")
    return surge
