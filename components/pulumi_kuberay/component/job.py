"""The `RayJob` component."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, cast

import pulumi
from pulumi import Output

from ..kinds.job.spec import JobSpec
from ..kinds.registry import JOB
from ..objects import Json
from .base import Component
from .children import Children
from .inputs import Resolved

if TYPE_CHECKING:
    from .job_run import JobRun
    from .run import Run, Start


class _JobChildren(Children):
    """gate -> companions and the RayJob -> started -> rollout."""

    def _register_object(self, after: list[pulumi.Resource]) -> tuple[Output[Json], pulumi.Resource]:
        async def register() -> list[pulumi.Resource]:
            await self._gate.urn.future()
            run = cast("JobRun | None", await self._hooks.run())
            # After a refresh, to register a RayJob that has gone would be to run it again.
            return [] if run and run.has_gone else [self._cr(after)]

        made: Output[list[Any]] = Output.from_input(register())
        metadata: Output[Json] = made.apply(lambda resources: resources[0].metadata if resources else {})
        transform = self._hooks.through_run(lambda run: cast("JobRun", run).started_input)
        opts = pulumi.ResourceOptions(parent=self._component, depends_on=made, transforms=[transform])
        return metadata, pulumi.Stash(f"{self._name}-started", input={}, opts=opts)


class RayJob(Component):
    """A KubeRay RayJob, which runs once for each change of its entrypoint, runtime env, cluster or token.

    Its outputs resolve, and what depends on it starts, once the job has succeeded.
    """

    _KIND, _CHILDREN = JOB, _JobChildren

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
        self.job_id = self._live_output(lambda run: run.status.get("job_id") or None)
        self.cluster_name = self._live_output(lambda run: run.status.get("cluster_name") or None)
        self.register_outputs(self.outputs)

    @staticmethod
    def _begin(start: "Start", resolved: Resolved) -> "Run":
        from .job_run import JobRun  # Late, so that mocks load no Kubernetes client.

        return JobRun(start, cast(JobSpec, resolved.rendered.spec))
