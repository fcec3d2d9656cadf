"""A RayJob."""
