"""A RayCluster."""
