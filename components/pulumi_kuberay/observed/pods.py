"""The little that we keep of a pod."""

import json
from dataclasses import dataclass, field
from typing import cast

from ..accelerators import count_chips
from ..manifest.eviction import protection_of
from ..manifest.pools import own_pool
from ..manifest.raycluster import (
    GROUP,
    HOST_INDEX,
    NODE_TYPE,
    REPLICA_INDEX,
    REPLICA_NAME,
    overwrites_command,
)
from ..manifest.revision import REVISION
from ..objects import Json, dig
from ..spec import HEAD
from .pod_json import Metadata, PodJson, condition
from .readiness import CRASHES_FOR_A_LOOP, NotReady, why_not_ready

__all__ = ["CRASHES_FOR_A_LOOP", "NotReady", "Pod", "read_pod"]


@dataclass(frozen=True, slots=True)
class Pod:
    name: str
    uid: str
    group: str
    owner: str | None
    revision: str | None
    slice: str | None = None
    index: int | None = None
    host: int | None = None
    created: str = ""
    node: str | None = None
    running: bool = True
    ready: bool = True
    terminating: bool = False
    not_ready: NotReady | None = None
    chip_resource: str = ""
    chips: int = 0
    operator_version: str | None = None
    containers: tuple[Json, ...] = field(default=(), compare=False)
    grace_seconds: int = 0
    overwrites_command: bool = False
    edited_images: tuple[str, ...] = ()
    """The containers whose image someone set after the pod was made."""
    protection: str | None = None
    """The annotations that `evictable: false` has given it."""
    node_pool: str | None = None
    """The pool of ours that it selects."""

    @property
    def env(self) -> dict[str, Json]:
        """The Ray container's. The last entry of a name is the one that it gets."""
        return {entry["name"]: entry for entry in dig(self.containers, 0, "env") or ()}


def read_pod(item: Json) -> Pod:
    pod = cast(PodJson, item)
    metadata, spec, status = pod["metadata"], pod["spec"], pod.get("status", {})
    labels, annotations = metadata.get("labels", {}), metadata.get("annotations", {})
    ray = spec["containers"][0]
    ray_state = next(
        (s.get("state") for s in status.get("containerStatuses", ()) if s["name"] == ray["name"]), None
    )
    ready = status.get("phase") == "Running" and bool(condition(status, "Ready", "True"))
    chip_resource, chips = count_chips(ray.get("resources", {}).get("limits", {}))
    return Pod(
        name=metadata["name"],
        uid=metadata["uid"],
        group=HEAD if labels.get(NODE_TYPE) == "head" else labels.get(GROUP, ""),
        owner=next(
            (ref["uid"] for ref in metadata.get("ownerReferences", ()) if ref.get("controller")), None
        ),
        revision=annotations.get(REVISION),
        slice=labels.get(REPLICA_NAME),
        index=_number(labels.get(REPLICA_INDEX)),
        host=_number(labels.get(HOST_INDEX)),
        created=metadata.get("creationTimestamp", ""),
        node=spec.get("nodeName"),
        running=status.get("phase") == "Running" and (ray_state is None or "running" in ray_state),
        ready=ready,
        terminating="deletionTimestamp" in metadata,
        not_ready=None if ready else why_not_ready(pod),
        chip_resource=chip_resource,
        chips=chips,
        operator_version=annotations.get("ray.io/kuberay-version"),
        containers=tuple(
            {key: container.get(key) for key in ("name", "image", "resources", "env")}
            for container in spec["containers"]
        ),
        grace_seconds=spec.get("terminationGracePeriodSeconds", 0),
        overwrites_command=overwrites_command(pod),
        edited_images=_edited_images(metadata),
        protection=protection_of(pod),
        node_pool=own_pool(spec),
    )


def _edited_images(metadata: Metadata) -> tuple[str, ...]:
    """The pod's creator owns each container's name and image. A webhook's changes have no owner."""
    return tuple(
        json.loads(key.removeprefix("k:"))["name"]
        for entry in metadata.get("managedFields", ())
        for key, fields in (dig(entry, "fieldsV1", "f:spec", "f:containers") or {}).items()
        if "f:image" in fields and not dig(entry, "fieldsV1", "f:metadata", "f:ownerReferences")
    )


def _number(label: str | None) -> int | None:
    return int(label) if label and label.isdecimal() else None
