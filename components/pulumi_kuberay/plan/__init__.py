"""What an update will do. Pure: no Pulumi, no network, no clock."""

from ..observed.status import ClusterStatus, GroupStatus
from .changes import Change, Plan
from .policy import Policy
from .text import describe, markdown

__all__ = ["Change", "ClusterStatus", "GroupStatus", "Plan", "Policy", "describe", "markdown"]
