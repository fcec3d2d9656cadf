"""Adds to each unschedulable pod whether a node is on its way."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from ..nodes.signals import signal_of
from ..objects import Json, dig
from .pods import Pod


def with_signals(
    pods: Sequence[Pod], events: Sequence[Json], has_cluster_autoscaler: bool = False
) -> Sequence[Pod]:
    """`events` are the node autoscalers', about any pod of the namespace."""
    by_pod = defaultdict(list)
    for event in events:
        by_pod[dig(event, "involvedObject", "uid")].append(event)
    return [
        _with_signal(pod, by_pod[pod.uid], has_cluster_autoscaler) if pod.uid in by_pod else pod
        for pod in pods
    ]


def _with_signal(pod: Pod, events: Sequence[Json], has_cluster_autoscaler: bool) -> Pod:
    if not (pod.not_ready and pod.not_ready.lacks_room):
        return pod
    signal = signal_of(
        events,
        pod.not_ready.why,
        has_own_pool=pod.node_pool is not None,
        has_cluster_autoscaler=has_cluster_autoscaler,
    )
    if signal is None:
        return pod
    why = f"{pod.not_ready.why.rstrip('.')}; {signal.outlook} ({signal.detail})"
    return replace(
        pod, not_ready=replace(pod.not_ready, why=why, terminal=signal.is_never, outlook=signal.outlook)
    )
