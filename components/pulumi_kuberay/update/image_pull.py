"""Pulls each new image once, before pods stop for it."""

import contextlib
import time
from collections.abc import Callable, Sequence
from typing import cast

from ..faults import KubeRayError
from ..k8s.client import Client
from ..k8s.errors import ApiError, ForbiddenError
from ..objects import Json, uid_of
from ..observed.pod_json import PodJson
from ..observed.readiness import is_for_another_platform
from ..plan.image_pull import Pull, has_image, pull_failure
from ..plan.preflight import Problem, refusal

_SECONDS_BETWEEN_READS = 0.5
_SECONDS_FOR_THE_POD = 20
# The kubelet tries again after 10 and 30 seconds. Nothing has stopped, so to give up then costs little.
_SECONDS_OF_FAILED_PULLS = 45


class _NotTriedError(Exception):
    """The pull has shown nothing about the image."""


def require_images(
    api: Client,
    cluster: str,
    pulls: Sequence[Pull],
    seconds: int,
    report: Callable[[str], None],
) -> list[str]:
    """Raise if an image cannot be pulled. Returns a line for each one that could not be tried."""
    skipped = []
    for pull in pulls:
        try:
            why = _pull(api, pull, pull.job(cluster, seconds), seconds, report)
        except _NotTriedError as error:
            skipped.append(f"The image {pull.image} was not pulled beforehand, because {error}.")
            continue
        if why and not (pull.has_moved and is_for_another_platform(why)):
            refused = refusal([Problem(pull.group.name, why, may_be_created=False)])
            raise KubeRayError(f"{refused}\nNo pod has stopped.")
    return skipped


def _pull(api: Client, pull: Pull, manifest: Json, seconds: int, report: Callable[[str], None]) -> str | None:
    """Why the image cannot be pulled, if it cannot."""
    pod = manifest["spec"]["template"] | {"apiVersion": "v1", "kind": "Pod", "metadata": manifest["metadata"]}
    try:
        # A Job whose pod is refused says so only in events.
        with contextlib.suppress(ForbiddenError):
            api.try_create("pods", pod)
        job = api.create("jobs", manifest)
    except ForbiddenError:
        raise _NotTriedError("RBAC does not grant create on jobs") from None
    except ApiError as error:
        if error.is_passing:
            raise
        raise _NotTriedError(f"the API server refuses the pod that would: {error.detail}") from None
    try:
        return _await_pull(api, pull, job["metadata"]["name"], seconds, report)
    finally:
        with contextlib.suppress(ApiError):  # It goes by itself then.
            api.delete("jobs", job["metadata"]["name"], uid_of(job))


def _await_pull(api: Client, pull: Pull, job: str, seconds: int, report: Callable[[str], None]) -> str | None:
    started, failing_since = time.monotonic(), None
    while True:
        report(f"pulling {pull.image} on {pull.node}, before any pod stops")
        pages = api.pages("pods", {"labelSelector": f"job-name={job}"})
        pod, now = (
            next((cast(PodJson, item) for page in pages for item in page["items"]), None),
            time.monotonic(),
        )
        if pod and has_image(pod):
            return None
        if pod and (failure := pull_failure(pod)):
            failing_since = failing_since or now
            if failure.terminal or now - failing_since >= min(_SECONDS_OF_FAILED_PULLS, seconds / 2):
                return failure.why
        elif now - started >= seconds:
            return f"the image {pull.image} was not pulled in {seconds} seconds (wait.timeout_seconds)"
        elif pod and pod.get("status", {}).get("phase") == "Failed":
            raise _NotTriedError(f"the node {pull.node} did not run the pod that would")
        elif pod is None and now - started >= _SECONDS_FOR_THE_POD:
            raise _NotTriedError(f"the Job {job} got no pod")
        time.sleep(_SECONDS_BETWEEN_READS)
