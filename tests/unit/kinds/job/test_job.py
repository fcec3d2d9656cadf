import json
import shlex
import subprocess
from dataclasses import replace
from datetime import datetime

import pytest

from pulumi_kuberay import SpecError
from pulumi_kuberay.kinds.job.decide import History, decide_job, run_of
from pulumi_kuberay.kinds.job.entrypoint import for_pasting
from pulumi_kuberay.kinds.job.kind import history_of
from pulumi_kuberay.kinds.job.progress import job_wait_status
from pulumi_kuberay.kinds.job.render import RUN
from pulumi_kuberay.kinds.offline import plan_and_refusal
from pulumi_kuberay.kinds.registry import JOB
from pulumi_kuberay.kinds.workload.decide import policy_of
from pulumi_kuberay.kinds.workload.progress import Deadline
from pulumi_kuberay.objects import UNKNOWN
from pulumi_kuberay.observed.readiness import NotReady
from pulumi_kuberay.plan import describe
from pulumi_kuberay.plan.replacement import Replacement
from pulumi_kuberay.update.kind import Past
from tests.support.workloads import CLUSTER, GPU, job, job_at, with_gpu, with_pods

TPU = {"kind": "tpu", "model": "v6e", "topology": "4x4"}
ON_CLUSTER = {"cluster": None, "on_cluster": "train"}


def decide(new, observed, **options):
    return decide_job(new.cr, observed, policy_of(new.spec, {}), **options)


def submitter(**fields):
    pod = {"restartPolicy": "Never", "containers": [{"name": "a", "image": "rayproject/ray:2.61.0"}]}
    return {"submission_mode": "K8sJobMode", "raw_spec": {"submitterPodTemplate": {"spec": pod | fields}}}


def test_a_job_is_submitted_by_the_operator_and_its_cluster_goes():
    spec = job(runtime_env={"env_vars": {"N": 3, "ON": "yes"}}, deadline_seconds=60).cr["spec"]
    assert json.loads(spec.pop("runtimeEnvYAML")) == {"env_vars": {"N": "3", "ON": "yes"}}
    assert "suspend" not in spec.pop("rayClusterSpec")
    assert spec == {
        "entrypoint": "python etl.py",
        "submissionMode": "HTTPMode",
        "activeDeadlineSeconds": 60,
        "shutdownAfterJobFinishes": True,
    }


def test_a_slice_finds_its_hosts_whatever_the_cluster_is_called():
    cluster = CLUSTER | {"worker_groups": [{"name": "tpu", "accelerator": TPU}]}
    [group] = job(cluster=cluster).cr["spec"]["rayClusterSpec"]["workerGroupSpecs"]
    [[term]] = group["template"]["spec"]["affinity"]["podAffinity"].values()
    assert term["matchLabelKeys"] == ["ray.io/cluster", "ray.io/worker-group-replica-name"]
    assert "etl" not in str(term)


@pytest.mark.parametrize("join", [subprocess.list2cmdline, shlex.join])
@pytest.mark.parametrize(
    "entrypoint",
    [
        "echo plain --n=3",
        "echo a; echo b",
        "echo $WHERE `echo $WHERE` $(echo $WHERE) && echo 'it'\"'\"'s' | cat",
        'echo "a;b" \'c "d" e\' \\\\ # é',
        'echo "two\nlines; here"',
        "echo one\necho two\n",
        "WHERE=here printenv WHERE",
    ],
)
def test_an_entrypoint_runs_whole_past_a_submitter(entrypoint, join):
    def bash(line, where):
        return subprocess.check_output(
            ["bash", "-c", line], env={"WHERE": where, "PATH": "/usr/bin:/bin"}, text=True
        )

    words = bash(f"printf '%s\\0' {for_pasting(entrypoint)} ;", "submitter").split("\0")[:-1]
    assert bash(join(words), "head") == bash(entrypoint, "head")


