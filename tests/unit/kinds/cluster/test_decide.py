"""What one update decides for pods in a given state, and that its plan and its rollout agree."""

from dataclasses import replace

import pytest

from pulumi_kuberay.kinds.cluster.decide import decide
from pulumi_kuberay.manifest import render
from pulumi_kuberay.manifest.drain import TIMEOUT_VARIABLE
from pulumi_kuberay.manifest.raycluster import worker_specs_of
from pulumi_kuberay.manifest.revision import REVISION
from pulumi_kuberay.observed.pods import NotReady
from pulumi_kuberay.observed.snapshot import Snapshot
from pulumi_kuberay.observed.work import Item, Job, Work
from pulumi_kuberay.plan import Policy, describe
from pulumi_kuberay.plan.text import markdown
from pulumi_kuberay.rollout.progress import ProgressDeadline
from pulumi_kuberay.rollout.rolling import next_step
from pulumi_kuberay.rollout.step import Brakes
from pulumi_kuberay.testing import plan
from tests.support.configs import H100, TPU, config, one

GKE = {"platform": "gke"}


class Update:
    """An edit of a cluster that runs as declared, but for `pods`: changes by name, or None for no pod."""

    def __init__(self, old, new, pods=None, work=None):
        running, rendered, pods = Snapshot.assumed(render(old, "c").cr), render(new, "c"), pods or {}
        present = (pod for pod in running.pods if pods.get(pod.name, {}) is not None)
        self.observed = replace(
            running, pods=[replace(p, **pods.get(p.name, {})) for p in present], work=work
        )
        self.policy = Policy.of(rendered.spec, {}).knowing(pod.group for pod in running.pods)
        self.decision = decide(rendered.cr, None, self.observed, self.policy)
        self.written = replace(self.observed, cr=self.decision.desired | {"status": {"state": "ready"}})

    def step(self, brakes=None):
        return next_step(self.written, self.policy, self.decision.checkpoint, brakes)

    def deleted(self, brakes=None):
        return [pod.name for pod in self.step(brakes).pods]

    @property
    def named(self):
        return worker_specs_of(self.decision.desired)[0].spec["scaleStrategy"]["workersToDelete"]

    @property
    def text(self):
        return describe(self.decision.plan)


def multislice(**keys):
    return one(GKE, accelerator=TPU | {"multislice": True}, replicas=3, **keys)


def test_a_scale_down_names_a_terminating_pod_so_that_the_operator_takes_no_other():
    update = Update(
        one(replicas=6), one({"update": {"allow": "none"}}, replicas=5), {"g-1-0": {"terminating": True}}
    )
    assert (update.named, update.decision.refusal) == (["g-1-0"], None)


def test_slices_that_become_single_pods_are_named_so_that_the_operator_takes_no_other():
    assert Update(one(num_of_hosts=2), one()).named == ["g-0-0", "g-0-1"]


@pytest.mark.parametrize(("new", "stops"), [(multislice(), 3), (multislice(cpu=3), 11)], ids=["alone", "all"])
def test_plan_and_rollout_agree_on_a_stale_multislice_slice_that_lacks_a_host(new, stops):
    update = Update(
        multislice(), new, {f"g-1-{host}": {"revision": "old"} for host in range(3)} | {"g-1-3": None}
    )
    assert sum(change.stops for change in update.decision.plan.changes) == len(update.deleted()) == stops


def test_a_multislice_restart_takes_its_last_stale_slice_last():
    update = Update(multislice(), multislice(), {"g-0-0": {"revision": "old", "ready": False}})
    assert update.deleted(Brakes(slices=1)) == [f"g-1-{host}" for host in range(4)]


def test_what_is_left_of_a_half_deleted_slice_is_planned():
    update = Update(one(num_of_hosts=4), one(num_of_hosts=2), {"g-0-0": {"terminating": True}})
    assert [pod.name for pod in update.decision.stops] == update.deleted() == ["g-0-1", "g-0-2", "g-0-3"]


def test_a_named_pod_of_a_group_that_now_has_slices_is_deleted_since_the_operator_ignores_it():
    update = Update(one(), one(num_of_hosts=2))
    worker_specs_of(update.written.cr)[0].spec["scaleStrategy"] = {"workersToDelete": ["g-0-0"]}
    assert update.deleted() == ["g-0-0"]


def test_the_head_waits_for_the_work_on_a_removed_group():
    new = config({"name": "h"}, head={"cpu": 3}, update={"allow": "all", "when_busy": "wait"})
    assert Update(one(), new, work=Work.of_busy(["g-0-0"])).deleted() == []


def test_until_the_operator_shows_life_only_one_slice_is_rebuilt():
    update = Update(one(replicas=3), one(replicas=3, num_of_hosts=2))
    assert update.deleted(Brakes(slices=1)) == ["g-0-0"]


def test_the_name_of_a_removed_group_does_not_become_the_keyword():
    guard = {"update": {"allow": ["workers"]}}
    old, new = config({"name": "workers"}, {"name": "g"}, **guard), one(guard, cpu=3)
    refusal = Update(old, new).decision.refusal
    assert "forbids stopping the running pods of g." in refusal


