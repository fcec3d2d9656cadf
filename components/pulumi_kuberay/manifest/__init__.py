"""From a spec to Kubernetes objects, and back. Pure."""

from .render import Rendered, render

__all__ = ["Rendered", "render"]
