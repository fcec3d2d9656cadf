from pulumi_kuberay.manifest import render
from pulumi_kuberay.manifest.raycluster import HOST_INDEX, REPLICA_INDEX, group_specs_of
from pulumi_kuberay.plan.preflight import trial_pod

TPU = {"accelerator": {"kind": "tpu", "model": "v6e", "topology": "4x4"}}


def trial_pods(**keys):
    cr = render({"ray_version": "2.61.0", "platform": "gke", "workers": TPU} | keys, "a").cr
    return [trial_pod(cr, group) for group in group_specs_of(cr)]


def test_the_head_has_the_autoscalers_container():
    head, worker = trial_pods(autoscaler={"cpu": 1, "security_context": {"runAsUser": 7}})
    ray, autoscaler = head["spec"]["containers"]
    assert (autoscaler["image"], autoscaler["securityContext"]) == (ray["image"], {"runAsUser": 7})
    assert autoscaler["resources"]["limits"] == {"cpu": "1", "memory": "512Mi"}
    assert [len(pod["spec"]["containers"]) for pod in (worker, *trial_pods())] == [1, 1, 1]


def test_a_tpu_worker_has_both_index_labels():
    indexed = [{HOST_INDEX, REPLICA_INDEX} <= pod["metadata"]["labels"].keys() for pod in trial_pods()]
    assert indexed == [False, True]
