"""What Karpenter and the cluster autoscaler say of a pod that is Pending, in their events."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from ..objects import Object, dig

KARPENTER, CLUSTER_AUTOSCALER = "karpenter", "cluster-autoscaler"

_ON_ITS_WAY = ("Nominated", "TriggeredScaleUp")
_NO_SCALE_UP = ("FailedScheduling", "NotTriggerScaleUp")
# Karpenter joins what each pool objects with "; ". Only an edit can change one of these.
_LASTING = re.compile(
    r"did not tolerate|incompatible requirements|does not have known values|Dynamic Resource Allocation"
    r"|unsatisfiable topology constraint.*counts = (map\[\])?,"
)
# The scheduler and the cluster autoscaler count the nodes, or node groups, that fail each test.
_COUNTED = re.compile(r"(?:^|, )\d+ ")
_MISMATCH = re.compile(r"node\(s\) (didn't match Pod's node affinity/selector|had untolerated taint)")
# Taints that a node has while it starts, stops or is in trouble.
_PASSING_TAINT = re.compile(
    r"node\.(cloudprovider\.)?kubernetes\.io/|karpenter\.sh/|ClusterAutoscaler|not-ready"
)
_LONGEST_MESSAGE = 400


@dataclass(frozen=True)
class Signal:
    outlook: str
    detail: str
    """In the autoscaler's own words."""
    is_never: bool = False


def signal_of(
    events: Iterable[Object],
    unschedulable: str,
    *,
    has_own_pool: bool = False,
    has_cluster_autoscaler: bool = False,
) -> Signal | None:
    """From one pod's events, and from what the scheduler says of today's nodes.

    An autoscaler says the same of a pod that only waits for its predecessor's room, so "never" also needs
    that no node matches. And a pool that this update has made may not be ready when Karpenter first looks.
    Where both autoscalers run, Karpenter speaks first, and only of its own pools.
    """
    known = (event for event in events if event.get("reason") in (*_ON_ITS_WAY, *_NO_SCALE_UP))
    latest = {_source(event): event for event in sorted(known, key=last_seen)}
    said = {source: latest[source] for source in (KARPENTER, CLUSTER_AUTOSCALER) if source in latest}
    if coming := next((source for source, event in said.items() if event["reason"] in _ON_ITS_WAY), None):
        return Signal("a node is on its way", f"{coming}: {_message(said[coming])}")
    if not said:
        return None
    quoted = "; ".join(f"{source}: {_message(event)}" for source, event in said.items())
    is_lasting = all(_is_lasting(source, event.get("message", "")) for source, event in said.items())
    may_change = has_own_pool or (has_cluster_autoscaler and CLUSTER_AUTOSCALER not in said)
    if is_lasting and _are_all_mismatches(unschedulable) and not may_change:
        return Signal("no node will come", quoted, is_never=True)
    return Signal("no node is on its way yet", quoted)


def last_seen(event: Object) -> str:
    return str(
        dig(event, "series", "lastObservedTime") or event.get("lastTimestamp") or event.get("eventTime") or ""
    )


def _source(event: Object) -> str:
    return str(dig(event, "source", "component") or event.get("reportingComponent"))


def _message(event: Object) -> str:
    text = str(event.get("message", "")).removeprefix("Failed to schedule pod, ")
    return text if len(text) <= _LONGEST_MESSAGE else f"{text[:_LONGEST_MESSAGE]}..."


def _is_lasting(source: str, message: str) -> bool:
    if source == KARPENTER:
        return all(_LASTING.search(part) for part in message.split("; "))
    return _are_all_mismatches(message)


def _are_all_mismatches(message: str) -> bool:
    """As in `0/9 nodes are available: 1 node(s) had untolerated taint {a: b}, 8 node(s) didn't match ...`."""
    reasons = _COUNTED.split(re.split(r"(?:available|scale-up): ", message, maxsplit=1)[-1])[1:]
    return bool(reasons) and all(
        _MISMATCH.match(each) and not _PASSING_TAINT.search(each) for each in reasons
    )
