"""The `RayJob` component."""

from collections.abc import Mapping
from typing import Any

import pulumi
from pulumi import Output

from ..kinds.job.spec import JobSpec
from ..kinds.registry import JOB
from .base import Component


class RayJob(Component):
    """A KubeRay RayJob, which runs once for each change of its entrypoint, runtime env, cluster or token.

    Its outputs resolve, and what depends on it starts, once the job has succeeded.
    """

    _KIND = JOB

    name: Output[str]
    namespace: Output[str]
    job_id: Output[str | None]
    """Ray's id for this run. Under `wait: false` it may not have one yet."""
    cluster_name: Output[str | None]
    """The RayCluster that it runs or ran on."""

    def __init__(
        self,
        resource_name: str,
        spec: JobSpec | Mapping[str, Any],
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        super().__init__(resource_name, spec, opts)
