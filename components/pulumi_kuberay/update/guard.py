"""The one point that every way of stopping a pod passes."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from ..faults import KubeRayError
from ..observed.checkpoint import Checkpoint
from ..observed.pods import Pod
from ..observed.snapshot import Snapshot
from ..observed.work import Work
from ..plan import guard
from ..plan.policy import Policy
from ..rollout.diagnosis import waiting_for
from ..spec import HEAD

ReadWork = Callable[[Snapshot], Work]


class Guard:
    def __init__(self, policy: Policy, read_work: ReadWork) -> None:
        self.policy, self._read_work = policy, read_work
        self._unreadable: Work | None = None

    def with_work(self, observed: Snapshot) -> Snapshot:
        """The snapshot, with what Ray is running now."""
        has_head = any(pod.group == HEAD and pod.ready and not pod.terminating for pod in observed.own_pods)
        if Checkpoint.of(observed.cr).workers_follow and not has_head:
            return replace(observed, work=Work())  # The work ended with the old head.
        work = self._unreadable or self._read_work(observed)
        if work.unreadable and not self.policy.minds_work:
            self._unreadable = work  # Nothing depends on it, so a silent head costs its timeout only once.
        return replace(observed, work=work)

    def permit(self, pods: Sequence[Pod], observed: Snapshot) -> None:
        """Raise unless these pods may stop now. `observed` is what was live a moment ago."""
        if not guard.at_stake(pods):
            return
        work = observed.work or self.with_work(observed).work
        if refused := guard.refusal(pods, work, self.policy):
            raise KubeRayError(refused)
        if held := guard.waiting(pods, work, self.policy):
            raise KubeRayError(
                f"work began just before the pods were to stop, so they were left running: "
                f"{waiting_for(held)}. Run `pulumi up` again"
            )
