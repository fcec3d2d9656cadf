import pytest

from tests.support.configs import config, errors, one, warnings

HUGE = {"A": "x" * 1_600_000}


@pytest.mark.parametrize(
    ("data", "path"),
    [
        (config(head={"env": HUGE}), "head"),
        (one(env=HUGE), "worker_groups[g]"),
        (one({"env": HUGE}), "env"),
        (config(*({"name": name, "env": {"A": "x" * 600_000}} for name in "abc")), "worker_groups"),
        (one(pod_annotations={"a": "é" * 150_000}), "worker_groups[g].pod_annotations"),
    ],
)
def test_what_is_too_large_is_named(data, path):
    (fault,) = errors(data)
    assert fault.startswith(f"{path}: ")
    assert "limit" in fault


def test_size_is_counted_in_utf_8():
    assert warnings(one(env={"A": "é" * 400_000})) == []


@pytest.mark.parametrize("defaults", [True, False])
def test_the_pods_of_all_groups_count_towards_kubernetes_limit(defaults):
    groups = [{"name": f"g{n}", "replicas": 150_000} for n in range(40)]
    assert errors(config(*groups, defaults=defaults)) == [
        "worker_groups[g0].replicas: 150000 brings the cluster to 6000001 pods, "
        "and Kubernetes supports 150000 in all; use fewer"
    ]


def test_a_maximum_that_is_never_reached_does_not_count():
    assert warnings(one({"autoscaler": True}, max_replicas=2**31 - 1)) == []


def test_too_many_groups_are_refused_before_they_are_rendered():
    groups = [{"name": f"g{n}", "pod_template": {"spek": {}}} for n in range(501)]
    assert errors(config(*groups)) == ["worker_groups: 501 groups are too many; use at most 500"]
