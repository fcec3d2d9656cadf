"""Follows a RayCluster and what belongs to it, with one informer for each resource."""

import threading
from functools import cache
from types import TracebackType
from typing import Self

from ..faults import KubeRayError
from ..k8s.client import ApiError, Client
from ..k8s.informer import Informer, Source
from ..objects import Object, uid_of
from ..observed.snapshot import Snapshot
from .snapshots import SIGNALS, observed_from, runs_cluster_autoscaler, sources_of


class ClusterWatch:
    def __init__(self, api: Client, cr: Object) -> None:
        self._changed = threading.Event()
        self._runs_cluster_autoscaler = cache(lambda: runs_cluster_autoscaler(api))
        self._uid, self._name = uid_of(cr), cr["metadata"]["name"]
        own = Source("rayclusters", {"fieldSelector": f"metadata.name={self._name}"})
        sources = {each.plural: each for each in [own, *sources_of(cr, events=True)]} | {"signals": SIGNALS}
        self._informers = {name: Informer(api, each, self._changed) for name, each in sources.items()}

    def __enter__(self) -> Self:
        for each in self._informers.values():
            each.start()
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        for each in self._informers.values():
            each.stop()

    def wait(self, seconds: float) -> bool:
        """Whether something changed in that time."""
        has_changed = self._changed.wait(seconds)
        self._changed.clear()
        return has_changed

    @property
    def outage(self) -> ApiError | None:
        return next((each.error for each in self._informers.values() if each.error), None)

    def snapshot(self) -> Snapshot | None:
        """The cluster now, or None while a watch is down: a stale view is no ground for deleting a pod."""
        for each in self._informers.values():
            if each.failure:
                raise each.failure
        if not all(each.is_current for each in self._informers.values()):
            return None
        found = {plural: list(each.items.values()) for plural, each in self._informers.items()}
        cr = next((cr for cr in found["rayclusters"] if uid_of(cr) == self._uid), None)
        if cr is None or "deletionTimestamp" in cr["metadata"]:
            raise KubeRayError(
                f"the RayCluster {self._name} was deleted; run `pulumi up --refresh` to make it again"
            )
        return observed_from(cr, found, bool(found["signals"]) and self._runs_cluster_autoscaler())