@pytest.mark.parametrize(
    ("keys", "path", "words"),
    [
        ({"entrypoint": None}, "entrypoint", "required"),
        ({"cluster": None}, "cluster", "on_cluster"),
        ({"on_cluster": "train"}, "on_cluster", "beside cluster"),
        (ON_CLUSTER | {"name": "x" * 48}, "name", "at most 47"),
        (ON_CLUSTER | {"backoff_limit": 1}, "backoff_limit", "of the job's own"),
        (ON_CLUSTER | {"queue": "q"}, "queue", "of the job's own"),
        ({"cluster": None, "on_cluster": {"name": "t", "namespace": "other"}}, "namespace", "other"),
        ({"queue": "q", "keep_cluster": True}, "keep_cluster", "Kueue"),
        ({"cluster": with_gpu(slice_dns=True)}, "cluster.worker_groups[gpu].slice_dns", "random name"),
        ({"cluster": with_gpu(cpu="lots")}, "cluster.worker_groups[gpu].cpu", "lots"),
        ({"cluster": CLUSTER | {"name": "c"}}, "cluster.name", "move it to the job"),
        ({"cluster": CLUSTER | {"update": {"strategy": "manual"}}}, "cluster.update.strategy", "no effect"),
        ({"cluster": CLUSTER | {"namespace": "other"}}, "cluster.namespace", "contradicts"),
        ({"runtime_env": {"env_vars": {"T": {"config_secret": "t"}}}}, "runtime_env.env_vars.T", "secret"),
        ({"runtime_env": {"env_vars": {"LR": 0.1}}}, "runtime_env.env_vars.LR", "quote it"),
        ({"runtime_env": {"pip": ["$X"]}, "submission_mode": "K8sJobMode"}, "runtime_env", "expand"),
        ({"raw_spec": {"runtimeEnvYAML": "a: b\npip: [a"}}, "raw_spec.runtimeEnvYAML", "cannot be read"),
        ({"runtime_env": {"working_dir": "./src"}}, "runtime_env.working_dir", "nothing uploads it"),
        ({"runtime_env": {"py_modules": ["s3://b/a.zip", "lib"]}}, "runtime_env.py_modules[1]", "URI"),
        ({"raw_spec": {"runtimeEnvYAML": "- pandas"}}, "raw_spec.runtimeEnvYAML", "mapping"),
        (submitter(restartPolicy=None), "raw_spec.submitterPodTemplate.spec.restartPolicy", "write Never"),
        (
            submitter(containers=[{"name": "a"}]),
            "raw_spec.submitterPodTemplate.spec.containers[a].image",
            "missing",
        ),
        ({"raw_spec": {"entrypoint": "other"}}, "raw_spec.entrypoint", "overrides"),
        ({"raw_spec": {"ttlSecondsAfterFinish": 1}}, "raw_spec.ttlSecondsAfterFinish", "did you mean"),
        (
            {"raw_spec": {"ttlSecondsAfterFinished": 1}, "keep_cluster": True},
            "raw_spec.ttlSecondsAfterFinished",
            "",
        ),
        (
            ON_CLUSTER | {"kuberay": {"version": "1.5.1"}, "raw_spec": {"preRunningDeadlineSeconds": 9}},
            "raw_spec.preRunningDeadlineSeconds",
            "1.5.1 lacks",
        ),
    ],
)
def test_a_mistake_is_refused_at_its_path(keys, path, words):
    with pytest.raises(SpecError) as error:
        job(**keys)
    [fault] = error.value.faults
    assert fault.path == path
    assert words in fault.message


def test_the_hash_of_a_run_never_changes():
    """It is on users' RayJobs. Another value would run their jobs again."""
    assert run_of(job(runtime_env={"pip": ["a"]}).cr) == "64a3b1bdc2a0"
    assert run_of(job(**ON_CLUSTER, rerun_token="2").cr) == "a7dc01373146"


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"entrypoint": "python other.py"}, '"python etl.py" -> "python other.py"'),
        ({"runtime_env": {"env_vars": {"DAY": "2"}}}, "runtime_env.env_vars.DAY: unset -> 2"),
        ({"rerun_token": "2"}, "rerun_token: unset -> 2"),
        ({"cluster": with_gpu(replicas=3)}, "replicas: 2 -> 3"),
        (ON_CLUSTER, "on_cluster: unset -> train"),
    ],
)
def test_what_it_runs_runs_it_again_and_a_running_job_is_guarded(keys, reason):
    old, new = job(keep_cluster=True), job(**keys)
    decision = decide(new, job_at(old, "Complete", "SUCCEEDED"))
    assert (decision.replaces, decision.refusal) == (True, None)
    assert reason in describe(decision.plan)

    running = job_at(old, "Running", "RUNNING")
    assert "stopped first, with its 3 pods and 16 H100 chips" in describe(decide(new, running).plan)
    assert "forbids stopping the running job" in decide(new, running).refusal
    assert decide(job(**keys, update={"allow": "all"}), running).refusal is None


