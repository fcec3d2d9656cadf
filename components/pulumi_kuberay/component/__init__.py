"""The thin layer that registers resources with Pulumi."""

from .cluster import RayCluster

__all__ = ["RayCluster"]
