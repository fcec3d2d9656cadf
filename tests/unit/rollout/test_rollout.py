"""The order of a rollout, and the cases in which it has to hold back. `test_model.py` has whole updates."""

from dataclasses import replace

import pytest

from pulumi_kuberay.kinds.cluster.decide import decide
from pulumi_kuberay.manifest import render
from pulumi_kuberay.manifest.raycluster import worker_specs_of
from pulumi_kuberay.manifest.revision import REVISION
from pulumi_kuberay.observed.checkpoint import CHECKPOINT, SURGE, Checkpoint
from pulumi_kuberay.observed.pending import with_signals
from pulumi_kuberay.observed.pods import NotReady
from pulumi_kuberay.observed.snapshot import Snapshot
from pulumi_kuberay.plan import Policy
from pulumi_kuberay.rollout import diagnosis
from pulumi_kuberay.rollout.progress import ProgressDeadline
from pulumi_kuberay.rollout.rolling import next_step
from tests.support.configs import one


def rolling(old, new, change=lambda pod: pod):
    """The pods of one config, each passed through `change`, under the RayCluster of another."""
    pods = [change(pod) for pod in Snapshot.assumed(render(old, "c").cr).pods]
    rendered = render(new, "c")
    return Snapshot(rendered.cr | {"status": {"state": "ready"}}, pods), Policy.of(rendered.spec, {})


def failure_of(progress, observed, step, now):
    progress.observe(observed, step, now)
    return progress.failure(observed, step, now)


def deleted(observed, policy, checkpoint=None):
    return [pod.name for pod in next_step(observed, policy, checkpoint or Checkpoint()).pods]


def test_a_broken_slice_goes_first_and_alone():
    state = rolling(
        one(replicas=3), one(replicas=3, cpu=3), lambda pod: replace(pod, ready=pod.name != "g-2-0")
    )
    assert deleted(*state) == ["g-2-0"]


@pytest.mark.parametrize("update", [{}, {"max_surge": 1, "max_unavailable": 1}])
def test_where_nodes_are_in_doubt_no_slice_goes_until_the_first_successor_is_ready(update):
    new = one(replicas=3, cpu=3, update=update)
    observed, policy = rolling(one(replicas=3), new)
    policy = replace(policy, successor_first={"g"})
    step = next_step(observed, policy, Checkpoint())
    assert (step.stops, [each.surge for each in step.resizes]) == ([], [1])

    (group,) = worker_specs_of(observed.cr)
    group.spec.update(replicas=4, minReplicas=4, maxReplicas=4)
    observed.cr["metadata"]["annotations"][SURGE] = '{"g": 1}'
    ready = replace(Snapshot.assumed(render(new, "c").cr).pods[1], name="new", uid="new", index=3)
    pending = replace(ready, running=False, ready=False, node=None, not_ready=NotReady("", lacks_room=True))
    assert not next_step(replace(observed, pods=[*observed.pods, pending]), policy, Checkpoint()).acts
    assert len(next_step(replace(observed, pods=[*observed.pods, ready]), policy, Checkpoint()).stops) == 2


@pytest.mark.parametrize(
    ("reason", "line"), [("Nominated", "a node is on its way"), ("FailedScheduling", "no node will come")]
)
def test_the_progress_line_says_whether_a_node_comes_and_never_fails_at_once(reason, line):
    why = "unschedulable: 0/2 nodes are available: 2 node(s) didn't match Pod's node affinity/selector."
    pending = {"running": False, "ready": False, "not_ready": NotReady(why, lacks_room=True)}
    observed, policy = rolling(one(), one(), lambda pod: replace(pod, **pending) if pod.group == "g" else pod)
    event = {"involvedObject": {"uid": "g-0-0"}, "source": {"component": "karpenter"}, "reason": reason}
    observed = replace(observed, pods=with_signals(observed.pods, [event | {"message": "did not tolerate"}]))
    step = next_step(observed, policy, Checkpoint())
    assert f"g 0/1 ready ({line})" in diagnosis.progress(observed, step)
    failure = failure_of(ProgressDeadline(policy, None, 0), observed, step, 0)
    assert (line in (failure or "")) == (reason == "FailedScheduling")


def test_no_running_worker_goes_while_the_head_is_down():
    assert deleted(*rolling(one(), one(cpu=3), lambda pod: replace(pod, ready=pod.group != "head"))) == []


def test_workers_wait_until_the_old_head_has_gone():
    observed, policy = rolling(
        one(), one({"head": {"cpu": 3}}), lambda pod: replace(pod, terminating=pod.group == "head")
    )
    assert deleted(observed, policy, Checkpoint(workers_follow=True)) == []
    assert deleted(replace(observed, pods=observed.pods[1:]), policy, Checkpoint(workers_follow=True)) == [
        "g-0-0"
    ]


def test_a_slice_whose_index_has_no_dns_name_is_rebuilt():
    named = one(replicas=2, slice_dns=True)
    assert deleted(
        *rolling(named, named, lambda pod: replace(pod, index=3) if pod.name == "g-1-0" else pod)
    ) == ["g-1-0"]


