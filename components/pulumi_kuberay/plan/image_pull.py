"""Which new images are tried before pods stop for them, and the Job that tries one."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ..manifest.raycluster import GroupSpec, group_specs_of, is_autoscaled
from ..manifest.revision import PREFIX
from ..objects import Json, Object, dig, present
from ..observed.groups import is_running, pods_of
from ..observed.pod_json import PodJson
from ..observed.pods import Pod
from ..observed.readiness import CANNOT_PULL, NotReady, why_not_ready
from .successors import Placements, Succession

LABEL = f"{PREFIX}image-pull"
_CONTAINER = "pull"
# The kubelet's reasons for a container that has its image, and has failed to start.
_AFTER_THE_PULL = ("CreateContainerConfigError", "CreateContainerError", "RunContainerError")
_SECONDS_TO_READ_THE_RESULT = 20
_OF_THE_POD = ("imagePullSecrets", "securityContext", "tolerations")


@dataclass(frozen=True)
class Pull:
    group: GroupSpec
    container: Json
    node: str
    """One on which the group runs today, so that the pod needs no scheduler and no new node."""
    has_moved: bool
    """The new pods may run on other nodes, which may have another architecture."""

    @property
    def image(self) -> str:
        return str(self.container["image"])

    def job(self, cluster: str, seconds: int) -> Json:
        """A Job and not a bare pod, because Kubernetes removes it by itself if we are killed."""
        container = present(
            name=_CONTAINER,
            image=self.image,
            imagePullPolicy=self.container.get("imagePullPolicy"),
            command=["true"],
            resources={"requests": {"cpu": "0", "memory": "0"}},
            securityContext=self.container.get("securityContext"),
        )
        pod = present(
            **{key: self.group.pod.get(key) for key in _OF_THE_POD},
            serviceAccountName=self.group.pod.get("serviceAccountName"),  # It may hold pull Secrets.
            automountServiceAccountToken=False,
            nodeName=self.node,
            restartPolicy="Never",
            terminationGracePeriodSeconds=0,
            containers=[container],
        )
        labels = {LABEL: cluster}
        return {
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": {"generateName": f"{cluster[:45]}-pull-", "labels": labels},
            "spec": {
                "backoffLimit": 0,
                "activeDeadlineSeconds": seconds,
                "ttlSecondsAfterFinished": _SECONDS_TO_READ_THE_RESULT,
                "template": {"metadata": {"labels": labels}, "spec": pod},
            },
        }


def pulls(
    declared: Object, running: Object, pods: Sequence[Pod], successions: Sequence[Succession]
) -> list[Pull]:
    """One for each image that no pod runs yet, if the head or several slices stop for it."""
    known = {container["image"] for pod in pods if pod.running for container in pod.containers}
    for group in group_specs_of(running):
        known |= {container.get("image") for container in group.pod.get("initContainers") or ()}
    groups, placements = (
        {group.name: group for group in group_specs_of(declared)},
        Placements(running, declared),
    )
    found: dict[str, Pull] = {}
    slices: Counter[str] = Counter()
    for each in successions:
        group, running_slices = groups[each.group], list(filter(is_running, each.stopping))
        # Broken slices stop first, and a node that is down would never answer.
        ready_first = sorted(pods_of(running_slices), key=lambda pod: not pod.ready)
        node = next((pod.node for pod in ready_first if pod.node), None)
        for image, container in {c.get("image"): c for c in _containers(declared, group)}.items():
            if node and image and image not in known and container.get("imagePullPolicy") != "Never":
                slices[image] += len(running_slices)
                if image not in found:
                    found[image] = Pull(group, container, node, placements.has_moved(group, each.predecessor))
    return [pull for image, pull in found.items() if pull.group.is_head or slices[image] > 1]


def has_image(pod: PodJson) -> bool:
    for container in pod.get("status", {}).get("containerStatuses", ()):
        state = container.get("state", {})
        has_ended = "terminated" in state and state["terminated"].get("reason") != "ContainerStatusUnknown"
        if container["name"] == _CONTAINER:
            return (
                "running" in state or has_ended or state.get("waiting", {}).get("reason") in _AFTER_THE_PULL
            )
    return False


def pull_failure(pod: PodJson) -> NotReady | None:
    not_ready = why_not_ready(pod)
    return not_ready if not_ready.why.startswith(CANNOT_PULL) else None


def _containers(cr: Object, group: GroupSpec) -> list[Json]:
    autoscaler = dig(cr, "spec", "autoscalerOptions") if group.is_head and is_autoscaled(cr) else None
    return [*filter(None, [autoscaler]), *(group.pod.get("initContainers") or ()), *group.pod["containers"]]
