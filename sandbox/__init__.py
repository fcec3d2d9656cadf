"""A real Kubernetes control plane and KubeRay operator on loopback, with simulated nodes."""

from sandbox.box import Sandbox
from sandbox.errors import SandboxError

__all__ = ["Sandbox", "SandboxError"]
