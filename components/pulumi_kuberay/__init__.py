"""A Pulumi component for KubeRay clusters."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .faults import Fault, KubeRayError, SpecError
from .kinds.job.spec import JobSpec, JobWait
from .kinds.service.spec import ServeService, ServiceSpec
from .kinds.workload.spec import Guard
from .spec import (
    AmdGpu,
    Auth,
    Autoscaler,
    Capacity,
    ClusterSpec,
    ConfigSecret,
    CustomAccelerator,
    FaultTolerance,
    Gaudi,
    GroupUpdate,
    Head,
    HeadService,
    KubeRay,
    Neuron,
    NvidiaGpu,
    Queue,
    SecretRef,
    Size,
    Tpu,
    Update,
    ValueFrom,
    Wait,
    WorkerGroup,
)

if TYPE_CHECKING:
    from .component import RayCluster
    from .component.job import RayJob
    from .component.service import RayService
    from .kinds.cluster.status import get_cluster

__all__ = [
    "AmdGpu",
    "Auth",
    "Autoscaler",
    "Capacity",
    "ClusterSpec",
    "ConfigSecret",
    "CustomAccelerator",
    "Fault",
    "FaultTolerance",
    "Gaudi",
    "GroupUpdate",
    "Guard",
    "Head",
    "HeadService",
    "JobSpec",
    "JobWait",
    "KubeRay",
    "KubeRayError",
    "Neuron",
    "NvidiaGpu",
    "Queue",
    "RayCluster",
    "RayJob",
    "RayService",
    "SecretRef",
    "ServeService",
    "ServiceSpec",
    "Size",
    "SpecError",
    "Tpu",
    "Update",
    "ValueFrom",
    "Wait",
    "WorkerGroup",
    "get_cluster",
]

# Loaded on first use, so that the offline commands import neither Pulumi nor the Kubernetes client.
_LAZY = {
    "RayCluster": ".component",
    "RayJob": ".component.job",
    "RayService": ".component.service",
    "get_cluster": ".kinds.cluster.status",
}

if not TYPE_CHECKING:  # A type checker that saw this would accept any misspelt name.

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_LAZY[name], __name__), name)
