"""The few writes that we make ourselves. The RayCluster's spec is the provider's to write."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from ..faults import KubeRayError
from ..k8s.client import ApiError, Client
from ..manifest.eviction import protection_patch
from ..manifest.revision import REVISION
from ..manifest.types import Live
from ..objects import Json, Object, uid_of
from ..observed.checkpoint import CHECKPOINT, Checkpoint
from ..observed.pods import Pod
from .snapshots import read_custom

T = TypeVar("T")
R = TypeVar("R")
_AT_ONCE = 4
_CONFLICTS_TO_OUTLAST = 20


def delete_pods(api: Client, pods: Iterable[Pod]) -> None:
    for_each(pods, lambda pod: api.delete("pods", pod.name, pod.uid))


def stamp_pods(api: Client, pods: Iterable[Pod]) -> None:
    for_each(pods, lambda pod: _annotate_pod(api, pod, {REVISION: pod.revision}))


def protect_pods(api: Client, pods: Iterable[tuple[Pod, str | None]]) -> None:
    """Give each pod the protection from eviction that stands beside it."""
    for_each(pods, lambda each: _annotate_pod(api, each[0], protection_patch(each[0].protection, each[1])))


def _annotate_pod(api: Client, pod: Pod, annotations: Json) -> None:
    try:
        api.patch("pods", pod.name, {"metadata": {"uid": pod.uid, "annotations": annotations}})
    except ApiError as error:
        if error.status not in (404, 409):
            raise


def note_checkpoint(api: Client, cr: Object, checkpoint: Checkpoint) -> None:
    annotate(api, cr, {CHECKPOINT: checkpoint.annotation})


def annotate(api: Client, cr: Object, annotations: Json) -> None:
    api.patch(
        "rayclusters", cr["metadata"]["name"], {"metadata": {"uid": uid_of(cr), "annotations": annotations}}
    )


def edit_cr(api: Client, cr: Object, edit: Callable[[Live], Json | None]) -> Json | None:
    return edit_custom(api, "rayclusters", cr, edit)


def edit_custom(api: Client, plural: str, cr: Object, edit: Callable[[Any], Json | None]) -> Json | None:
    """Apply the merge patch that `edit` derives from the live object, if that has not moved since.

    Returns the patched object, or None if `edit` gave no patch.
    """
    name = cr["metadata"]["name"]
    for attempts_left in reversed(range(_CONFLICTS_TO_OUTLAST)):
        live = read_custom(api, plural, name)
        if live is None or uid_of(live) != uid_of(cr):
            raise KubeRayError(f"{plural}/{name} was deleted during the update; run `pulumi up --refresh`")
        if (patch := edit(live)) is None:
            break
        patch.setdefault("metadata", {})["resourceVersion"] = live["metadata"]["resourceVersion"]
        try:
            return api.patch(plural, name, patch)
        except ApiError as error:
            if error.status != 409 or not attempts_left:
                raise
    return None


def for_each(items: Iterable[T], act: Callable[[T], R]) -> list[R]:
    """Make a few requests at a time."""
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return list(pool.map(act, items))
