"""One step of a rollout."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..objects import Json
from ..observed.checkpoint import Checkpoint
from ..observed.groups import Survey, pods_of
from ..observed.pods import Pod
from ..plan import guard
from .surge import Resize


@dataclass(frozen=True)
class Brakes:
    """What the rollout has learned so far that holds it back."""

    failed: Collection[str] = ()
    """Groups whose revision has proved bad. They roll no further."""
    slices: int | None = None
    """How many running slices may stop in all, while the operator has shown no sign of life."""


@dataclass(frozen=True)
class Step:
    state: Survey
    checkpoint: Checkpoint
    """To be noted on the RayCluster before anything is deleted."""
    pods: Sequence[Pod] = ()
    """Pods to delete."""
    resizes: Sequence[Resize] = ()
    """Counts to change for a surge."""
    casualties: Sequence[Pod] = ()
    """Workers that are not deleted yet, and lose their work with the head."""
    objects: Sequence[tuple[str, Json]] = ()
    """Other objects to delete, each with its plural name."""
    emptied: Sequence[str] = ()
    """Removed groups whose last pod has gone, to be taken out of the RayCluster."""
    waiting: Mapping[str, str] = field(default_factory=dict)
    """By group, the work that holds its next slice back."""
    needs_successor: bool = False
    """The operator has to answer this step with a new pod."""
    ends_full_restart: bool = False
    """Once these pods are deleted, no worker is left to follow the head."""
    drops_finalizer: bool = False
    done: bool = False

    @property
    def named(self) -> list[Pod]:
        """The pods that the resizes have the operator delete."""
        return pods_of(hosts for resize in self.resizes for hosts in resize.going)

    @property
    def stops(self) -> list[Pod]:
        """What the guard is asked about."""
        return guard.at_stake([*self.pods, *self.named, *self.casualties])

    @property
    def acts(self) -> bool:
        return any(
            (
                self.pods,
                self.resizes,
                self.objects,
                self.emptied,
                self.ends_full_restart,
                self.drops_finalizer,
            )
        )

    @property
    def afterwards(self) -> Checkpoint:
        """What is still unfinished once the step is taken."""
        noted = self.checkpoint
        return replace(
            noted,
            workers_follow=noted.workers_follow and not self.ends_full_restart,
            ingress=noted.ingress and all(plural != "ingresses" for plural, _ in self.objects),
            emptied={name: count for name, count in noted.emptied.items() if name not in self.emptied},
        )
