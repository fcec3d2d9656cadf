"""Looks at a live cluster from outside any stack."""

import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

from ...faults import KubeRayError
from ...importer import Imported, import_cluster
from ...k8s.client import Client
from ...k8s.kubeconfig import load_kubeconfig
from ...observed.snapshot import Snapshot
from ...observed.status import status_of
from ...plan import ClusterStatus, GroupStatus
from ...plan.drift import edited_by_hand
from ...ray.work import read_work
from ...spec import HEAD, ClusterSpec
from ...update.snapshots import observe
from ...update.watch import ClusterWatch
from .kind import check_annotations

SECONDS_FOR_RAY = 20
"""Longer than an update allows: here the work is what was asked for."""
SECONDS_BETWEEN_READS = 5


@dataclass(frozen=True)
class LiveCluster:
    spec: ClusterSpec
    """The spec that renders the live RayCluster."""
    status: ClusterStatus

    @property
    def groups(self) -> dict[str, GroupStatus]:
        """Each group's status by its name; the head's is `head`."""
        return {group.name: group for group in self.status.groups}


def get_cluster(
    name: str, namespace: str | None = None, *, kubeconfig: str | None = None, context: str | None = None
) -> LiveCluster:
    """Read a RayCluster. `kubeconfig` is a path or a file's text; the default is kubectl's."""
    found = Inspector(client_like_kubectl(namespace, kubeconfig, context), name)
    imported = found.imported()
    for note in imported.notes:
        warnings.warn(str(note), stacklevel=2)
    return LiveCluster(imported.spec, found.status())


def client_like_kubectl(namespace: str | None, kubeconfig: str | None, context: str | None) -> Client:
    loaded = load_kubeconfig(kubeconfig, context, like_kubectl=True)
    return Client(loaded, namespace or loaded.namespace, retry_seconds=3)


class Inspector:
    def __init__(self, api: Client, name: str) -> None:
        self.api, self._name = api, name
        self.observed = self.observe()

    def observe(self) -> Snapshot:
        observed = observe(self.api, self._name, events=True)
        if observed is None:
            where = f"{self.api.namespace}/{self._name} at {self.api.server}"
            raise KubeRayError(f"there is no RayCluster {where}")
        check_annotations(observed.cr)
        return observed

    def status(self, *, work: bool = False) -> ClusterStatus:
        return self._status(self.observed, work)

    def statuses(self, *, work: bool = False) -> Iterator[ClusterStatus]:
        """The status now, and then each time that it changes. Ray has no watch, so it is asked in turns."""
        last, next_turn = None, 0.0
        with ClusterWatch(self.api, self.observed.cr) as watch:
            while True:
                has_changed = watch.wait(1)
                is_due = time.monotonic() >= next_turn if work else has_changed
                if is_due and (observed := watch.snapshot()):
                    status = self._status(observed, work)
                    next_turn = time.monotonic() + SECONDS_BETWEEN_READS
                    if status != last:
                        yield (last := status)

    def _status(self, observed: Snapshot, work: bool) -> ClusterStatus:
        found = read_work(self.api, observed, seconds=SECONDS_FOR_RAY) if work else None
        return status_of(observed, found, edited_by_hand(observed.cr))

    def imported(self) -> Imported:
        observed = self.observed
        version = next((pod.operator_version for pod in observed.pods if pod.group == HEAD), None)
        return import_cluster([observed.cr], workload=next(iter(observed.workloads), None), kuberay=version)
