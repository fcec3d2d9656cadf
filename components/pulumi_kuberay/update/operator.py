"""Makes sure that the operator is running, before an update stops every pod at once."""

import time

from ..faults import KubeRayError
from ..k8s.client import ApiError, Client
from ..manifest.raycluster import head_of
from ..manifest.revision import PREFIX
from ..objects import Object, uid_of
from ..rollout.diagnosis import CHECK_THE_OPERATOR
from ..rollout.progress import SECONDS_FOR_A_FIRST_SIGN
from .kind import Report

_PROBE = f"{PREFIX}probe"


def require_operator(api: Client, cluster: Object, report: Report) -> None:
    """A cluster at rest shows no sign of the operator, so this awaits the status of a suspended one."""
    name, image = f"{cluster['metadata']['name'][:40]}-probe", head_of(cluster).container.get("image")
    # The gate keeps the head off every node, should Kueue capture the cluster and resume it.
    pod = {"containers": [{"name": "ray", "image": image}], "schedulingGates": [{"name": _PROBE}]}
    spec = {"suspend": True, "headGroupSpec": {"rayStartParams": {}, "template": {"spec": pod}}}
    metadata = {"name": name, "labels": {_PROBE: "true"}}
    if (left := api.get("rayclusters", name)) and _PROBE in left["metadata"].get("labels", ()):
        api.delete("rayclusters", name, uid_of(left))  # A killed run left it.
    try:
        probe = api.create(
            "rayclusters",
            {"apiVersion": "ray.io/v1", "kind": "RayCluster", "metadata": metadata, "spec": spec},
        )
    except ApiError as error:
        if error.is_passing:
            raise
        return  # A policy objects to the probe, which says nothing about the operator.
    try:
        deadline = time.monotonic() + SECONDS_FOR_A_FIRST_SIGN
        while not (api.get("rayclusters", name) or {}).get("status"):
            if time.monotonic() > deadline:
                raise KubeRayError(
                    f"the update stops every pod, and no operator has answered in {SECONDS_FOR_A_FIRST_SIGN} "
                    f"seconds to make their successors, so none was stopped. {CHECK_THE_OPERATOR}"
                )
            report("waiting for a sign of the operator")
            time.sleep(0.2)
    finally:
        api.delete("rayclusters", name, uid_of(probe))
