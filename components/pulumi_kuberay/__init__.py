"""A Pulumi component for KubeRay clusters."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .faults import Fault, KubeRayError, SpecError
from .kinds.job.spec import DeletionRule, JobSpec, JobWait, Submitter
from .kinds.service.deployment import (
    AutoscalingConfig,
    AutoscalingPolicy,
    BackpressureConfig,
    DeploymentActorConfig,
    GangSchedulingConfig,
    LoggingConfig,
    RayActorOptions,
    RequestRouterConfig,
    ServeDeployment,
)
from .kinds.service.llm import (
    CloudMirrorConfig,
    LLMArgs,
    LLMConfig,
    LLMDeploymentConfig,
    LoraConfig,
    ModelLoadingConfig,
    PlacementGroupConfig,
)
from .kinds.service.serve_config import (
    ControllerOptions,
    GrpcOptions,
    HttpOptions,
    ServeApplication,
    ServeConfig,
    TracingConfig,
)
from .kinds.service.spec import ServeService, ServiceSpec
from .kinds.workload.runtime_env import Pip, RuntimeEnv, RuntimeEnvConfig, Uv
from .kinds.workload.spec import Guard
from .manifest.node_requirements import NodeRequirements
from .manifest.render import node_requirements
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
    NodePool,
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
    "AutoscalingConfig",
    "AutoscalingPolicy",
    "BackpressureConfig",
    "Capacity",
    "CloudMirrorConfig",
    "ClusterSpec",
    "ConfigSecret",
    "ControllerOptions",
    "CustomAccelerator",
    "DeletionRule",
    "DeploymentActorConfig",
    "Fault",
    "FaultTolerance",
    "GangSchedulingConfig",
    "Gaudi",
    "GroupUpdate",
    "GrpcOptions",
    "Guard",
    "Head",
    "HeadService",
    "HttpOptions",
    "JobSpec",
    "JobWait",
    "KubeRay",
    "KubeRayError",
    "LLMArgs",
    "LLMConfig",
    "LLMDeploymentConfig",
    "LoggingConfig",
    "LoraConfig",
    "ModelLoadingConfig",
    "Neuron",
    "NodePool",
    "NodeRequirements",
    "NvidiaGpu",
    "Pip",
    "PlacementGroupConfig",
    "Queue",
    "RayActorOptions",
    "RayCluster",
    "RayJob",
    "RayService",
    "RequestRouterConfig",
    "RuntimeEnv",
    "RuntimeEnvConfig",
    "SecretRef",
    "ServeApplication",
    "ServeConfig",
    "ServeDeployment",
    "ServeService",
    "ServiceSpec",
    "Size",
    "SpecError",
    "Submitter",
    "Tpu",
    "TracingConfig",
    "Update",
    "Uv",
    "ValueFrom",
    "Wait",
    "WorkerGroup",
    "get_cluster",
    "node_requirements",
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