def test_a_bad_revision_stays_failed_when_the_autoscaler_withdraws_the_proof():
    old, new = (
        one({"autoscaler": True}, replicas=3, max_replicas=3, image=image) for image in ("good", "bad")
    )
    observed, policy = rolling(old, new)
    head, first, *rest = observed.pods
    bad = worker_specs_of(observed.cr)[0].annotations["pulumi-kuberay/revision"]
    failing = replace(first, revision=bad, ready=False, not_ready=NotReady("cannot pull", terminal=True))
    progress, awaited = ProgressDeadline(policy, None, 0), Checkpoint(awaited={"g": 3})
    for pods, replicas in (([head, failing, *rest], 3), ([head, *rest], 2)):
        observed.cr["spec"]["workerGroupSpecs"][0]["replicas"] = replicas
        now = replace(observed, pods=pods)
        step = next_step(now, policy, awaited, progress.brakes)
        assert not step.pods
        assert "cannot pull" in failure_of(progress, now, step, 1)


def revised(observed, pod, **changes):
    """A pod as it is once it has been replaced."""
    return replace(pod, revision=worker_specs_of(observed.cr)[0].annotations[REVISION], **changes)


def autoscaled(replicas):
    old, new = (one({"autoscaler": True}, replicas=replicas, max_replicas=9, cpu=cpu) for cpu in (1, 2))
    return rolling(old, new, lambda pod: replace(pod, node="node"))


def test_a_group_that_has_grown_since_its_rollout_began_still_goes_one_at_a_time():
    observed, policy = autoscaled(6)
    step = next_step(observed, policy, Checkpoint(awaited={"g": 1}))
    assert (len(step.pods), step.checkpoint.awaited) == (1, {"g": 6})
    head, first, *rest = observed.pods
    going = replace(observed, pods=[head, replace(first, terminating=True), *rest])
    assert deleted(going, policy, Checkpoint(awaited={"g": 1})) == []


@pytest.mark.parametrize("was_ready", [False, True])
def test_a_withdrawn_replacement_halts_a_revision_that_was_never_ready(was_ready):
    observed, policy = autoscaled(3)
    head, first, *rest = observed.pods
    new = revised(observed, first, ready=was_ready, not_ready=None if was_ready else NotReady("not ready"))
    progress = ProgressDeadline(policy, None, 0)
    for pods in ([new, *rest], rest):
        worker_specs_of(observed.cr)[0].spec["replicas"] = len(pods)
        now = replace(observed, pods=[head, *pods])
        failure = failure_of(progress, now, next_step(now, policy, Checkpoint(awaited={"g": 3})), 1)
    assert ("withdrew" in (failure or "")) is not was_ready


@pytest.mark.parametrize(("lacks_room", "expected"), [(True, ["g-0-0"]), (False, [])])
def test_added_slices_are_awaited_unless_they_need_the_room_of_stale_ones(lacks_room, expected):
    old, new = one(replicas=2, cpu=60), one(replicas=4, cpu=30)
    observed, policy = rolling(old, new)
    noted = decide(observed.cr, None, Snapshot.assumed(render(old, "c").cr), policy).checkpoint
    pending = {"ready": False, "running": False, "not_ready": NotReady("pending", lacks_room=lacks_room)}
    added = [revised(observed, observed.pods[1], uid=str(n), index=n, **pending) for n in (2, 3)]
    assert deleted(replace(observed, pods=[*observed.pods, *added]), policy, noted) == expected


def test_what_the_operator_will_delete_by_itself_is_noted_before_the_write():
    old, new = (
        render(one({"autoscaler": True}, replicas=2, max_replicas=4, num_of_hosts=hosts), "c")
        for hosts in (2, 4)
    )
    assert decide(new.cr, None, Snapshot.assumed(old.cr), Policy.of(new.spec, {})).checkpoint.awaited == {
        "g": 2
    }


def test_workers_that_have_yet_to_follow_a_new_head_restart_without_it():
    observed, policy = rolling(one(), one())
    declared = render(one(), "c").cr
    observed.cr["metadata"]["annotations"][CHECKPOINT] = Checkpoint(workers_follow=True).annotation
    assert [(c.group, c.action) for c in decide(declared, None, observed, policy).plan.changes] == [
        ("g", "restart")
    ]


def test_pods_that_crash_and_are_replaced_are_a_loop_and_no_progress():
    observed, policy = rolling(one(), one())
    head, worker = observed.pods
    progress, failures = ProgressDeadline(policy, None, 0), []
    for second in range(3):
        crashed = replace(
            worker, uid=str(second), ready=False, not_ready=NotReady("exit code 1", crashed=True)
        )
        now = replace(observed, pods=[head, crashed])
        failures.append(failure_of(progress, now, next_step(now, policy, Checkpoint()), second))
    assert failures[:2] == [None, None]
    assert "crash loop" in failures[2]
    assert progress.deadline == 900
