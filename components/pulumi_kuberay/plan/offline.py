"""The plan between two rendered specs, with the first taken to be running as declared."""

from collections.abc import Mapping

from ..manifest import Rendered
from ..manifest.objects import Json
from ..spec.values import UNKNOWN
from .changes import Plan
from .observed import Observed
from .planner import make_plan
from .policy import Policy
from .whole import Outage, replacement


def plan_between(old: Rendered, new: Rendered, environ: Mapping[str, str]) -> Plan:
    policy = Policy.of(new.spec, environ)
    return make_plan(
        Observed.assumed(old.cr), new.cr, policy, previous=old.cr, replaced=moved(old.cr, new.cr)
    )


def moved(old: Json, new: Json) -> Outage | None:
    """The replacement that a new name or namespace causes."""
    for key in ("name", "namespace"):
        was, now = old["metadata"].get(key), new["metadata"].get(key)
        if now == UNKNOWN:
            return replacement(f"its {key} is not known until the update", certain=False)
        if was != now:
            return replacement(f"its {key} changes from {was or 'the default'} to {now or 'the default'}")
    return None
