"""The JSON Schema accepts what the models accept, and the generated docs are current."""

import json
import runpy
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from jsonschema import Draft202012Validator

from pulumi_kuberay.files import read_documents
from pulumi_kuberay.kinds.schema import cluster_schema, stack_schema
from pulumi_kuberay.spec import ClusterSpec
from tests.support.strategies import CLUSTERS

ROOT = Path(__file__).parents[3]
CLUSTER, STACK = Draft202012Validator(cluster_schema()), Draft202012Validator(stack_schema())
BASE = {"image": "rayproject/ray:2.61.0", "platform": "gke"}


def verdicts(cluster):
    stacks = [{"encryptionsalt": "x", "config": {key: cluster}} for key in ("any:cluster", "cluster")]
    return {CLUSTER.is_valid(cluster), *map(STACK.is_valid, [cluster, *stacks])}


def test_the_schemas_are_valid_and_printable():
    for schema in (cluster_schema(), stack_schema()):
        Draft202012Validator.check_schema(schema)
        assert json.loads(json.dumps(schema)) == schema


@pytest.mark.parametrize(
    "keys",
    [
        {"autoscaler": True, "wait": False, "auth": "disabled", "queue": "batch"},
        {"autoscaler": "true", "suspend": "no", "workers": {"replicas": "2"}},
        {"autoscaler": {"idleTimeoutSeconds": "30"}, "wait": {"timeout_seconds": 5}},
        {"rayVersion": "2.61.0", "workerGroups": [{"minReplicas": 0, "maxReplicas": 2}]},
        {"head": {"cpu": 0.5, "memory": {"limit": "4Gi"}}},
        {"env": {"A": 1, "B": {"secret": "s", "key": "k"}, "C": {"configSecret": "c"}}},
        {"faultTolerance": {"redisAddress": "redis:6379"}},
        {"update": {"max_unavailable": "25%", "allow": ["head"]}},
        {"workers": {"capacity": "spot", "accelerator": {"kind": "NVIDIA", "model": "l4"}}},
        {"workers": {"capacity": {"type": "reservation", "name": "block"}}},
        {"worker_groups": {"a": {"replicas": 2}, "b": {}}},
        {"namespace": 2026, "ray_version": None},
    ],
    ids=str,
)
def test_every_shorthand_is_accepted(keys):
    ClusterSpec.model_validate(BASE | keys)
    assert verdicts(BASE | keys) == {True}


@given(CLUSTERS)
@settings(
    derandomize=True, database=None, deadline=None, max_examples=30, suppress_health_check=list(HealthCheck)
)
def test_generated_clusters_are_accepted(cluster):
    CLUSTER.validate(cluster)


@pytest.mark.parametrize(
    "keys",
    [
        {"worker_group": []},
        {"worker_groups": None},
        {"workers": {"accelerator": None}},
        {"head": {"replicas": 1}},
        {"workerGroups": [{"minReplica": 1}]},
        {"workers": {"replicas": "two"}},
        {"workers": {"replicas": -1}},
        {"workers": {"accelerator": {"model": "L4"}}},
        {"workers": {"accelerator": {"kind": "tpu", "model": "v6e", "topology": "4x4", "count": 4}}},
        {"fault_tolerance": {}},
        {"env": {"A": True}},
        {"env": {"A": {"secure": "abc"}}},
        {"ray_version": 2.5},
        {"auth": "none"},
    ],
    ids=str,
)
def test_mistakes_are_rejected(keys):
    assert verdicts(BASE | keys) == {False}


def test_a_stack_files_other_keys_are_its_own_business():
    config = {"kubernetes:cluster": "prod", "p:token": {"secure": "abc"}, "p:cluster": json.dumps(BASE)}
    assert STACK.is_valid({"environment": ["base"], "config": config})
    assert not STACK.is_valid({"config": {}, "p:cluster": BASE})


@pytest.mark.parametrize(
    ("keys", "is_valid"),
    [
        ({"worker_groups": {"a": {"accelerator": {"count": 4}}, "b": None}}, True),
        ({"workerGroups": [{"name": "a", "accelerator": None, "minReplicas": None}]}, True),
        ({"queue": {"elastic": True}, "fault_tolerance": None, "env": {"A": None}, "adopt": None}, True),
        ({"worker_groups": {"a": {"replica": 1}}}, False),
        ({"worker_groups": {"a": {"accelerator": {"count": "four"}}}}, False),
        ({"extends": [1]}, False),
    ],
    ids=str,
)
def test_a_layer_may_be_partial(keys, is_valid):
    layer = {"extends": "base"} | keys
    project = {"runtime": "python", "config": {"shared": {"value": layer}, "size": 3}}
    files = [layer, {"config": {"p:cluster": layer}}, {"config": {"p:shared": layer}}, project]
    assert set(map(STACK.is_valid, files)) == {is_valid}


SHIPPED = [ROOT / "Pulumi.yaml", *ROOT.glob("stacks/*.yaml"), *ROOT.glob("examples/*/Pulumi*.yaml")]


@pytest.mark.parametrize("path", sorted(SHIPPED), ids=lambda path: str(path.relative_to(ROOT)))
def test_shipped_stacks_are_accepted(path):
    STACK.validate(*read_documents(str(path)))


def test_the_generated_docs_are_current():
    generated = runpy.run_path(str(ROOT / "scripts/generate_docs.py"))["generate"]()
    stale = [path.name for path, text in generated.items() if path.read_text(encoding="utf-8") != text]
    assert not stale, "run scripts/generate_docs.py"


def test_the_reference_shows_max_unavailable_as_a_number_too():
    page = (ROOT / "docs/reference/configuration.md").read_text(encoding="utf-8")
    assert page.count("| `max_unavailable` | whole number, text |") == 2
