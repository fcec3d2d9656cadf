import pytest

from pulumi_kuberay.manifest import render
from pulumi_kuberay.plan import Policy, describe
from pulumi_kuberay.testing import plan
from tests.support.configs import H100, TPU, config, one

REDIS = {"fault_tolerance": {"redis_address": "r:1"}}
ELASTIC = {"min_replicas": 1, "max_replicas": 4}


def changes(old, new):
    return [(change.group, change.action, change.pods) for change in plan(old, new).changes]


def test_a_plan_as_text_and_as_json():
    tpu, shared = {"name": "tpu", "accelerator": TPU, "replicas": 2}, {"namespace": "ml", "platform": "gke"}
    old = config({"name": "cpu", "replicas": 2}, tpu | {"image": "rayproject/ray:2.60.1"}, **shared)
    new = config(tpu, {"name": "gpu", "accelerator": H100, "replicas": 4}, **shared)
    assert describe(plan(old, new)).splitlines() == [
        "ml/train: 8 pods restart, 2 stop, 4 start; 32 TPU chips interrupted",
        "  ~ tpu  restart  2 slices of 4 hosts, one slice at a time  image: ray:2.60.1 -> ray:2.61.0",
        "  + gpu  add      4 pods, 32 x H100",
        "  - cpu  remove   2 pods",
    ]
    assert plan(old, new).to_json() == {
        "cluster": "update",
        "changes": [
            {
                "group": "tpu",
                "action": "restart",
                "pods": 8,
                "slices": 2,
                "chips": 32,
                "reasons": ["image: ray:2.60.1 -> ray:2.61.0"],
            },
            {"group": "gpu", "action": "add", "pods": 4, "slices": 4, "chips": 32, "reasons": []},
            {"group": "cpu", "action": "remove", "pods": 2, "slices": 2, "chips": 0, "reasons": []},
        ],
    }


EVERYTHING = [("head", "restart", 1), ("g", "restart", 1)]
RECREATE = {"raw_spec": {"upgradeStrategy": {"type": "Recreate"}}}
CASES = {
    "reorder": (config({"name": "a"}, {"name": "b"}), config({"name": "b"}, {"name": "a"}), "same", []),
    "policy": (one(), one({"update": {"allow": "none"}, "wait": False}), "same", []),
    "respelling": (one(cpu=1), one(cpu="1000m"), "update", []),
    "up": (one(), one(replicas=3), "update", [("g", "scale", 2)]),
    "down": (one(replicas=3, num_of_hosts=2), one(num_of_hosts=2), "update", [("g", "scale", 4)]),
    "down and restart": (
        one(replicas=3),
        one(replicas=2, cpu=3),
        "update",
        [("g", "scale", 1), ("g", "restart", 2)],
    ),
    "hosts": (
        one(replicas=2, num_of_hosts=4),
        one(replicas=2, num_of_hosts=2),
        "update",
        [("g", "restart", 8)],
    ),
    "empty group": (one(replicas=0), one(replicas=0, cpu=3), "update", [("g", "configure", 0)]),
    "manual": (one(), one(cpu=3, update={"strategy": "manual"}), "update", [("g", "configure", 0)]),
    "wider bounds": (
        one({"autoscaler": True}, **ELASTIC),
        one({"autoscaler": True}, min_replicas=0, max_replicas=9),
        "update",
        [("g", "configure", 0)],
    ),
    "idle timeout": (
        one({"autoscaler": True}),
        one({"autoscaler": {"idle_timeout_seconds": 9}}),
        "update",
        [("head", "configure", 0)],
    ),
    "service": (
        one(),
        one({"head": {"service": {"type": "NodePort"}}}),
        "update",
        [("head", "configure", 0)],
    ),
    "head": (one(), one({"head": {"cpu": 3}}), "update", EVERYTHING),
    "autoscaler on": (one(), one({"autoscaler": True}), "update", EVERYTHING),
    "head, tolerant": (one(REDIS), one(REDIS | {"head": {"cpu": 3}}), "update", [("head", "restart", 1)]),
    "new Ray, tolerant": (
        one(REDIS, image="i"),
        one(REDIS | {"ray_version": "2.62.0"}, image="i"),
        "update",
        EVERYTHING,
    ),
    "auth, tolerant": (one(REDIS), one(REDIS | {"auth": "disabled"}), "update", EVERYTHING),
    "name": (one(), one({"name": "other"}), "replace", EVERYTHING),
    "namespace": (one({"namespace": "a"}), one({"namespace": "b"}), "replace", EVERYTHING),
    "suspend": (one(), one({"suspend": True}), "suspend", [("head", "scale", 1), ("g", "scale", 1)]),
    "resume": (one({"suspend": True}), one(), "resume", [("head", "scale", 1), ("g", "scale", 1)]),
    "while suspended": (
        one({"suspend": True}),
        one({"suspend": True}, cpu=3),
        "update",
        [("g", "configure", 0)],
    ),
    "Recreate": (one(RECREATE), one(RECREATE, cpu=3), "update", EVERYTHING),
    "Recreate, count": (one(RECREATE), one(RECREATE, replicas=2), "update", [("g", "scale", 1)]),
    "queued, image": (one({"queue": "q"}), one({"queue": "q"}, image="i"), "update", EVERYTHING),
    "queued, topology": (
        one({"queue": "q"}, num_of_hosts=2),
        one({"queue": {"name": "q", "topology": "rack"}}, num_of_hosts=2),
        "update",
        [("head", "restart", 1), ("g", "restart", 2)],
    ),
    "queued, preferred topology": (
        one({"queue": "q"}),
        one({"queue": "q"}, pod_annotations={"kueue.x-k8s.io/podset-preferred-topology": "rack"}),
        "update",
        EVERYTHING,
    ),
    "queued, token": (
        one({"queue": "q"}),
        one({"queue": "q"}, restart_token=1),
        "update",
        [("g", "restart", 1)],
    ),
    "defaults on": (one({"defaults": False}), one(), "update", EVERYTHING),
}


