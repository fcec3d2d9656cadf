"""Reads a job's log: from Ray while its cluster runs, and from the submitter's pod where there is one."""

import contextlib
import threading
from collections import deque
from collections.abc import Iterable
from functools import partial

from ...faults import KubeRayError
from ...k8s.client import Client
from ...k8s.informer import Source
from ...objects import Json, Object
from ...ray.dashboard import Dashboard, NotStartedError
from ...ray.head import Head, RayError
from ...update.snapshots import observe
from ..workload.masking import Mask
from ..workload.reading import secrets_in_env
from .render import has_submitter_pod

_SECONDS_FOR_RAY = 5
_SECONDS_BETWEEN_TRIES = 0.5
_MOST_SECONDS_BETWEEN_TRIES = 30
_QUICK_TRIES = 60


class JobLog:
    """The log of one attempt. Its cluster goes as soon as the job has ended, so it is read as it is written.

    `lines` has what was read and not yet taken. It is anyone's text, and `mask` has yet to see it.
    """

    def __init__(
        self, api: Client, job: Object, mask: Mask, *, tail: int | None, may_send_token: bool
    ) -> None:
        """`tail` keeps only so many lines. `may_send_token` is about the kubeconfig's own token."""
        self._api, self._job, self._mask = api, job, mask
        self._tail, self._may_send_token = tail, may_send_token
        self._job_id: str = job["status"]["jobId"]
        self.lines: deque[str] = deque(maxlen=tail)
        self._count = 0
        self._dashboard: Dashboard | None = None
        self._follower: threading.Thread | None = None
        self._has_ended = threading.Event()

    def is_of(self, job: Object) -> bool:
        """A retry has another cluster, and another id unless the user gave it one."""
        return all(
            job["status"].get(key) == self._job["status"].get(key) for key in ("jobId", "rayClusterName")
        )

    def follow(self) -> None:
        """Read in the background, until `finish` or `stop`."""
        self._follower = threading.Thread(target=self._follow, name="job-log", daemon=True)
        self._follower.start()

    def stop(self) -> None:
        self._has_ended.set()

    def finish(self) -> None:
        """Read what is left. Raises if nothing could be read at all."""
        self.stop()
        if self._follower:
            self._follower.join(_SECONDS_FOR_RAY)
        try:
            self._take(list(self._connect().job_log(self._job_id, self._tail)))
        except (KubeRayError, OSError) as error:
            # The submitter's log and the RayJob's own quote of a failure outlast the cluster.
            self._mask.add(secrets_in_env(self._api, {"spec": self._job["spec"].get("rayClusterSpec")}))
            if not self._count:
                self._take(self._submitters_log())
            if not self._count:
                raise KubeRayError(f"the log of the job cannot be read: {error}") from None

    def _follow(self) -> None:
        pause, failures = _SECONDS_BETWEEN_TRIES, 0
        while True:
            with contextlib.suppress(KubeRayError, OSError):
                try:
                    failures += 1
                    self._take(self._connect().job_log(self._job_id, self._tail, until=self._has_ended))
                except NotStartedError:  # However long the wait, the job may then be over in a second.
                    pause, failures = _SECONDS_BETWEEN_TRIES, 0
            if self._dashboard is None or failures >= _QUICK_TRIES:
                self._dashboard, pause = None, min(pause * 2, _MOST_SECONDS_BETWEEN_TRIES)
            if self._has_ended.wait(pause):
                return

    def _take(self, lines: Iterable[str]) -> None:
        """Each reading starts over: with the whole log, or with its tail."""
        for place, line in enumerate(lines):
            if self._tail and place == 0:
                self.lines.clear()
            if self._tail or place >= self._count:
                self.lines.append(line)
                self._count = place + 1

    def _connect(self) -> Dashboard:
        if self._dashboard is None:
            name = self._job["status"].get("rayClusterName")
            cluster = observe(self._api, name) if name else None
            self._mask.add(secrets_in_env(self._api, cluster.cr) if cluster else ())
            if cluster is None or (head := Head.running_in(self._api, cluster)) is None:
                raise RayError("its cluster has no running head")
            if head.wants_kubernetes_token and not self._may_send_token:
                raise RayError(
                    "Ray wants your Kubernetes token, which is sent only if update.when_busy is set"
                )
            token = head.token()
            self._mask.add([token or ""])
            self._dashboard = Dashboard(partial(head.dial, head.dashboard_port, _SECONDS_FOR_RAY), token)
        return self._dashboard

    def _submitters_log(self) -> list[str]:
        with contextlib.suppress(KubeRayError):
            if pod := submitter_pod(self._api, self._job):
                container = pod["spec"]["containers"][0]["name"]
                return self._api.log(pod["metadata"]["name"], container, self._tail).splitlines()
        return []


def submitter_pod(api: Client, job: Object) -> Json | None:
    """The newest, under `K8sJobMode`."""
    if not has_submitter_pod(job):
        return None
    pods = Source("pods", {"labelSelector": f"job-name={job['metadata']['name']}"}).items(api)
    return max(pods, key=lambda pod: pod["metadata"]["creationTimestamp"], default=None)
