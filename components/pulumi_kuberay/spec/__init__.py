"""What a user declares, as frozen pydantic models that Python and the stack config share."""

from .accelerators import AmdGpu, Capacity, CustomAccelerator, Gaudi, Neuron, NvidiaGpu, Tpu
from .cluster import ClusterSpec
from .env import ConfigSecret, SecretRef, ValueFrom
from .groups import HEAD, Head, WorkerGroup
from .node_pool import NodePool
from .options import Auth, Autoscaler, FaultTolerance, HeadService, KubeRay, Queue, Wait
from .sizes import Size
from .update import GroupUpdate, Update

__all__ = [
    "HEAD",
    "AmdGpu",
    "Auth",
    "Autoscaler",
    "Capacity",
    "ClusterSpec",
    "ConfigSecret",
    "CustomAccelerator",
    "FaultTolerance",
    "Gaudi",
    "GroupUpdate",
    "Head",
    "HeadService",
    "KubeRay",
    "Neuron",
    "NodePool",
    "NvidiaGpu",
    "Queue",
    "SecretRef",
    "Size",
    "Tpu",
    "Update",
    "ValueFrom",
    "Wait",
    "WorkerGroup",
]
