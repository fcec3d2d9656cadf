"""An edit of a typed key either takes effect, or draws a message."""

import pytest

from pulumi_kuberay.importer import import_cluster
from tests.support.configs import config, errors, warnings
from tests.unit.importer.test_import import cluster, group, template

G, RAW_G = "worker_groups[cpu]", "raw_spec.workerGroupSpecs[cpu]"
NO_RESOURCES = {"rayStartParams": {"resources": '"{}"'}}
RAW_RESOURCES = {"raw_spec": {"workerGroupSpecs": [{"groupName": "cpu", **NO_RESOURCES}]}}
NO_REPLICAS = {"groupName": "cpu", "minReplicas": 1, "template": template()}


def edited(source, cluster_keys=None, **group_keys):
    data = import_cluster([source]).config | (cluster_keys or {})
    data["worker_groups"][0] |= group_keys
    return data


def overrides(data):
    return [warning for warning in warnings(data) if "overrides" in warning]


@pytest.mark.parametrize(
    ("source", "cluster_keys", "group_keys", "expected"),
    [
        (
            cluster(group()),
            {"autoscaler": True, "raw_spec": {"enableInTreeAutoscaling": False}},
            {},
            "raw_spec.enableInTreeAutoscaling: false overrides autoscaler,",
        ),
        (
            cluster(group(), rayVersion="2.9"),
            {"ray_version": "2.61.0"},
            {},
            'raw_spec.rayVersion: "2.9" overrides ray_version,',
        ),
        (cluster(group()), RAW_RESOURCES, {"ray_resources": {"x": 1}}, f"overrides {G}.ray_resources,"),
        (cluster(NO_REPLICAS), {}, {"replicas": 3}, f"{RAW_G}.replicas: 0 overrides {G}.replicas,"),
        (cluster(NO_REPLICAS | {"maxReplicas": 1}), {}, {"replicas": 1}, f"overrides {G}.replicas,"),
    ],
)
def test_a_leftover_in_raw_spec_that_cancels_an_edit(source, cluster_keys, group_keys, expected):
    assert overrides(edited(source)) == []
    (warning,) = overrides(edited(source, cluster_keys, **group_keys))
    assert expected in warning


def test_ray_resources_beside_the_imported_verbatim_flag_are_refused():
    (error,) = errors(edited(cluster(group(**NO_RESOURCES)), ray_resources={"x": 1}))
    assert error.startswith(f"{G}.ray_start_params_verbatim.resources: is set by")


def test_only_written_keys_count():
    ray = {"name": "ray", "env": [{"name": "A", "value": "b"}], "resources": {"limits": {"cpu": 4}}}
    raw = {"headGroupSpec": {"template": {"spec": {"containers": [ray]}}}}
    assert warnings(config(raw_spec=raw)) == []
    (warning,) = warnings(config(raw_spec=raw, env={"A": "a"}))
    assert 'containers[ray].env[A].value: "b" overrides env.A,' in warning


def test_a_patch_for_a_group_that_does_not_exist():
    data = config({"name": "gpu"}, raw_spec={"workerGroupSpecs": [{"groupName": "gpus", "replicas": 1}]})
    assert errors(data) == [
        'raw_spec.workerGroupSpecs[gpus]: "gpus" is no group of this spec; did you mean gpu?'
    ]
