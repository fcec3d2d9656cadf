"""The submitter, the deletion rules, and the other keys that stand for one field."""

from dataclasses import replace
from datetime import datetime

import pytest

from pulumi_kuberay.kinds.importer import import_workload
from pulumi_kuberay.kinds.job.decide import decide_job, run_of
from pulumi_kuberay.kinds.job.render import render_job
from pulumi_kuberay.kinds.workload.decide import policy_of
from tests.support.workloads import CLUSTER, job, job_at, made_for, only_error

ON_CLUSTER = {"cluster": None, "on_cluster": "train"}
IN_A_POD = {"submission_mode": "K8sJobMode"}
TAINT = {"key": "system", "operator": "Exists"}
PRIVATE = CLUSTER | {
    "image": "example.com/ml:1",
    "image_pull_secrets": ["registry"],
    "security_context": {"runAsUser": 1000, "capabilities": {"add": ["IPC_LOCK"], "drop": ["ALL"]}},
    "head": {"tolerations": [TAINT], "node_selector": {"pool": "system"}, "env": {"A": "1"}},
}


def rule(policy, seconds=0, **outcome):
    return {"policy": policy, "ttl_seconds": seconds} | (outcome or {"job_status": "SUCCEEDED"})


def legacy(policy):
    return {"raw_spec": {"deletionStrategy": {"onSuccess": policy, "onFailure": {"policy": "DeleteSelf"}}}}


def on_kuberay(version):
    return CLUSTER | {"kuberay": {"version": version}}


def test_the_submitter_can_start_where_the_head_can():
    pod = job(cluster=PRIVATE, **IN_A_POD).cr["spec"]["submitterPodTemplate"]["spec"]
    [container] = pod.pop("containers")
    assert pod == {
        "imagePullSecrets": [{"name": "registry"}],
        "nodeSelector": {"pool": "system"},
        "tolerations": [TAINT],
        "restartPolicy": "Never",
    }
    assert container == {
        "name": "ray-job-submitter",
        "image": "example.com/ml:1",
        "resources": {
            "requests": {"cpu": "500m", "memory": "200Mi"},
            "limits": {"cpu": "1", "memory": "1Gi"},
        },
        "securityContext": {"runAsUser": 1000, "capabilities": {"drop": ["ALL"]}},
    }


def test_its_own_keys_go_over_the_heads():
    own = {
        "image": "other:1",
        "image_pull_secrets": ["more"],
        "node_selector": {"pool": "b"},
        "backoff_limit": 0,
    }
    spec = job(cluster=PRIVATE, submitter=own, **IN_A_POD).cr["spec"]
    pod = spec["submitterPodTemplate"]["spec"]
    assert [each["name"] for each in pod["imagePullSecrets"]] == ["registry", "more"]
    assert (pod["containers"][0]["image"], pod["nodeSelector"]) == ("other:1", {"pool": "b"})
    assert spec["submitterConfig"] == {"backoffLimit": 0}


@pytest.mark.parametrize("keys", [IN_A_POD, {"cluster": PRIVATE}, IN_A_POD | ON_CLUSTER])
def test_no_submitter_is_rendered_without_a_reason(keys):
    assert "submitterPodTemplate" not in job(**keys).cr["spec"]


@pytest.mark.parametrize(
    "keys",
    [
        {"ttl_seconds_after_finished": 600, "pre_running_deadline_seconds": 60, "suspend": True},
        {"entrypoint_num_cpus": 1, "entrypoint_num_gpus": 0.5, "job_id": "a", "job_metadata": {"a": "b"}},
        {"entrypoint_resources": {"accelerator_type:H100": 0.001}},
        {"deletion_rules": [rule("DeleteCluster", 5), rule("DeleteSelf", 9, job_deployment_status="Failed")]},
        IN_A_POD | {"submitter": {"cpu": 1, "env": {"B": "1"}, "service_account": "a", "backoff_limit": 1}},
    ],
)
def test_a_key_imports_as_itself_and_does_not_run_the_job_again(keys):
    cr = job(**keys).cr
    assert run_of(cr) == run_of(job().cr)
    config = import_workload(cr).config
    assert "raw_spec" not in config
    assert "pod_template" not in str(config)
    assert config.keys() >= keys.keys()
    again = render_job(config, "etl").cr["spec"]
    assert again | {"rayClusterSpec": None} == cr["spec"] | {"rayClusterSpec": None}


