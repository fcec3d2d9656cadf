"""The `RayCluster` component."""

from collections.abc import Mapping
from typing import Any

import pulumi
from pulumi import Output

from ..kinds.registry import CLUSTER
from ..manifest.summary import GroupSummary
from ..spec import ClusterSpec
from .base import Component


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
    pod_selector: Output[dict[str, str]]
    """The labels of all its pods, for a PodMonitor or a NetworkPolicy."""
    ports: Output[dict[str, int]]
    """The head's `gcs`, `dashboard`, `client`, `serve` and `metrics`."""
    groups: Output[dict[str, GroupSummary]]
    """By name: the declared replicas and their bounds, hosts, chips, accelerator and pod selector."""

    def __init__(
        self,
        resource_name: str,
        spec: ClusterSpec | Mapping[str, Any],
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        super().__init__(resource_name, spec, opts)
