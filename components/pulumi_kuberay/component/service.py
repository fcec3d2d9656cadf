"""The `RayService` component."""

from collections.abc import Mapping
from typing import Any

import pulumi
from pulumi import Output

from ..kinds.registry import SERVICE
from ..kinds.service.spec import ServiceSpec
from .base import Component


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