def test_scheduling_gates_add_up_and_import():
    cluster = CLUSTER | {"scheduling_gates": [{"name": "a"}], "head": {"scheduling_gates": [{"name": "b"}]}}
    cr = job(cluster=cluster).cr
    head = cr["spec"]["rayClusterSpec"]["headGroupSpec"]["template"]["spec"]
    assert head["schedulingGates"] == [{"name": "a"}, {"name": "b"}]
    assert import_workload(cr).config["cluster"]["head"]["scheduling_gates"] == [{"name": "b"}]


@pytest.mark.parametrize(
    ("keys", "path", "words"),
    [
        (legacy({"policy": "DeleteNone"}), "raw_spec.deletionStrategy.onSuccess.policy", "keep_cluster"),
        (legacy({}), "raw_spec.deletionStrategy.onSuccess.policy", "is required"),
        (
            ON_CLUSTER | legacy({"policy": "DeleteWorkers"}),
            "raw_spec.deletionStrategy.onSuccess.policy",
            "own",
        ),
        (ON_CLUSTER | {"deletion_rules": [rule("DeleteCluster")]}, "deletion_rules[0].policy", "job's own"),
        (
            {"cluster": CLUSTER | {"autoscaler": True}, "deletion_rules": [rule("DeleteWorkers")]},
            "deletion_rules[0].policy",
            "autoscaler",
        ),
        ({"deletion_rules": [rule("DeleteSelf"), rule("DeleteSelf", 5)]}, "deletion_rules[1]", "twice"),
        ({"deletion_rules": [rule("DeleteSelf"), rule("DeleteWorkers", 5)]}, "deletion_rules", "come first"),
        ({"deletion_rules": [{"policy": "DeleteSelf"}]}, "deletion_rules[0].job_status", "required"),
        ({"deletion_rules": [rule("DeleteSelf")], "queue": "q"}, "deletion_rules", "Kueue"),
        (
            {"deletion_rules": [rule("DeleteSelf")], "ttl_seconds_after_finished": 5},
            "ttl_seconds_after_finished",
            "remove deletion_rules",
        ),
        (
            {"cluster": on_kuberay("1.5.1"), "pre_running_deadline_seconds": 5},
            "pre_running_deadline_seconds",
            "1.5.1 lacks",
        ),
        ({"job_id": "a", "raw_spec": {"jobId": "b"}}, "raw_spec.jobId", "overrides job_id"),
        ({"entrypoint_verbatim": "a"}, "entrypoint_verbatim", "beside entrypoint"),
        (IN_A_POD | ON_CLUSTER | {"submitter": {"cpu": 1}}, "submitter.image", "is missing"),
        (IN_A_POD | {"submitter": {"restart_policy": "Always"}}, "submitter.restart_policy", "write Never"),
    ],
)
def test_what_the_operator_would_reject_for_good_is_refused(keys, path, words):
    fault = only_error(job, **keys)
    assert (fault.path, words in fault.message) == (path, True)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"cluster": on_kuberay("1.7.0")}, "can run the job twice"),
        (
            IN_A_POD
            | ON_CLUSTER
            | {"kuberay": {"version": "1.7.0"}, "deletion_rules": [rule("DeleteSelf", 9)]},
            "the RayJob stays",
        ),
        ({"cluster": PRIVATE, "submission_mode": "SidecarMode"}, "Pod Security"),
        ({"submitter": {"cpu": 1}}, "no use under HTTPMode"),
    ],
)
def test_what_the_operator_would_not_do_warns(keys, words):
    [warning] = job(**keys).warnings
    assert words in warning.problem


