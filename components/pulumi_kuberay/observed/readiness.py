"""Why a pod is not ready, and whether waiting can help."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta

from ..manifest.raycluster import NODE_TYPE
from .pod_json import ContainerStatus, PodJson, Terminated, condition

CRASHES_FOR_A_LOOP = 3
CANNOT_PULL = "cannot pull the image"
UNSCHEDULABLE = "unschedulable"

# What the scheduler appends to its reason, about the remedies that it has tried.
_SCHEDULERS_ASIDES = re.compile(r" (?:no new claims to deallocate|preemption:)")
# KubeRay's init container on a worker, which ends when the head answers.
_WAITS_FOR_THE_HEAD = "wait-gcs-ready"

# The kubelet's reasons for a container that has no image yet.
_UNUSABLE_IMAGE = ("InvalidImageName", "ErrImageNeverPull")
_FAILED_PULL = (
    "ErrImagePull",
    "ImagePullBackOff",
    "ImageInspectError",
    "RegistryUnavailable",
    "SignatureValidationFailed",
)
# The registry answered that it has no such image, or none for this node. Each phrase has a space, so no
# image's name can match. A refusal is not among them, because a grant or a pull Secret may be on its way.
_OTHER_PLATFORM = (
    r"no match for platform in manifest"  # containerd
    r"|no image found in (manifest list|image index) for architecture"  # CRI-O
)
_NO_SUCH_IMAGE = re.compile(
    r'failed to resolve (reference "\S+"|image): \S+: not found'  # containerd
    r"|\b(manifest|name) unknown\b"  # CRI-O
    f"|{_OTHER_PLATFORM}"
)
# CRI-O quotes each mirror's answer before that of the registry itself.
_MIRRORS = re.compile(r"\(Mirrors also failed: .*?\]\)", re.DOTALL)

# What the kubelet and containerd report for a container that they lost, as after a reboot of the node.
_LOST = ("ContainerStatusUnknown", "Unknown")
# A worker that ends sooner had no time to join the cluster and be found idle.
_SHORTEST_IDLE_LIFE = timedelta(seconds=10)


@dataclass(frozen=True, slots=True)
class NotReady:
    why: str
    terminal: bool = False
    """It will not heal by itself."""
    crashed: bool = False
    """It failed by itself under `restartPolicy: Never`, so the operator will replace the pod."""
    lacks_room: bool = False
    """The scheduler found no node for it."""
    outlook: str = ""
    """Then, whether an autoscaler is bringing one."""
    restarts: int = 0
    """The restart count of a container that is in CrashLoopBackOff, and otherwise 0."""


def why_not_ready(pod: PodJson) -> NotReady:
    """The first that applies: the pod is being removed, a container is in trouble, or it is on its way."""
    return _disruption(pod) or _deletion(pod) or _worst_container(pod) or _stage(pod)


def is_for_another_platform(failed_pull: str) -> bool:
    """Whether the image exists, but not for the node's architecture."""
    return bool(re.search(_OTHER_PLATFORM, failed_pull))


def _disruption(pod: PodJson) -> NotReady | None:
    """An eviction, a preemption, the node's shutdown, or the kubelet's refusal to admit the pod."""
    status = pod.get("status", {})
    # A pod whose container merely failed has no `status.reason`.
    cause = status if status.get("reason") else condition(status, "DisruptionTarget", "True")
    if not cause:
        return None
    return NotReady(_quoting("stopped by Kubernetes", cause.get("reason"), cause.get("message")))


def _deletion(pod: PodJson) -> NotReady | None:
    """A deleted pod's containers end with any exit code: Ray itself answers SIGTERM with 1.

    KubeRay also deletes a pod that has crashed, often before we see the crash. The order tells them apart.
    """
    metadata = pod["metadata"]
    if "deletionTimestamp" not in metadata:
        return None
    # The timestamp is the end of the grace period. The last delete cuts that period to 0 or 1 second and
    # moves the timestamp, after which the time of the request is lost.
    if (grace := metadata.get("deletionGracePeriodSeconds", 0)) > 1:
        requested = datetime.fromisoformat(metadata["deletionTimestamp"]) - timedelta(seconds=grace)
        for container in _containers(pod):
            finished = container.get("state", {}).get("terminated", {}).get("finishedAt")
            if finished and datetime.fromisoformat(finished) < requested:
                trouble = _container_trouble(pod, container)
                if trouble and trouble.crashed:
                    return trouble
    return NotReady("terminating")