@pytest.mark.parametrize("stage", [("Running", "RUNNING"), ("Complete", "SUCCEEDED"), ("Failed", "FAILED")])
@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"labels": {"team": "a"}},
        {"cluster": CLUSTER | {"labels": {"team": "a"}}},
        {"deadline_seconds": 9000},
        {"wait": {"timeout_seconds": 5}},
        {"backoff_limit": 2},
        {"keep_cluster": True},
        {"submission_mode": "K8sJobMode"},
        {"queue": "batch"},
        {"raw_spec": {"entrypointNumGpus": 0.5}},
    ],
)
def test_no_other_key_runs_it_again_or_changes_the_run(keys, stage):
    observed = job_at(job(entrypoint="a; b"), *stage)
    decision = decide(
        job(entrypoint="a; b", **keys), observed, now=datetime.fromisoformat("2026-01-01T01:00Z")
    )
    assert (decision.replaces, decision.refusal, decision.plan.changes) == (False, None, [])
    written = (decision.write or observed.cr)["spec"]
    for field in ("entrypoint", "submissionMode", "rayClusterSpec"):
        assert written[field] == observed.cr["spec"][field]


def test_the_order_of_groups_is_no_change():
    groups = [GPU, {"name": "cpu"}]
    assert len({run_of(job(cluster=CLUSTER | {"worker_groups": g}).cr) for g in (groups, groups[::-1])}) == 1


def test_a_deadline_that_has_passed_stops_the_job_and_is_guarded():
    now = datetime.fromisoformat("2026-01-01T01:00Z")
    decision = decide(job(deadline_seconds=600), job_at(job(), "Running", "RUNNING"), now=now)
    assert "the running job is stopped" in describe(decision.plan)
    assert decision.refusal


def test_a_kept_cluster_goes_only_with_the_guards_leave():
    kept = job_at(job(keep_cluster=True), "Complete", "SUCCEEDED")
    assert "cluster goes, with its 3 pods" in describe(decide(job(), kept).plan)
    assert decide(job(), kept).refusal is None
    assert "head, gpu" in decide(job(update={"allow": "none"}), kept).refusal


def test_a_job_whose_object_has_gone_does_not_run_again():
    run = run_of(job().cr)
    seen_through = decide(job(), None, history=History(run, run))
    assert (seen_through.write, seen_through.refusal) == (None, None)
    assert "rerun_token" in decide(job(), None, history=History(run, None)).refusal
    assert decide(job(rerun_token="2"), None, history=History(run, run)).write


def test_a_job_that_never_started_takes_a_new_queue():
    assert decide(job(queue="right"), job_at(job(queue="wrong"), "Suspended", startTime=None)).replaces


def test_only_success_is_green():
    assert job_wait_status(job_at(job(), "Complete", "SUCCEEDED")).done
    assert "was stopped" in str(job_wait_status(job_at(job(), "Complete", "STOPPED")))
    running = job_at(job(), "Running", "RUNNING")
    assert (job_wait_status(running).done, job_wait_status(running, "running").done) == (False, True)
    assert not job_wait_status(job_at(job(), "Running", "PENDING"), "running").done


@pytest.mark.parametrize("until", ["succeeded", "running", "created"])
def test_a_failed_job_is_red_with_its_log(until):
    message = (
        "Job entrypoint command failed, last available logs:\nTraceback\n\x1b[2JKeyError: \x1b[1;31m'day'"
    )
    verdict = job_wait_status(job_at(job(), "Failed", "FAILED", reason="AppFailed", message=message), until)
    assert verdict.failed
    assert "\\x1b[2JKeyError: 'day'\n  To run it again as it is, set a new rerun_token" in str(verdict)


