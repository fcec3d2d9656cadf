"""The `RayService` component."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, cast

import pulumi
from pulumi import Output

from ..kinds.registry import SERVICE
from ..kinds.service.render import serve_port, serve_service_name
from ..kinds.service.spec import ServiceSpec
from ..kinds.workload.render import cluster_of
from ..manifest import summary
from ..objects import Json
from .base import Component
from .inputs import Resolved

if TYPE_CHECKING:
    from .run import Run, Start


class RayService(Component):
    """A KubeRay RayService, with its companions.

    Its outputs resolve, and what depends on it starts, once the declared applications run on the declared
    cluster.
    """

    _KIND = SERVICE

    name: Output[str]
    namespace: Output[str]
    serve_service: Output[str]
    """The name of the Service in front of the applications."""
    serve_address: Output[str]
    """Where they answer, as an `http://` URL within the Kubernetes cluster."""
    dashboard_address: Output[str]
    """The dashboard of whichever cluster is active."""
    active_cluster: Output[str | None]
    """The RayCluster that takes the requests. Under `wait: false` there may be none yet."""
    auth_secret_name: Output[str | None]
    """The Secret whose key `auth_token` holds that cluster's token; None without token auth."""

    def __init__(
        self,
        resource_name: str,
        spec: ServiceSpec | Mapping[str, Any],
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        super().__init__(resource_name, spec, opts)
        self.serve_service = self._output(lambda cr, _: serve_service_name(cr))
        self.serve_address = self._output(_serve_address)
        self.dashboard_address = self._output(
            lambda cr, namespace: summary.addresses(cluster_of(cr) or {}, namespace)["dashboard"]
        )
        self.active_cluster = self._live_output(lambda run: run.active_cluster)
        self.auth_secret_name = self._live_output(lambda run: run.auth_secret_name)
        self.register_outputs(self.outputs)

    @staticmethod
    def _begin(start: "Start", resolved: Resolved) -> "Run":
        from .service_run import ServiceRun  # Late, so that mocks load no Kubernetes client.

        return ServiceRun(start, cast(ServiceSpec, resolved.rendered.spec))


def _serve_address(cr: Json, namespace: str) -> str:
    return f"http://{serve_service_name(cr)}.{namespace}.svc.cluster.local:{serve_port(cr)}"