@pytest.mark.parametrize(("old", "new", "outcome", "expected"), CASES.values(), ids=CASES)
def test_what_an_edit_does(old, new, outcome, expected):
    assert (plan(old, new).cluster, changes(old, new)) == (outcome, expected)
    assert all(change.reasons for change in plan(old, new).changes)


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"cpu": 3}, "cpu: 2 -> 3"),
        ({"memory": {"request": "4Gi", "limit": "8Gi"}}, "memory request: 8Gi -> 4Gi"),
        ({"env": {"MODE": "a b"}}, 'env.MODE: unset -> "a b"'),
        ({"env": {"DB_PASSWORD": "hunter2"}}, "env.DB_PASSWORD: added"),
        ({"restart_token": "2"}, "restart_token: unset -> 2"),
        ({"node_selector": {"pool": "a"}}, "node_selector.pool: unset -> a"),
        ({"tolerations": [{"operator": "Exists"}]}, "tolerations: added"),
        ({"volumes": [{"name": "v", "emptyDir": {}}]}, "volumes.v: added"),
        ({"ray_start_params": {"num-cpus": 0}}, "ray_start_params.num-cpus: unset -> 0"),
        ({"replicas": 2}, "replicas: 1 -> 2"),
    ],
)
def test_a_reason_names_the_field_as_the_config_does(keys, reason):
    assert [change.reasons for change in plan(one(), one(**keys)).changes] == [[reason]]


def test_a_rename_says_what_it_is():
    text = describe(plan(one(), config({"name": "h"})))
    assert "renamed from g" in text
    assert "A rename is a removal and an addition" in text


def test_editing_the_first_count_of_an_autoscaled_group_only_warns():
    edit = plan(one({"autoscaler": True}, **ELASTIC), one({"autoscaler": True}, replicas=3, **ELASTIC))
    assert edit.changes == []
    assert "only the first count" in edit.warnings[0]


@pytest.mark.parametrize(
    ("allow", "once", "edit", "refused"),
    [
        ("workers", "", {"head": {"cpu": 3}}, "head"),
        ("workers", "head", {"head": {"cpu": 3}}, None),
        ("all", "", {"name": "other"}, None),
        (["head"], "", {"head": {"cpu": 3}}, "g"),
        ("none", "", {"worker_groups": [{"name": "g", "replicas": 0}]}, "g"),
        ("none", "h, g", {"worker_groups": [{"name": "h"}]}, None),
        ("none", "", {"worker_groups": [{"name": "g", "replicas": 2}]}, None),
        ("none", "", {"suspend": True}, None),
    ],
)
def test_the_guard(allow, once, edit, refused):
    new = one({"update": {"allow": allow}}) | edit
    refusal = plan(one(), new).refusal(Policy.of(render(new, "c").spec, {"PULUMI_KUBERAY_ALLOW": once}))
    assert (refusal and refusal.rpartition("PULUMI_KUBERAY_ALLOW=")[2]) == refused
