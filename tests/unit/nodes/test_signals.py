"""The messages are worded as in Karpenter 1.14 and the cluster autoscaler."""

import pytest

from pulumi_kuberay.nodes.signals import signal_of

NO_MATCH = (
    "0/9 nodes are available: 1 node(s) had untolerated taint {nvidia.com/gpu: present}, "
    "8 node(s) didn't match Pod's node affinity/selector."
)
NO_ROOM = "0/9 nodes are available: 1 Insufficient cpu, 8 node(s) didn't match Pod's node affinity/selector."
STARTING = "0/1 nodes are available: 1 node(s) had untolerated taint {node.kubernetes.io/not-ready: }."
INCOMPATIBLE = 'Failed to schedule pod, incompatible requirements, label "tema" does not have known values'
TOPOLOGY = (
    "unsatisfiable topology constraint for pod affinity, key=rack (counts = {}, podDomains = rack Exists"
)
NO_SCALE_UP = "pod didn't trigger scale-up: 2 node(s) didn't match Pod's node affinity/selector"


def event(source, reason, message="", second=0):
    time = f"2026-01-01T00:00:{second:02}Z"
    return {"source": {"component": source}, "reason": reason, "message": message, "lastTimestamp": time}


def karpenter(message, second=0):
    return event("karpenter", "FailedScheduling", message, second)


def autoscaler(message):
    return event("cluster-autoscaler", "NotTriggerScaleUp", message)


@pytest.mark.parametrize(
    ("events", "scheduler", "start"),
    [
        ([karpenter(INCOMPATIBLE)], NO_MATCH, "no node will come"),
        (
            [karpenter(f"{INCOMPATIBLE}; did not tolerate taint (taint=a:NoSchedule)")],
            NO_MATCH,
            "no node will",
        ),
        ([karpenter(TOPOLOGY.format(""))], NO_MATCH, "no node will come"),
        ([autoscaler(NO_SCALE_UP)], NO_MATCH, "no node will come"),
        ([karpenter(TOPOLOGY.format("a: 1"))], NO_MATCH, "no node is on its way yet"),
        (
            [karpenter(f"{INCOMPATIBLE}; all available instance types exceed limits")],
            NO_MATCH,
            "no node is on",
        ),
        (
            [autoscaler(f"{NO_SCALE_UP}, 1 max node group size reached")],
            NO_MATCH,
            "no node is on its way yet",
        ),
        ([autoscaler("pod didn't trigger scale-up:")], NO_MATCH, "no node is on its way yet"),
        # The pod waits for room, or for a node that starts.
        ([autoscaler(NO_SCALE_UP)], NO_ROOM, "no node is on its way yet"),
        ([karpenter(INCOMPATIBLE)], STARTING, "no node is on its way yet"),
        (
            [event("karpenter", "Nominated", second=5), karpenter(INCOMPATIBLE)],
            NO_MATCH,
            "a node is on its way",
        ),
        ([event("karpenter", "Nominated"), karpenter(INCOMPATIBLE, 5)], NO_MATCH, "no node will come"),
        (
            [karpenter(INCOMPATIBLE), event("cluster-autoscaler", "TriggeredScaleUp")],
            NO_MATCH,
            "a node is on",
        ),
    ],
)
def test_never_needs_every_autoscaler_and_the_scheduler_to_say_so(events, scheduler, start):
    signal = signal_of(events, scheduler)
    assert signal.outlook.startswith(start)
    assert signal.is_never == start.startswith("no node will")


def test_the_scheduler_alone_says_nothing_of_nodes_to_come():
    assert signal_of([event("default-scheduler", "FailedScheduling", NO_MATCH)], NO_MATCH) is None


def test_a_pool_of_ours_may_not_be_ready_when_karpenter_first_looks():
    assert not signal_of([karpenter(INCOMPATIBLE)], NO_MATCH, has_own_pool=True).is_never


def test_karpenter_does_not_speak_for_a_cluster_autoscaler_that_has_yet_to_scan():
    assert signal_of([karpenter(INCOMPATIBLE)], NO_MATCH).is_never
    assert not signal_of([karpenter(INCOMPATIBLE)], NO_MATCH, has_cluster_autoscaler=True).is_never