def planned(old, new, stage="Complete", state="SUCCEEDED", **options):
    new = job(**new)
    return decide_job(new.cr, job_at(job(**old), stage, state), policy_of(new.spec, {}), **options)


KEPT = {"keep_cluster": True}


@pytest.mark.parametrize(
    ("new", "groups"),
    [
        ({}, ["head", "gpu"]),
        ({"deletion_rules": [rule("DeleteCluster", 3600)]}, ["head", "gpu"]),
        ({"deletion_rules": [rule("DeleteWorkers")]}, ["gpu"]),
        ({"deletion_rules": [rule("DeleteCluster", job_status="FAILED")]}, []),
        (KEPT | legacy({"policy": "DeleteWorkers"}), ["gpu"]),
    ],
)
def test_what_an_edit_deletes_of_a_kept_cluster_is_planned_and_guarded(new, groups):
    decision = planned(KEPT, new | {"update": {"allow": "none"}})
    assert [change.group for change in decision.plan.changes] == groups
    assert bool(decision.refusal) == bool(groups)


def test_keep_cluster_is_shown_as_it_was_written():
    assert planned(KEPT, {}).plan.notes[0] == "keep_cluster: true -> unset"


def test_an_edit_during_the_time_to_live_stops_nothing_unless_it_shortens_that():
    old = job(ttl_seconds_after_finished=86400)
    observed = replace(job_at(old, "Complete", "SUCCEEDED"), clusters={"etl-a": made_for(old.cr, "etl-a")})
    for seconds, stops in (86401, 0), (60, 2):
        new = job(ttl_seconds_after_finished=seconds)
        assert len(decide_job(new.cr, observed, policy_of(new.spec, {})).plan.changes) == stops


def test_a_rule_that_would_delete_an_ended_rayjob_under_the_update_waits_for_the_next_run():
    decision = planned(KEPT, {"deletion_rules": [rule("DeleteSelf")]})
    assert ("deletionStrategy" in decision.write["spec"], decision.plan.changes) == (False, [])
    assert all(note.endswith("(from the next run)") for note in decision.plan.notes)


def test_a_deadline_is_known_to_leave_a_job_running_where_its_cluster_stays():
    late, now = {"deadline_seconds": 1}, datetime.fromisoformat("2026-01-02T00:00:00Z")
    rules = {"deletion_rules": [rule("DeleteCluster", job_deployment_status="Failed")]}
    for keys, runs_on in ({}, False), (rules, False), (KEPT, True), (ON_CLUSTER, True):
        assert any("leaves it running" in str(each) for each in job(**keys | late).warnings) == runs_on
        assert (
            "runs on" in planned(keys, keys | late, "Running", "RUNNING", now=now).plan.headline
        ) == runs_on


def test_a_job_that_is_resumed_runs_as_it_is_declared_by_then():
    decision = planned({"suspend": True}, {"job_id": "mine"}, "Suspended", "")
    assert (decision.replaces, decision.write["spec"]["jobId"]) == (True, "mine")
    assert not planned({"suspend": True}, {"labels": {"team": "a"}}, "Suspended", "").replaces


@pytest.mark.parametrize(
    ("old", "new", "note"),
    [
        ({}, {"deletion_rules": [rule("DeleteCluster")]}, "deletion_rules: added"),
        ({}, {"entrypoint_resources": {"node": 0}}, "entrypoint_resources.node: unset -> 0"),
        ({}, {"submitter": {"backoff_limit": 2}}, "submitter.backoff_limit: unset -> 2"),
        ({"submitter": {"cpu": 1}}, {"submitter": {"cpu": 2}}, "submitter.cpu: 1 -> 2"),
        ({}, {"raw_spec": {"managedBy": "ray.io/kuberay-operator"}}, "raw_spec.managedBy: unset -> ray.io/"),
    ],
)
def test_the_plan_names_the_key_that_was_edited(old, new, note):
    [found] = planned(IN_A_POD | old, IN_A_POD | new, "Running", "RUNNING").plan.notes
    assert found.startswith(note)