@pytest.mark.parametrize(("why", "expected"), [("exceeded quota: cpu", ["g-0-0"]), ("a webhook is down", [])])
def test_large_pods_make_way_for_small_ones_under_a_quota_that_they_fill(why, expected):
    update = Update(one(replicas=4, cpu=2), one(replicas=8, cpu=1))
    update.written.cr["status"] = {
        "conditions": [{"type": "ReplicaFailure", "status": "True", "message": why}]
    }
    assert update.deleted() == expected


def test_an_orphan_that_is_stuck_terminating_is_a_change_and_is_awaited():
    update = Update(one(replicas=2), one(replicas=1), {"g-1-0": {"group": "gone", "terminating": True}})
    assert "- gone  remove" in update.text
    assert "orphaned pods; still terminating" in update.text
    assert (update.step().done, update.deleted()) == (False, [])


def test_offline_an_edit_of_an_empty_autoscaled_group_may_restart_its_maximum():
    old, new = (one({"autoscaler": True}, min_replicas=0, max_replicas=8, cpu=cpu) for cpu in (1, 2))
    assert describe(plan(old, new)).startswith("train: 8 pods may restart")


def test_workers_in_back_off_when_the_head_returns_fail_only_if_they_crash_again():
    def failure(head_is_ready, restarts):
        back_off = NotReady("crash loop", terminal=True, restarts=restarts)
        update = Update(
            one(),
            one(),
            {"head-0-0": {"ready": head_is_ready}, "g-0-0": {"ready": False, "not_ready": back_off}},
        )
        progress.observe(update.written, update.step(), restarts)
        return progress.failure(update.written, update.step(), restarts)

    progress = ProgressDeadline(Policy(), None, 0)
    assert (failure(False, 5), failure(True, 5)) == (None, None)
    assert "crash loop" in failure(True, 6)


def test_a_rollout_takes_broken_slices_then_idle_ones_then_busy_ones():
    old, new = one(replicas=4), one(replicas=4, cpu=3, update={"max_unavailable": 4, "when_busy": "proceed"})
    unready = {"g-1-0": {"ready": False}, "g-3-0": {"ready": False}}
    update = Update(old, new, unready, Work.of_busy(["g-0-0", "g-1-0"]))
    assert update.deleted() == ["g-3-0", "g-2-0", "g-1-0", "g-0-0"]


@pytest.mark.parametrize(("keys", "expected"), [({}, ["g-1-0"]), ({"slice_dns": True}, ["g-2-0"])])
def test_a_scale_down_takes_an_idle_slice_unless_indexes_are_names(keys, expected):
    update = Update(one(replicas=3, **keys), one(replicas=2, **keys), work=Work.of_busy(["g-2-0"]))
    assert update.named == expected


def test_a_surge_names_only_the_slices_that_have_a_successor_and_deletes_the_others():
    new = one(replicas=4, cpu=3, update={"max_surge": 1, "max_unavailable": 1})
    stamp = worker_specs_of(render(new, "c").cr)[0].annotations[REVISION]
    update = Update(one(replicas=4), new, {"g-3-0": {"revision": stamp}})
    update.written.cr["metadata"]["annotations"]["pulumi-kuberay/surge"] = '{"g": 1}'
    step = update.step()
    assert ([pod.name for pod in step.named], [pod.name for pod in step.pods]) == (["g-0-0"], ["g-1-0"])


def test_the_plan_names_the_work_on_each_slice():
    items = [Item("placement group", "pg", job="1"), Item("actor", "a", "team/store", "1")]
    work = Work(busy={"g-1-2": items}, jobs={"1": Job("pretrain-7", 7200)})
    old, new = (one(GKE, accelerator=TPU, replicas=2, env=env) for env in ({}, {"LR": "0.01"}))
    update = Update(old, new, work=work)
    assert [" ".join(line.split()) for line in update.text.splitlines()] == [
        "train: 8 pods restart; 32 TPU chips interrupted; 1 job at risk",
        "~ g restart 2 slices of 4 hosts, one slice at a time, idle first env.LR: unset -> 0.01",
        "slice 1 job pretrain-7 (2 h), placement group, actor team/store",
    ]


def test_the_plan_shows_the_extra_chips_of_a_surge():
    old, new = (one(GKE, accelerator=H100, replicas=4, cpu=n, update={"max_surge": "30%"}) for n in (1, 2))
    (change,) = plan(old, new).changes
    assert (change.extra_pods, change.extra_chips) == (2, 16)
    assert "2 pods at a time, 2 extra pods (16 x H100) first" in describe(plan(old, new))


@pytest.mark.parametrize(("env", "seconds"), [([], 30), ([{"name": TIMEOUT_VARIABLE, "value": "60"}], 60)])
def test_the_plan_says_that_the_pods_which_stop_now_drain_as_they_were_made_to(env, seconds):
    containers = ({"name": "ray", "image": "", "resources": {}, "env": env},)
    update = Update(one(), one(update={"drain_seconds": 600}), {"g-0-0": {"containers": containers}})
    assert f"g: the pods that stop now get {seconds} s to drain, and new ones 600 s" in update.text


def test_markdown_keeps_other_peoples_text_inside_its_code_block():
    edit = plan(one(), one(env={"NOTE": "```"}))
    heading, _, opening, *body, closing = markdown(edit, ["update.allow is none"]).splitlines()
    assert heading == "### `train`: **refused**; 1 pod restarts"
    assert (opening, closing) == ("````text", "````")
    assert body == [*describe(edit).splitlines(), "refused: update.allow is none"]
