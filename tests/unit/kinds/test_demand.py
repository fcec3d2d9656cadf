"""What the work reserves, against the pods. The cluster has a head of 2 CPUs, and the groups given."""

import itertools
import random

import pytest

from pulumi_kuberay.kinds.workload.capacity import Capacity
from tests.support.workloads import APP, job, only_error, service

L4 = {"name": "l4", "replicas": 2, "cpu": 8, "accelerator": {"kind": "nvidia", "model": "L4", "count": 2}}
CPU = {"name": "cpu", "replicas": 3, "cpu": 4, "memory": "8Gi"}
TPU = {"name": "tpu", "accelerator": {"kind": "tpu", "model": "v6e", "topology": "4x4"}}


def cluster(*groups, **keys):
    return {"ray_version": "2.61.0", "platform": "gke", "worker_groups": list(groups)} | keys


def deployment(**keys):
    return {"applications": [APP | {"deployments": [{"name": "Chat"} | keys]}]}


def actor(**options):
    return deployment(ray_actor_options=options)


def bundles(*each, strategy="PACK"):
    return deployment(placement_group_bundles=each, placement_group_strategy=strategy)


def model(width=1, **keys):
    config = {
        "model_loading_config": {"model_id": "a"},
        "engine_kwargs": {"tensor_parallel_size": width},
    } | keys
    return {
        "applications": [{"import_path": "ray.serve.llm:build_openai_app", "args": {"llm_configs": [config]}}]
    }


@pytest.mark.parametrize(
    ("config", "groups", "key", "words"),
    [
        (actor(num_cpus=6), [CPU], "num_cpus", "needs 6 CPU in one pod, and the largest, of cpu, has 4"),
        (
            actor(memory=2**34),
            [CPU],
            "memory",
            "needs 16Gi memory in one pod, and the largest, of head, has 8Gi",
        ),
        (actor(num_gpus=0.5), [CPU], "num_gpus", "no pod has any"),
        (actor(num_gpus=1), [TPU], "num_gpus", "no pod has any"),
        (actor(num_gpus=1), [L4 | {"replicas": 0}], "num_gpus", "no pod has any"),
        (actor(num_gpus=4), [L4], "num_gpus", "the largest, of l4, has 2"),
        (actor(accelerator_type="A10G"), [L4], "accelerator_type", "which Ray calls L4"),
        (actor(accelerator_type="v6e"), [TPU], "accelerator_type", "which Ray calls TPU-V6E"),
        (
            actor(resources={"disks": 1}),
            [CPU | {"ray_resources": {"disk": 1}}],
            "disks",
            "did you mean disk?",
        ),
        (
            actor(num_cpus=12, num_gpus=1),
            [L4, CPU | {"cpu": 16}],
            "ray_actor_options",
            "12 CPU and 1 GPU in one",
        ),
        (actor(num_cpus=3), [CPU | {"ray_start_params": {"num-cpus": 2}}], "num_cpus", "has 2"),
        (bundles(*[{"GPU": 1}] * 5), [L4], "placement_group_bundles", "the cluster has at most 4"),
        (bundles(*[{"GPU": 1}] * 3, strategy="STRICT_PACK"), [L4], "placement_group_bundles", "3 GPU in one"),
        (
            bundles(*[{"GPU": 1}] * 3, strategy="STRICT_SPREAD"),
            [L4],
            "placement_group_bundles",
            "3 pods with",
        ),
        (bundles(*[{"CPU": 3}] * 4), [CPU], "placement_group_bundles", "4 bundles with 3 CPU"),
        (model(8), [L4], "tensor_parallel_size", "8 needs 8 GPU, and the cluster has at most 4"),
        (
            model(engine_kwargs={"tensor_parallel_size": 2, "pipeline_parallel_size": 3}),
            [L4],
            "pipeline_parallel_size",
            "needs 6 GPU",
        ),
        (model(accelerator_type="H100"), [L4], "accelerator_type", "Ray calls L4"),
        (model(32, accelerator_type="TPU-V6E"), [TPU], "tensor_parallel_size", "at most 16"),
        (model(2, deployment_config={"num_replicas": 3}), [L4], "num_replicas", "hold at most 2"),
        (
            deployment(
                ray_actor_options={"num_gpus": 2}, autoscaling_config={"min_replicas": 3, "max_replicas": 9}
            ),
            [L4],
            "min_replicas",
            "3 replicas of 1 CPU and 2 GPU each do not fit",
        ),
    ],
)
def test_what_can_never_be_placed_is_refused(config, groups, key, words):
    fault = only_error(service, serve_config=config, cluster=cluster(*groups))
    assert fault.path.rpartition(".")[2] == key
    assert words in fault.message


