import json

import pulumi
import pytest

import pulumi_kuberay
from pulumi_kuberay import ClusterSpec, Head, NvidiaGpu, SpecError, WorkerGroup
from pulumi_kuberay.manifest import render
from tests.support.configs import TPU, config, errors, group_of, one

MODELS = [
    m for name in pulumi_kuberay.spec.__all__ if isinstance(m := getattr(pulumi_kuberay.spec, name), type)
]


@pytest.mark.parametrize("model", MODELS)
def test_every_model_is_frozen_exported_and_described(model):
    assert model.model_config["frozen"]
    assert getattr(pulumi_kuberay, model.__name__) is model
    assert [name for name, field in model.model_fields.items() if not field.description] == []


def test_python_and_config_in_either_case_give_the_same_objects():
    group = WorkerGroup(name="g", min_replicas=1, max_replicas=2, env={"myVar": 1})
    python = ClusterSpec(ray_version="2.61.0", head=Head(cpu=0.5), worker_groups=[group])
    camel = {"name": "g", "minReplicas": "1", "maxReplicas": "2", "env": {"myVar": "1"}}
    written = {"rayVersion": "2.61.0", "head": {"cpu": "0.5"}, "workerGroups": [camel]}
    assert render(python, "c").objects == render(written, "c").objects


def test_the_shorthand_renders_as_a_list_of_that_group():
    group = {"name": "g", "replicas": 2, "num_of_hosts": 2, "slice_dns": True}
    assert render(config(workers=group), "c").objects == render(config(group), "c").objects


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, (1, 1, 1)),
        ({"replicas": 3}, (3, 3, 3)),
        ({"replicas": 0}, (0, 0, 0)),
        ({"min_replicas": 0, "max_replicas": 4}, (0, 0, 4)),
        ({"min_replicas": 2, "max_replicas": 4}, (2, 2, 4)),
        ({"max_replicas": 4}, (1, 0, 4)),
        ({"max_replicas": 0}, (0, 0, 0)),
        ({"replicas": 3, "min_replicas": 1, "max_replicas": 4}, (3, 1, 4)),
    ],
)
def test_counts(given, expected):
    group = group_of(one(**given))
    assert (group["replicas"], group["minReplicas"], group["maxReplicas"]) == expected


def test_all_faults_come_at_once_whichever_layer_finds_them():
    data = config(
        {
            "name": "a",
            "memory": 8,
            "replicas": 5,
            "max_replicas": 2,
            "tolerations": [{"key": "k", "efect": "x"}],
        },
        {"name": "b", "ray_start_params": {"labels": "x=y"}},
        {"name": "b"},
        hed={},
    )
    assert sorted(fault.partition(":")[0] for fault in errors(data)) == [
        "hed",
        "worker_groups[a].memory",
        "worker_groups[a].replicas",
        "worker_groups[a].tolerations[0].efect",
        "worker_groups[b].name",
        "worker_groups[b].ray_start_params.labels",
    ]


def test_a_fault_does_not_echo_as_others():
    assert len(errors(one(min_replicas=1, max_replicas="many"))) == 1
    assert len(errors(config(ray_version=2.61))) == 1


@pytest.mark.parametrize(
    ("data", "paths"),
    [
        (config({"name": "a"}, {"name": "a"}, name=1.5), ["name", "worker_groups[a].name"]),
        (one({"autoscaler": {"idle_timeout": 5}}, idle_timeout_seconds=5), ["autoscaler.idle_timeout"]),
        (
            config({"groupName": "a"}, {"groupName": "b"}),
            ["worker_groups[0].groupName", "worker_groups[1].groupName"],
        ),
        (config({"cpu": "x"}, {}), ["worker_groups[0].cpu", "worker_groups[workers].name"]),
        (
            config("foo", {"replicas": 9, "max_replicas": 2, "cpu": "x"}),
            ["worker_groups[0]", "worker_groups[1].cpu", "worker_groups[1].replicas"],
        ),
    ],
)
def test_what_is_left_out_neither_hides_nor_invents_a_fault(data, paths):
    assert [fault.partition(":")[0] for fault in errors(data)] == paths


def test_the_constructor_names_the_group_too():
    with pytest.raises(SpecError) as refusal:
        ClusterSpec(ray_version="2.61.0", worker_groups=[{"name": "gpu", "memory": "512m"}, {"name": "head"}])
    assert "worker_groups[gpu].memory" in str(refusal.value)
    assert '"head" is reserved' in str(refusal.value)


def test_a_copy_that_skipped_validation_is_refused_when_rendered():
    spec = ClusterSpec(ray_version="2.61.0").model_copy(update={"name": "Bad"})
    assert errors(spec) == ['name: "Bad" is not a DNS label; use lower-case letters, digits and inner dashes']


@pytest.mark.parametrize(
    "keys",
    [
        {"redis_address": "r:6379", "redis_password": "hunter2"},
        {"redis_address": "r:6379", "redis_pasword": "hunter2"},
        {"redis_address": "redis://me:hunter2@r:6379"},
        [{"redis_password": "hunter2"}],
    ],
)
def test_a_refused_password_is_not_repeated(keys):
    assert "hunter2" not in str(errors(config(fault_tolerance=keys)))
    with pytest.raises(SpecError) as refusal:
        ClusterSpec(**config(fault_tolerance=keys))
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("model", "keys", "path"),
    [
        (WorkerGroup, {"name": "gpu", "memory": "512m"}, "worker_groups[gpu].memory"),
        (Head, {"memory": "512m"}, "head.memory"),
        (NvidiaGpu, {"model": "H100", "count": 3}, "NvidiaGpu.count"),
        (ClusterSpec, {"ray_version": "2.61.0", "queue": "a b"}, "queue.name"),
    ],
)
def test_a_constructor_refuses_with_a_path_and_no_traceback(model, keys, path):
    with pytest.raises(SpecError) as refusal:
        model(**keys)
    assert [fault.path for fault in refusal.value.faults] == [path]
    assert isinstance(refusal.value, pulumi.RunError)


def test_none_in_python_leaves_a_key_out():
    group = WorkerGroup(name="g", accelerator=None, env={"A": {"config_secret": "k"}})
    spec = ClusterSpec(ray_version="2.61.0", workers=group, worker_groups=None, fault_tolerance=None)
    assert render(spec.model_copy(update={"queue": None}), "c").objects == render(spec, "c").objects


def test_from_manifest_picks_a_cluster_from_a_file(tmp_path):
    path = tmp_path / "clusters.yaml"
    path.write_text("\n---\n".join(json.dumps(render(config(name=name), "c").cr) for name in "ab"))
    with pytest.warns(UserWarning, match="RayCluster a is not imported"):
        assert ClusterSpec.from_manifest(path, name="b").name == "b"


def test_from_manifest_refuses_a_control_character():
    with pytest.raises(SpecError, match=r"line 2: has the control character U\+001B"):
        ClusterSpec.from_manifest("kind: RayCluster\n\x1b[0m")


def test_a_dump_reads_back_as_the_same_spec():
    spec = ClusterSpec.model_validate(
        config({"name": "cpu"}, {"name": "t", "accelerator": TPU}, platform="gke")
    )
    assert ClusterSpec.model_validate(spec.model_dump()) == spec
