"""What `when_busy` holds back, with no setting and with one."""

from dataclasses import replace

import pytest

from pulumi_kuberay.kinds.cluster.decide import decide
from pulumi_kuberay.kinds.registry import JOB, SERVICE
from pulumi_kuberay.manifest import render
from pulumi_kuberay.manifest.drain import TIMEOUT_VARIABLE
from pulumi_kuberay.observed.snapshot import Snapshot
from pulumi_kuberay.observed.work import Item, Job, Work
from pulumi_kuberay.plan import Policy
from pulumi_kuberay.update.guard import Guard
from pulumi_kuberay.update.kind import Past
from tests.support.configs import one
from tests.support.workloads import job, job_at, service, serving, with_gpu

DRAINS = {"drain_seconds": 60}
DRAINING = {"containers": ({"name": "ray", "env": [{"name": TIMEOUT_VARIABLE, "value": "60"}]},)}
SILENT = Work(unreadable="no answer")


def on_the_worker(*kinds):
    return Work(busy={"g-0-0": [Item(kind, "id", "store") for kind in kinds]})


def refusal(work, update=None, pod=None, head=None):
    """Of an edit of the worker, or with `head` of the head."""
    keys = {"update": {"allow": "all"} | (update or {})}
    old = Snapshot.assumed(render(one(keys), "c").cr)
    new = render(one(keys | {"head": head}) if head else one(keys, env={"A": "1"}), "c")
    pods = [replace(each, **(pod or {})) for each in old.pods]
    return decide(new.cr, None, replace(old, pods=pods, work=work), Policy.of(new.spec, {})).refusal


def test_with_no_setting_an_idle_group_rolls_and_a_busy_one_is_refused():
    assert refusal(Work()) is None
    said = refusal(on_the_worker("actor"))
    assert all(
        words in said for words in ("actor store", "when_busy: wait", "drain_seconds", "when_busy: proceed")
    )
    assert refusal(on_the_worker("actor"), {"when_busy": "proceed"}) is None


def test_suspend_needs_no_permission_but_stops_no_work():
    def refused(work):
        old, new = render(one(), "c"), render(one({"suspend": True, "update": {"allow": "none"}}), "c")
        return decide(
            new.cr, None, replace(Snapshot.assumed(old.cr), work=work), Policy.of(new.spec, {})
        ).refusal

    assert refused(Work()) is None
    assert "actor store" in refused(on_the_worker("actor"))


def test_with_no_setting_a_ray_that_cannot_be_read_is_a_refusal():
    assert "Ray cannot be read: no answer" in refusal(SILENT)


@pytest.mark.parametrize(
    ("kinds", "is_refused"),
    [
        (("task", "object", "Serve replica"), False),
        *((("task", kind), True) for kind in ("driver", "placement group", "actor")),
        ((), True),
    ],
)
def test_by_default_only_what_a_drain_cannot_save_counts(kinds, is_refused):
    assert bool(refusal(on_the_worker(*kinds), DRAINS, DRAINING)) == is_refused


def test_a_drain_is_not_trusted_against_a_written_refuse_without_the_head_or_on_an_older_pod():
    task = on_the_worker("task")
    assert refusal(task, DRAINS | {"when_busy": "refuse"}, DRAINING)
    assert refusal(task, DRAINS, DRAINING, head={"cpu": 3})
    assert refusal(task, DRAINS)


def test_the_kubernetes_token_is_sent_only_for_a_written_setting():
    def asks(update, environ=None):
        return Policy.of(render(one({"update": update}), "c").spec, environ or {}).asks_for_ray

    assert (asks({}), asks({"when_busy": "proceed"}), asks({"when_busy": "refuse"})) == (False, False, True)
    assert asks({}, {"PULUMI_KUBERAY_WHEN_BUSY": "wait"})


@pytest.mark.parametrize(("is_ready", "expected"), [(True, SILENT), (False, Work())])
def test_a_silent_cluster_with_no_ready_pod_is_dead_and_can_be_repaired(monkeypatch, is_ready, expected):
    monkeypatch.setattr("pulumi_kuberay.ray.work.read_work", lambda *_, **__: SILENT)
    cluster = Snapshot.assumed(render(one({"namespace": "ml"}), "c").cr)
    cluster = replace(cluster, pods=[replace(pod, ready=is_ready) for pod in cluster.pods])
    api = type("Api", (), {"within": lambda self, _: self})()
    assert Guard(Policy(), api).work_on(cluster) == expected


def workload_refusal(kind, new, snapshot, work):
    return kind.decide(
        new.cr, snapshot.with_work(lambda _: work), kind.policy(new.spec, {}), Past(), None
    ).refusal


def test_a_rerun_is_refused_while_work_is_on_the_cluster_that_the_last_run_kept():
    kept = job_at(job(keep_cluster=True), "Complete", "SUCCEEDED")
    busy = Work(busy={"gpu-0-0": [Item("actor", "id", "debugger")]})
    assert workload_refusal(JOB, job(rerun_token="2"), kept, Work()) is None
    assert "actor debugger" in workload_refusal(JOB, job(rerun_token="2"), kept, busy)
    assert workload_refusal(JOB, job(rerun_token="2", update={"when_busy": "proceed"}), kept, busy) is None


def test_a_service_switches_under_its_own_load_but_not_under_a_job():
    new, old = service(cluster=with_gpu(env={"A": "1"})), serving(service().cr)
    own = [Item("Serve replica", "1", "llm", "01"), Item("placement group", "2", job="01"), Item("object")]
    assert workload_refusal(SERVICE, new, old, Work(busy={"gpu-0-0": own})) is None
    with_a_job = Work(busy={"gpu-0-0": [*own, Item("task", "3", job="02")]}, jobs={"02": Job("batch")})
    assert "job batch" in workload_refusal(SERVICE, new, old, with_a_job)