def test_a_cluster_that_cannot_start_is_red_but_a_long_job_is_not():
    def starting(not_ready):
        observed = job_at(job(), "Initializing")
        cluster = with_pods(
            observed.clusters["etl-a"], "gpu", ready=False, running=False, not_ready=not_ready
        )
        return replace(observed, clusters={"etl-a": cluster})

    def failure(observed, *times):
        deadline = Deadline(60, 0)
        return [deadline.failure(observed, job_wait_status(observed), now) for now in times][-1]

    assert "2 pods: cannot pull" in failure(starting(NotReady("cannot pull", terminal=True)), 0)
    assert failure(starting(NotReady("unschedulable")), 0, 59) is None
    assert "gpu: 0/2 pods up; 2 pods: unschedulable" in failure(starting(NotReady("unschedulable")), 0, 60)
    assert failure(job_at(job(), "Running", "RUNNING"), 0, 86400) is None


def test_a_runtime_env_may_name_a_list_as_a_pod_does():
    decision = decide(job(runtime_env={"plugin": {"ports": [80]}}), job_at(job(), "Complete", "SUCCEEDED"))
    assert "runtime_env.plugin.ports: added" in describe(decision.plan)


def test_a_suspended_job_starts_no_dependents():
    suspended = job_at(job(raw_spec={"suspend": True}), "Suspended")
    for until in ("succeeded", "running"):
        verdict = job_wait_status(suspended, until)
        assert (verdict.done, verdict.failed) == (False, True)
    assert job_wait_status(suspended, "created").done

    queued = job_at(job(queue="batch"), "Suspended")
    queued.cr["spec"]["suspend"] = True
    assert not job_wait_status(queued).failed


@pytest.mark.parametrize(
    ("entrypoint", "shown"), [("a; c", '"a; b" -> "a; c"'), ("HF_TOKEN=abcdef a; b", "changed")]
)
def test_the_plan_shows_a_pasted_entrypoint_as_it_was_written(entrypoint, shown):
    old, new = (job(entrypoint=each, submission_mode="K8sJobMode") for each in ("a; b", entrypoint))
    assert decide(new, job_at(old, "Complete", "SUCCEEDED")).plan.notes == [f"entrypoint: {shown}"]


def test_a_secret_in_the_entrypoint_is_pointed_out():
    assert [each.path for each in job(entrypoint="python a.py --api-key abcdef").warnings] == ["entrypoint"]


def test_the_plan_follows_a_job_that_is_suspended_and_resumed():
    held = job(raw_spec={"suspend": True})

    def told(new, observed):
        plan = decide(new, observed).plan
        return plan.headline, sum(c.starts for c in plan.changes), sum(c.stops for c in plan.changes)

    assert told(held, None) == ("the job runs once it is no longer suspended", 0, 0)
    assert told(held, job_at(held, "Suspended")) == ("no change; the job is suspended", 0, 0)
    assert told(held, job_at(job(), "Initializing"))[1:] == (0, 3)
    assert told(job(), job_at(held, "Suspended")) == (
        "the job is resumed, and runs from its start on a cluster of its own, with 3 pods and 16 H100 chips",
        3,
        0,
    )


def test_a_submitter_may_upload_a_folder_of_its_image():
    assert not job(runtime_env={"working_dir": "/app"}, **submitter()).warnings


def test_a_secret_in_raw_text_is_pointed_out():
    raw = {"entrypoint": "python a.py --password hunter2", "runtimeEnvYAML": "env_vars: {HF_TOKEN: abc}"}
    assert [each.path for each in job(entrypoint=None, raw_spec=raw).warnings] == [
        "raw_spec.entrypoint",
        "raw_spec.runtimeEnvYAML.env_vars.HF_TOKEN",
    ]


@pytest.mark.parametrize(
    ("recorded", "started", "green", "expected"),
    [
        (None, ("a", "1"), ("a", "1"), History("a", "a")),
        (None, ("b", "2"), ("a", "1"), History("b", None)),
        (None, ("a", "3"), ("a", "1"), History("a", None)),
        (("b", "2"), ("a", "1"), ("a", "1"), History("b", None)),
        (None, ("a", None), ("a", "1"), History("a", "a")),
    ],
    ids=["green", "a later run failed", "run again and not awaited", "killed after the create", "released"],
)
def test_only_the_last_run_counts_and_only_its_own_success(recorded, started, green, expected):
    stashes = ({"job": "ml/etl", "run": run, "uid": uid} for run, uid in (started, green))
    record = {"metadata": {"uid": recorded[1], "annotations": {RUN: recorded[0]}}} if recorded else {}
    assert history_of(job().cr, Past(None, record, *stashes)) == expected