@pytest.mark.parametrize(
    ("config", "groups"),
    [
        (actor(num_cpus=4), [CPU | {"cpu": "3500m"}]),  # KubeRay rounds up.
        (actor(num_cpus=6), [CPU | {"ray_start_params": {"num-cpus": 8}}]),
        (actor(num_cpus=6), [CPU | {"ray_start_params_verbatim": {"num-cpus": "$CPUS"}}]),
        (actor(num_cpus=6), [CPU | {"command": ["bash", "-c", "ray start --block --num-cpus=8"]}]),
        (actor(num_gpus=1), [CPU | {"runtime_class": "nvidia"}]),
        (actor(num_gpus=1), [L4 | {"replicas": 0, "max_replicas": 1}]),
        (actor(accelerator_type="T4"), [CPU | {"extended_resources": {"nvidia.com/gpu": 1}}]),
        (
            actor(accelerator_type="L4"),
            [
                CPU
                | {"extended_resources": {"nvidia.com/gpu": 1}, "ray_resources": {"accelerator_type:big": 1}}
            ],
        ),
        (actor(resources={"TPU": 4, "TPU-v6e-16-head": 1}, accelerator_type="TPU-V6E"), [TPU]),
        (actor(resources={"node:__internal_head__": 0.001}), [CPU]),
        (deployment(num_replicas=500), [CPU]),  # The code may reserve nothing.
        (deployment(ray_actor_options={"num_cpus": 0}, num_replicas=500), [CPU]),
        (deployment(ray_actor_options={"num_gpus": 0.1}, num_replicas=16), [L4]),
        (deployment(ray_actor_options={"num_gpus": 1}, autoscaling_config={"max_replicas": 99}), [L4]),
        (deployment(ray_actor_options={"num_gpus": 2}, num_replicas=4) | {"target_capacity": 50}, [L4]),
        (model(4, accelerator_type="L4"), [L4]),  # A replica may span pods.
        (model(16, accelerator_type="TPU-V6E"), [TPU]),
        (model(2, accelerator_config={"kind": "cpu"}), [CPU]),
        (model(8, placement_group_config={"bundle_per_worker": {"GPU": 0.5}}), [L4]),
    ],
)
def test_nothing_is_said_of_what_may_fit(config, groups):
    warnings = service(serve_config=config, cluster=cluster(*groups)).warnings
    assert [each for each in warnings if each.path.startswith("serve_config")] == []


def test_counts_that_the_code_may_override_only_warn():
    two_gpus = {"ray_actor_options": {"num_gpus": 2}}
    [warning] = service(serve_config=deployment(**two_gpus, num_replicas=3), cluster=cluster(L4)).warnings
    assert warning.path.endswith("num_replicas")
    three = {"applications": [APP | {"deployments": [{"name": name, **two_gpus} for name in "abc"]}]}
    [warning] = service(serve_config=three, cluster=cluster(L4)).warnings
    assert "together need 6 GPU, and the cluster has at most 4" in warning.message


@pytest.mark.parametrize(
    ("keys", "path"),
    [
        ({"entrypoint_num_gpus": 1}, "entrypoint_num_gpus"),
        ({"raw_spec": {"entrypointNumGpus": 1}}, "raw_spec.entrypointNumGpus"),
        ({"entrypoint_num_cpus": 5}, "entrypoint_num_cpus"),
        ({"entrypoint_resources": {"TPU": 4}}, "entrypoint_resources"),
        ({"entrypoint_resources": {"GPU": 1}}, "entrypoint_resources.GPU"),
        ({"raw_spec": {"entrypointResources": "TPU: 4"}}, "raw_spec.entrypointResources"),
    ],
)
def test_an_entrypoint_has_to_fit_a_pod(keys, path):
    assert only_error(job, cluster=cluster(CPU), **keys).path == path


def test_nothing_is_known_of_anothers_cluster():
    assert not job(cluster=None, on_cluster="train", entrypoint_num_gpus=64).warnings


def test_no_placement_exists_for_what_is_refused():
    """Small cases, against a search of every placement."""
    rng, refused = random.Random(3), 0
    for _ in range(300):
        pods = [{"CPU": rng.randint(1, 4), "GPU": rng.randint(0, 2)} for _ in range(3)]
        wanted = [{"CPU": rng.randint(1, 3), "GPU": rng.randint(0, 1)} for _ in range(rng.randint(1, 4))]
        strategy = rng.choice(["PACK", "STRICT_PACK", "STRICT_SPREAD"])
        head, *workers = (
            {"rayStartParams": {"num-cpus": str(p["CPU"]), "num-gpus": str(p["GPU"])}, "maxReplicas": 1}
            for p in pods
        )
        capacity = Capacity({"spec": {"headGroupSpec": head, "workerGroupSpecs": workers}})
        if capacity.group_shortfall([(each, 1) for each in wanted], strategy) is None:
            continue
        refused += 1
        for homes in itertools.product(range(3), repeat=len(wanted)):
            used = {"STRICT_PACK": 1, "STRICT_SPREAD": len(wanted)}.get(strategy, len(set(homes)))
            assert len(set(homes)) != used or any(
                sum(each[name] for each, home in zip(wanted, homes, strict=True) if home == place) > amount
                for place, pod in enumerate(pods)
                for name, amount in pod.items()
            )
    assert refused > 100
