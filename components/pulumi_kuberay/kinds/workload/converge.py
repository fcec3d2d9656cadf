"""Reads a RayJob or a RayService, and watches over it until it is green or red."""

import time
from collections.abc import Callable, Iterator

from ...faults import KubeRayError
from ...k8s.client import Client
from ...k8s.informer import Source
from ...manifest import kueue
from ...manifest.revision import REVISION
from ...objects import Json, annotations_of, dig, uid_of
from ...observed.snapshot import Snapshot
from ...update.snapshots import observe, read_custom
from ..registry import JOB, Kind
from ..service.render import serve_service_name
from .progress import Deadline, WaitStatus
from .snapshot import WorkloadSnapshot

Report = Callable[[str], None]

_SECONDS_BETWEEN_READS = 1
# A pause of this many times the last read's length keeps a large cluster from loading the API server.
_REST_FACTOR = 5


def observe_workload(api: Client, kind: Kind, name: str, *, events: bool = False) -> WorkloadSnapshot | None:
    cr = read_custom(api, kind.plural, name)
    return None if cr is None else read_snapshot(api, cr, events=events)


def read_snapshot(api: Client, cr: Json, *, events: bool = False) -> WorkloadSnapshot:
    uid = uid_of(cr)
    workloads = Source("workloads", {"labelSelector": f"{kueue.DOMAIN}job-uid={uid}"}, optional=True)
    warnings = Source("events", {"fieldSelector": f"involvedObject.uid={uid},type=Warning"}, optional=True)
    front = None if cr["kind"] == JOB.name else api.get("services", serve_service_name(cr))
    return WorkloadSnapshot(
        cr,
        {cluster.cr["metadata"]["name"]: cluster for cluster in _clusters(api, cr, events)},
        front if front and _is_owned(front, uid) else None,
        list(workloads.items(api)) if kueue.queue_of(cr) else (),
        list(warnings.items(api)) if events else (),
    )


def _clusters(api: Client, cr: Json, events: bool) -> Iterator[Snapshot]:
    selector = (
        f"ray.io/originated-from-crd={cr['kind']},ray.io/originated-from-cr-name={cr['metadata']['name']}"
    )
    for each in Source("rayclusters", {"labelSelector": selector}).items(api):
        if _is_owned(each, uid_of(cr)) and (cluster := observe(api, each["metadata"]["name"], events=events)):
            yield cluster


def _is_owned(resource: Json, uid: str | None) -> bool:
    return any(owner["uid"] == uid for owner in dig(resource, "metadata", "ownerReferences") or ())


class Watch:
    """Follows the very object that Pulumi wrote, in the revision that it wrote."""

    def __init__(self, api: Client, kind: Kind, declared: Json, uid: str, report: Report) -> None:
        self._api, self._kind, self._declared, self._uid, self._report = api, kind, declared, uid, report

    def read(self) -> Json | None:
        """None if it has gone."""
        name = self._declared["metadata"]["name"]
        cr = read_custom(self._api, self._kind.plural, name)
        if cr is None or uid_of(cr) != self._uid:
            return None
        if annotations_of(cr).get(REVISION) != annotations_of(self._declared)[REVISION]:
            raise KubeRayError(
                f"someone else changed the {self._kind.name} {name} meanwhile; run `pulumi up` again"
            )
        return cr

    def until_done(
        self, look: Callable[[Json], tuple[WorkloadSnapshot, WaitStatus]], timeout_seconds: int
    ) -> tuple[WorkloadSnapshot, WaitStatus]:
        deadline = Deadline(timeout_seconds, time.monotonic())
        while True:
            started = time.monotonic()
            if (cr := self.read()) is None:
                name = f"{self._api.namespace}/{self._declared['metadata']['name']}"
                raise KubeRayError(
                    f"the {self._kind.name} {name} that Pulumi knows is not at {self._api.server}. "
                    "If it was deleted, run `pulumi up --refresh`; if that is the wrong server, correct that"
                )
            observed, wait_status = look(cr)
            self._report("; ".join([wait_status.status, *wait_status.details[:1]]))
            if wait_status.done:
                return observed, wait_status
            if failure := deadline.failure(observed, wait_status, time.monotonic()):
                raise KubeRayError(failure)
            time.sleep(min(max(_SECONDS_BETWEEN_READS, (time.monotonic() - started) * _REST_FACTOR), 10))