def test_the_run_of_another_job_does_not_count():
    other = {"job": "ml/other", "run": "a"}
    assert history_of(job().cr, Past(None, {}, other, other)) == History()


def test_a_job_on_a_server_that_is_left_may_still_be_running():
    def refusal(recorded, **keys):
        new = job(**keys)
        why = Replacement("its provider changes")
        return JOB.decide(new.cr, JOB.assumed(recorded), policy_of(new.spec, {}), Past(), why).refusal

    starting = job_at(job(), "Initializing").cr
    assert "forbids stopping the running job" in refusal(starting)
    assert refusal(starting, update={"allow": "all"}) is None
    assert refusal(job_at(job(), "Complete", "SUCCEEDED").cr) is None
    assert refusal(job().cr) is None  # It is only declared: the state holds no RayJob to delete.


def waiting(rendered, **status):
    observed = job_at(rendered, "Suspended", **status)
    observed.cr["spec"]["suspend"] = True
    return observed


def test_a_waiting_job_is_told_by_its_status_and_not_by_its_start_time():
    assert decide(job(queue="right"), waiting(job(queue="wrong"))).replaces
    assert not decide(job(queue="right"), job_at(job(queue="wrong"), "Initializing")).replaces


def test_a_new_topology_applies_to_a_waiting_job_and_reruns_none():
    def queued(**keys):
        return job(queue={"name": "q"} | keys, cluster=with_gpu(num_of_hosts=2, replicas=1))

    block, rack = queued(topology="cloud.google.com/gce-topology-block"), queued(topology="example.com/rack")
    for new in (rack, queued()):
        assert not decide(new, job_at(block, "Complete", "SUCCEEDED")).replaces
        assert decide(new, waiting(block)).replaces

    released = "f25632e9d0d0"  # The run that 36e0344 stored for it.
    done = job_at(block, "Complete", "SUCCEEDED")
    done.cr["metadata"]["annotations"] = {"pulumi-kuberay/run": released}
    assert not decide(block, done).replaces
    assert decide(block, None, history=History(released, released)).write is None


def test_an_interactive_job_gets_its_id_while_it_waits():
    keys = {"entrypoint": None, "submission_mode": "InteractiveMode"}
    assert decide(job(**keys, job_id="a"), job_at(job(**keys), "Waiting")).write["spec"]["jobId"] == "a"
    following = job_at(job(**keys, job_id="a"), "Running", "RUNNING")
    assert decide(job(**keys, job_id="b"), following).write["spec"]["jobId"] == "a"


@pytest.mark.parametrize(
    ("keys", "headline"),
    [
        ({"queue": "q"}, "the job runs once Kueue admits it, on a cluster of its own"),
        (ON_CLUSTER | {"submission_mode": "InteractiveMode"}, "the job runs once someone submits it, on the"),
    ],
)
def test_the_plan_says_what_a_job_waits_for(keys, headline):
    assert decide(job(**keys), None).plan.headline.startswith(headline)


def test_no_pod_is_said_to_start_for_a_run_that_may_not_come():
    plan = decide(job(entrypoint=UNKNOWN), job_at(job(), "Complete", "SUCCEEDED")).plan
    assert plan.headline.startswith("the job may run again")
    assert [change.certain for change in plan.changes] == [False, False]


def test_offline_a_suspended_job_is_not_taken_to_have_run():
    plan, _ = plan_and_refusal(job(suspend=True), job(), {})
    assert plan.headline.startswith("the job is resumed")


def test_a_job_that_has_lost_its_cluster_is_red_and_may_run_again():
    lost = replace(job_at(job(**ON_CLUSTER), "Running", "RUNNING"), has_lost_cluster=True)
    for until in ("succeeded", "running"):
        assert job_wait_status(lost, until).failed
    assert decide(job(**ON_CLUSTER, rerun_token="2"), lost).refusal is None
