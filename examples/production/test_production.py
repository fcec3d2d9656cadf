"""Run with `pytest`: no cluster, and no Pulumi CLI."""

from pathlib import Path

import pytest

PROGRAM = Path(__file__).with_name("__main__.py")
RELEASE = "kubernetes:helm.sh/v3:Release"
# For each stack, the slices and the hosts in each.
TRAINERS = {
    "dev-h100": (1, 1),
    "dev-v6e": (1, 4),
    "staging-h100": (2, 1),
    "staging-v6e": (2, 4),
    "prod-h100": (4, 1),
    "prod-v6e": (4, 4),
}


def stack_file(stack):
    return PROGRAM.parent / f"stacks/Pulumi.{stack}.yaml"


def inputs_of(kuberay, type_suffix):
    (found,) = (each.inputs for each in kuberay.resources if each.typ.endswith(type_suffix))
    return found


@pytest.mark.parametrize("stack", TRAINERS)
def test_each_stack_has_its_size(kuberay, stack):
    kuberay.run(PROGRAM, stack_file=stack_file(stack))
    groups = kuberay.cluster().groups
    assert (groups["train"]["replicas"], groups["train"]["numOfHosts"]) == TRAINERS[stack]
    assert ("data" in groups) == (not stack.startswith("dev"))


def test_the_operator_the_queue_and_the_monitor_are_the_clusters_own(kuberay):
    kuberay.run(PROGRAM, stack_file=stack_file("prod-h100"))
    metadata = kuberay.cluster().manifest["metadata"]
    queue, monitor = inputs_of(kuberay, ":LocalQueue"), inputs_of(kuberay, ":PodMonitor")

    assert inputs_of(kuberay, RELEASE)["values"]["watchNamespace"] == [metadata["namespace"]]
    assert queue["metadata"]["namespace"] == monitor["metadata"]["namespace"] == metadata["namespace"]
    assert metadata["labels"]["kueue.x-k8s.io/queue-name"] == queue["metadata"]["name"]


def test_the_nodes_the_quota_and_the_monitor_follow_the_cluster(kuberay):
    kuberay.run(PROGRAM, stack_file=stack_file("prod-v6e"))
    (rule,) = inputs_of(kuberay, ":ComputeClass")["spec"]["priorities"]
    monitor = inputs_of(kuberay, ":PodMonitor")["spec"]

    assert rule["tpu"] == {"type": "tpu-v6e-slice", "count": 4, "topology": "4x4"}
    assert inputs_of(kuberay, ":ResourceQuota")["spec"]["hard"] == {"requests.google.com/tpu": "64"}
    assert monitor["selector"]["matchLabels"] == {"ray.io/cluster": "train"}
    assert monitor["podMetricsEndpoints"] == [{"portNumber": 8080}]


def test_the_cluster_is_checked_against_the_operator_that_is_installed(kuberay):
    with pytest.raises(ValueError, match=r"needs KubeRay 1\.5\.1, not 1\.4\.2"):
        kuberay.run(PROGRAM, stack_file=stack_file("dev-h100"), config={"operator_version": "1.4.2"})


def test_only_production_runs_on_the_reservation(kuberay):
    def is_reserved(stack):
        kuberay.run(PROGRAM, stack_file=stack_file(stack))
        return "h100-block" in str(inputs_of(kuberay, ":ComputeClass"))

    assert [stack for stack in ("dev-h100", "staging-h100", "prod-h100") if is_reserved(stack)] == [
        "prod-h100"
    ]
