"""The `RayCluster` component."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, cast

import pulumi
from pulumi import Output

from ..kinds.registry import CLUSTER
from ..manifest import summary
from ..manifest.raycluster import head_service_name
from ..objects import Json
from ..spec import ClusterSpec
from .base import Component
from .inputs import Resolved

if TYPE_CHECKING:
    from .run import Run, Start


class RayCluster(Component):
    """A KubeRay RayCluster and its companions, created, updated and destroyed as one unit.

    Its outputs resolve, and what depends on it starts, once the declared pods are running.
    """

    _KIND = CLUSTER

    name: Output[str]
    namespace: Output[str]
    head_service: Output[str]
    """The name of the head's Service."""
    dashboard_address: Output[str]
    """Where the dashboard and the Jobs API are, as an `http://` URL within the Kubernetes cluster."""
    client_address: Output[str]
    """The `ray://` URL for Ray Client."""
    gcs_address: Output[str]
    auth_secret_name: Output[str | None]
    """The Secret whose key `auth_token` holds the token; None without token auth."""
    groups: Output[dict[str, Json]]
    """By name: the declared replicas and their bounds, hosts, chips and accelerator."""

    def __init__(
        self,
        resource_name: str,
        spec: ClusterSpec | Mapping[str, Any],
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        super().__init__(resource_name, spec, opts)
        output = self._output
        self.head_service = output(lambda cr, _: head_service_name(cr))
        self.dashboard_address = output(lambda cr, namespace: summary.addresses(cr, namespace)["dashboard"])
        self.client_address = output(lambda cr, namespace: summary.addresses(cr, namespace)["client"])
        self.gcs_address = output(lambda cr, namespace: summary.addresses(cr, namespace)["gcs"])
        self.auth_secret_name = output(lambda cr, _: summary.auth_secret_name(cr))
        self.groups = output(lambda cr, _: summary.group_summaries(cr))
        self.register_outputs(self.outputs)

    @staticmethod
    def _begin(start: "Start", resolved: Resolved) -> "Run":
        from .cluster_run import ClusterRun  # Late, so that mocks load no Kubernetes client.

        return ClusterRun.begin(start, cast(ClusterSpec, resolved.rendered.spec))