def _worst_container(pod: PodJson) -> NotReady | None:
    troubles = filter(None, (_container_trouble(pod, container) for container in _containers(pod)))
    return max(troubles, key=lambda each: (each.terminal, each.crashed, each.restarts), default=None)


def _container_trouble(pod: PodJson, container: ContainerStatus) -> NotReady | None:
    name, state = container["name"], container.get("state", {})
    if ended := state.get("terminated"):
        if not (ended.get("exitCode") or name == pod["spec"]["containers"][0]["name"]):
            return None
        return NotReady(f"container {name} ended with {_exit(ended)}", crashed=_is_crash(pod, name, ended))

    waiting = state.get("waiting", {})
    reason, message = waiting.get("reason", ""), waiting.get("message", "")
    if reason in (*_UNUSABLE_IMAGE, *_FAILED_PULL):
        is_missing = bool(_NO_SUCH_IMAGE.search(_MIRRORS.sub("", message)))
        why = _quoting(f"{CANNOT_PULL} {container.get('image', '')}", reason, message)
        return NotReady(why, terminal=is_missing or reason in _UNUSABLE_IMAGE)
    if reason == "CrashLoopBackOff":
        restarts = container.get("restartCount", 0)
        last = _exit(container.get("lastState", {}).get("terminated", {}))
        why = f"crash loop (CrashLoopBackOff): container {name} restarted {restarts} times, last with {last}"
        return NotReady(why, terminal=restarts >= CRASHES_FOR_A_LOOP, restarts=restarts)
    if reason not in ("", "PodInitializing", "ContainerCreating"):
        return NotReady(_quoting(f"container {name} cannot start", reason, message))
    return None


def _is_crash(pod: PodJson, name: str, ended: Terminated) -> bool:
    """Whether the container ended by its own fault, and so that KubeRay replaces the pod."""
    spec = pod["spec"]
    # A sidecar's end leaves the pod in place, whether it is listed after Ray or among the init containers.
    vital = [spec["containers"][0], *(c for c in spec.get("initContainers", ()) if "restartPolicy" not in c)]
    if spec.get("restartPolicy") != "Never" or all(container["name"] != name for container in vital):
        return False
    if ended.get("reason") in _LOST:
        return False
    if ended.get("exitCode") or pod["metadata"].get("labels", {}).get(NODE_TYPE) == "head":
        return True
    # The autoscaler drains an idle worker before it has KubeRay delete the pod, so a clean exit is expected.
    started, finished = ended.get("startedAt"), ended.get("finishedAt")
    if not (started and finished):
        return False
    return datetime.fromisoformat(finished) - datetime.fromisoformat(started) < _SHORTEST_IDLE_LIFE


def _stage(pod: PodJson) -> NotReady:
    """How far a pod has come that has nothing wrong with its containers."""
    spec, status = pod["spec"], pod.get("status", {})
    if status.get("phase") in ("Failed", "Succeeded"):
        return NotReady(f"ended: {status.get('message') or status['phase']}")
    if gates := spec.get("schedulingGates"):
        return NotReady(f"held by the scheduling gate {', '.join(gate['name'] for gate in gates)}")
    if unscheduled := condition(status, "PodScheduled", "False"):
        message = _SCHEDULERS_ASIDES.split(unscheduled.get("message", ""))[0]
        return NotReady(f"{UNSCHEDULABLE}: {message}", lacks_room=True)
    if not spec.get("nodeName"):
        return NotReady("waiting for the scheduler")
    if status.get("phase") == "Running":
        return NotReady("running, but not ready")

    sidecars = {c["name"] for c in spec.get("initContainers", ()) if "restartPolicy" in c}
    for container in status.get("initContainerStatuses", ()):
        if "running" in container.get("state", {}) and (name := container["name"]) not in sidecars:
            if name == _WAITS_FOR_THE_HEAD:
                return NotReady("initialising, which waits for the head")
            return NotReady(f"initialising, in the init container {name}")
    # The status is the same for all of these. Only the pod's events differ.
    return NotReady(
        "starting: pulling an image, mounting a volume or setting up the network "
        "(`kubectl describe pod` says which)"
    )


def _containers(pod: PodJson) -> list[ContainerStatus]:
    status = pod.get("status", {})
    return [*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())]


def _exit(ended: Terminated) -> str:
    return f"exit code {ended.get('exitCode', '?')} ({ended.get('reason', 'no reason given')})"


def _quoting(what: str, reason: str | None, message: str | None) -> str:
    return what + (f" ({reason})" if reason else "") + (f": {message}" if message else "")
