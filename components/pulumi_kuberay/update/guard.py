"""The one point that every way of stopping a pod passes."""

from collections.abc import Sequence

from ..faults import KubeRayError
from ..k8s.client import Client
from ..manifest.raycluster import is_fault_tolerant
from ..observed.checkpoint import Checkpoint
from ..observed.pods import Pod
from ..observed.snapshot import Snapshot
from ..observed.work import Work
from ..plan import guard
from ..plan.policy import Policy
from ..ray.work import WorkReader
from ..rollout.diagnosis import waiting_for
from ..spec import HEAD

SECONDS_BETWEEN_READS_OF_RAY = 2


class Guard:
    def __init__(self, policy: Policy, api: Client | None) -> None:
        self.policy, self._api = policy, api
        self._ray = WorkReader(is_asked_for=policy.asks_for_ray)
        self._unreadable: Work | None = None

    def work_on(self, cluster: Snapshot) -> Work:
        """What Ray is running now."""
        has_head = any(pod.group == HEAD and pod.ready and not pod.terminating for pod in cluster.own_pods)
        if Checkpoint.of(cluster.cr).workers_follow and not has_head:
            return Work()  # The work ended with the old head.
        if self._api is None:
            return self.out_of_reach(cluster)
        work = self._unreadable or self._ray.read(
            self._api.within(cluster.cr["metadata"]["namespace"]), cluster
        )
        if work.unreadable and not (
            is_fault_tolerant(cluster.cr) or any(pod.ready for pod in cluster.own_pods)
        ):
            return Work()  # The head is dead, and no worker has outlived it.
        if work.unreadable and not self.policy.minds_work:
            self._unreadable = work  # Nothing depends on it, so a silent head costs its timeout only once.
        return work

    @staticmethod
    def out_of_reach(cluster: Snapshot) -> Work:
        return Work(unreadable="it is on the server of the former provider")

    def permit(self, pods: Sequence[Pod], observed: Snapshot) -> None:
        """Raise unless these pods may stop now. `observed` is what was live a moment ago."""
        if not guard.at_stake(pods):
            return
        work = observed.work or self.work_on(observed)
        if refused := guard.refusal(pods, work, self.policy):
            raise KubeRayError(refused)
        if held := guard.waiting(pods, work, self.policy):
            raise KubeRayError(
                f"work began just before the pods were to stop, so they were left running: "
                f"{waiting_for(held)}. Run `pulumi up` again"
            )
