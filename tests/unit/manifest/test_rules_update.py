"""Rules on `update`. Each refuses the groups that it concerns, and no other."""

import pytest

from tests.support.configs import TPU, config, errors, one, warnings

SURGE = {"max_surge": 1}
PLAIN = {"name": "plain"}
DNS = {"name": "dns", "slice_dns": True}
MULTISLICE = {"name": "tpu", "accelerator": TPU | {"multislice": True}, "replicas": 2}
QUEUE_LABEL = {"kueue.x-k8s.io/queue-name": "q"}


@pytest.mark.parametrize(
    ("data", "path", "words"),
    [
        (config(PLAIN, DNS, update={"max_unavailable": 0}), "update.max_unavailable", "add max_surge"),
        (
            config(PLAIN, DNS | {"update": {"max_unavailable": "0%"}}),
            "worker_groups[dns].update.max_unavailable",
            "add max_surge",
        ),
        (config(PLAIN, DNS, update=SURGE), "update.max_surge", "{max_surge: 0} on worker_groups[dns]"),
        (
            config(PLAIN, DNS, update=SURGE | {"max_unavailable": 0}),
            "update.max_surge",
            "{max_surge: 0, max_unavailable: 1} on worker_groups[dns]",
        ),
        (config(PLAIN, MULTISLICE, platform="gke", update=SURGE), "update.max_surge", "worker_groups[tpu]"),
        (config(PLAIN, DNS | {"update": SURGE}), "worker_groups[dns].update.max_surge", "slice_dns"),
        (config(PLAIN, queue="q", update=SURGE), "update.max_surge", "queue.elastic"),
        (config(PLAIN, labels=QUEUE_LABEL, update=SURGE), "update.max_surge", "queue.elastic"),
        (
            config(PLAIN, DNS | {"update": {"drain_seconds": 60}}, ray_version="2.56.1"),
            "worker_groups[dns].update.drain_seconds",
            "needs Ray 2.57",
        ),
    ],
)
def test_what_cannot_work_is_refused_once(data, path, words):
    (fault,) = errors(data)
    assert fault.startswith(f"{path}: ")
    assert words in fault


@pytest.mark.parametrize(
    "data",
    [
        config(PLAIN, update=SURGE | {"max_unavailable": 0}),
        config(PLAIN | {"update": SURGE}, update={"max_unavailable": 0}),
        config(PLAIN, update={"max_unavailable": 0, "strategy": "manual"}),
        config(PLAIN | {"update": SURGE}, DNS),
        config(PLAIN, DNS | {"update": {"max_surge": 0}}, update=SURGE),
        config(PLAIN, DNS | {"update": {"strategy": "recreate"}}, update=SURGE),
        config(PLAIN, queue={"name": "q", "elastic": True}, update=SURGE),
        config(PLAIN, labels=QUEUE_LABEL, annotations={"kueue.x-k8s.io/elastic-job": "true"}, update=SURGE),
        config(PLAIN, ray_version="2.57.0", update={"drain_seconds": 60}),
    ],
)
def test_what_can_work_passes(data):
    assert warnings(data) == []


def test_autoscaler_v1_without_a_restart_policy_gets_a_warning():
    def warns(version, **keys):
        data = one({"autoscaler": {"version": version}}, max_replicas=2, **keys)
        return any("restart in place" in each for each in warnings(data))

    assert (warns("v1"), warns("v1", restart_policy="Never"), warns("v2")) == (True, False, False)
