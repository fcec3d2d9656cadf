import pytest

from pulumi_kuberay.importer import import_cluster
from pulumi_kuberay.manifest import render
from pulumi_kuberay.testing import rendered
from tests.support.configs import config, env_of, errors, one, pod_of, warnings

TIMEOUT = "RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S"
DRAIN = {"update": {"drain_seconds": 600}}


def ray_container(**fields):
    return {"spec": {"containers": [{"name": "ray", **fields}]}}


@pytest.mark.parametrize("defaults", [True, False])
def test_workers_get_rays_timeout_and_a_longer_grace_period(defaults):
    data = one(DRAIN | {"defaults": defaults})
    assert env_of(data)[TIMEOUT] == "600"
    assert pod_of(data)["terminationGracePeriodSeconds"] == 615


def test_a_groups_own_drain_changes_no_other_template():
    before = render(config({"name": "g"}, {"name": "h"}), "ray").cr["spec"]
    after = render(config({"name": "g", **DRAIN}, {"name": "h"}), "ray").cr["spec"]
    assert after["workerGroupSpecs"][0] != before["workerGroupSpecs"][0]
    assert after["workerGroupSpecs"][1] == before["workerGroupSpecs"][1]


def test_the_head_does_not_drain():
    assert TIMEOUT not in {entry["name"] for entry in rendered(one(DRAIN)).container("head").get("env", ())}


@pytest.mark.parametrize(
    ("data", "path"),
    [
        (one(DRAIN | {"env": {TIMEOUT: 30}}, env={"A": "b"}), f"env.{TIMEOUT}"),
        (one(DRAIN, env={TIMEOUT: 30}), f"worker_groups[g].env.{TIMEOUT}"),
        (
            one(DRAIN, pod_template={"spec": {"terminationGracePeriodSeconds": 30}}),
            "worker_groups[g].pod_template.terminationGracePeriodSeconds",
        ),
    ],
)
def test_a_conflict_is_refused(data, path):
    (error,) = errors(data)
    assert error.startswith(f"{path}: ")
    assert "30" in error
    assert "remove" in error


def test_the_same_timeout_and_a_longer_grace_period_are_no_conflict():
    data = one(DRAIN, env={TIMEOUT: 600}, pod_template={"spec": {"terminationGracePeriodSeconds": 900}})
    assert pod_of(data)["terminationGracePeriodSeconds"] == 900


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"lifecycle": {"preStop": {"exec": {"command": ["sh", "-c", "ray stop"]}}}}, "preStop hook"),
        ({"command": ["sh", "-c", "ray start; sleep 1d"]}, "needs SIGTERM"),
    ],
)
def test_what_keeps_the_signal_from_ray_is_a_warning(fields, reason):
    assert any(reason in warning for warning in warnings(one(DRAIN, pod_template=ray_container(**fields))))


def test_import_recognises_the_drain():
    (group,) = import_cluster([render(one(DRAIN), "ray").cr]).config["worker_groups"]
    assert group["update"] == DRAIN["update"]
    assert not group.keys() & {"env", "pod_template"}
