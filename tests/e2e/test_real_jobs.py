"""RayJobs on real Ray. A new uid is a new run, since KubeRay runs each object once."""

import json
import re
import shlex
import sys
import time

import pytest

from pulumi_kuberay.files import read_stack
from tests.e2e.harness import CHECKOUT, end, eventually, group
from tests.e2e.real_ray import ONE_AT_A_TIME, PATIENCE, WAIT, real_sandbox
from tests.e2e.test_kueue import FLAVOR, cpu_in_use, make_queue
from tests.e2e.test_ownership import rename_stack
from tests.e2e.workloads import HEAD_ONLY, SLICE_FROM_ZERO, OwnerStack, operator_env, owner_stack

pytestmark = ONE_AT_A_TIME

WITH_A_DEPENDENT = """
import pulumi, pulumi_kubernetes as k8s
from pulumi_kuberay import RayJob

job = RayJob.from_config("job")
metadata = {"name": "after", "namespace": job.namespace}
k8s.core.v1.ConfigMap("after", metadata=metadata, data={"id": job.job_id})
"""
ON_A_CLUSTER = """
import pulumi
from pulumi_kuberay import JobSpec, RayCluster, RayJob

train = RayCluster.from_config("train")
for key, output in train.outputs.items():
    pulumi.export(key, output)
keys = pulumi.Config().require_object("job")
del keys["namespace"]
RayJob("warm", JobSpec(on_cluster=train, **keys))
"""
IMPORTS = "from pulumi import Alias, ResourceOptions\nfrom pulumi_kuberay import RayJob\n"
AWKWARD = """echo "one $WHERE" | tr a-z A-Z; echo 'two  $WHERE' && echo `echo three`\\;"""


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    with real_sandbox(tmp_path_factory) as box:
        yield box


def uid(stack, name):
    return stack.get("rayjobs", name)["metadata"]["uid"]


def names(stack):
    return sorted(each["metadata"]["name"] for each in stack.list("rayjobs"))


@pytest.mark.ci
def test_a_job_runs_once_on_a_cluster_that_then_goes(box, tmp_path_factory, quick_env):
    shipped = read_stack(str(CHECKOUT / "stacks/Pulumi.job.yaml"), "job").cluster
    job = {key: shipped[key] for key in ("name", "entrypoint", "runtime_env")}
    job |= {"cluster": HEAD_ONLY, "wait": WAIT}
    with owner_stack(box, tmp_path_factory, quick_env) as stack:
        stack.program(WITH_A_DEPENDENT)
        assert "the job runs on a cluster of its own, with 1 pod" in stack.up({"job": job})

        status, first = stack.get("rayjobs", "squares")["status"], uid(stack, "squares")
        after = stack.get("configmaps", "after")
        assert (status["jobStatus"], status["jobId"]) == ("SUCCEEDED", after["data"]["id"])
        assert after["metadata"]["creationTimestamp"] >= status["endTime"]
        eventually(lambda: not stack.clusters() and not stack.pods())

        stack.up(None, "--refresh")
        stack.assert_settled()
        edited = job | {"labels": {"team": "a"}, "deadline_seconds": 1, "submission_mode": "K8sJobMode"}
        assert "nothing runs again" in stack.up({"job": edited})
        assert stack.get("rayjobs", "squares")["metadata"]["labels"] == {"team": "a"}
        assert (uid(stack, "squares"), stack.clusters()) == (first, [])
        assert "the job runs again" in stack.preview({"job": job | {"rerun_token": "2"}})
        assert "squares: succeeded" in stack.cli("status", f"{stack.namespace}/squares", "--check")


def test_a_jobs_output_outlasts_its_cluster_and_stays_out_of_the_state(box, tmp_path_factory, quick_env):
    entrypoint = 'sleep 8; echo "key $KEY"; echo sum $((6 * 7007))'
    cluster = HEAD_ONLY | {"env": {"KEY": {"config_secret": "key"}}}
    with owner_stack(box, tmp_path_factory, quick_env) as stack:
        stack.pulumi("config", "set", "--secret", "key", "open sesame")
        plans = {"PULUMI_KUBERAY_PLAN_DIR": str(stack.directory / "plans")}
        up = stack.start_up({"job": {"name": "sum", "entrypoint": entrypoint, "cluster": cluster}}, env=plans)
        eventually(lambda: stack.list("rayjobs"), PATIENCE)
        followed = stack.cli("logs", f"{stack.namespace}/sum", "--follow")
        output = stack.finish(up)

        assert followed.endswith("key [secret]\nsum 42042\n")
        assert re.search(r"The end of the job's log:.*key \[secret\]\s+sum 42042", output, re.DOTALL)
        stored = [stack.pulumi("stack", "export"), *(f.read_text() for f in stack.directory.glob("plans/*"))]
        assert (len(stored), [text for text in stored if "42042" in text]) == (3, [])


def test_a_failed_jobs_log_stays_out_of_plain_state_after_a_refresh(box, tmp_path_factory, quick_env):
    job = {"name": "sum", "entrypoint": "echo $((6 * 7007)); exit 3", "cluster": HEAD_ONLY, "wait": WAIT}
    with owner_stack(box, tmp_path_factory, quick_env) as stack:
        stack.up({"job": job}, fails=True)
        stack.pulumi("refresh", "--yes", "--skip-preview")
        assert "42042" in stack.pulumi("stack", "export", "--show-secrets")
        assert "42042" not in stack.pulumi("stack", "export")


def test_a_job_is_resumed_retried_and_cleaned_up_by_a_rule(box, tmp_path_factory, quick_env):
    job = {"name": "etl", "entrypoint": "echo no luck; exit 3", "cluster": HEAD_ONLY}
    job |= {"submission_mode": "SidecarMode", "backoff_limit": 1}
    with owner_stack(box, tmp_path_factory, quick_env) as stack:
        assert "is suspended" in stack.up({"job": job | {"suspend": True}}, fails=True)
        first = uid(stack, "etl")
        assert not stack.clusters()

        rules = [{"policy": "DeleteCluster", "job_deployment_status": "Failed"}]
        up, starts = stack.start_up({"job": job | {"deletion_rules": rules, "wait": WAIT}}), set()
        while up.poll() is None:
            status = stack.get("rayjobs", "etl")["status"]
            starts |= {status["startTime"]} if status.get("jobDeploymentStatus") == "Running" else set()
            time.sleep(0.2)
        output = stack.finish(up, fails=True)
        assert len(starts) == 2, "KubeRay counts deadline_seconds from the start of each attempt"
        assert "the job is resumed" in output
        assert "no luck" in output.partition("etl failed")[2]
        assert (uid(stack, "etl"), stack.get("rayjobs", "etl")["status"]["failed"]) == (first, 2)
        eventually(lambda: not stack.clusters())


def test_a_resumed_job_takes_its_edits_shows_its_last_attempt_and_keeps_its_cluster(
    box, tmp_path_factory, quick_env
):
    cluster = HEAD_ONLY | {"env_from": [{"configMapRef": {"name": "exit"}}]}
    job = {"name": "etl", "entrypoint": "echo exits with $CODE; sleep 6; exit $CODE", "cluster": cluster}
    with owner_stack(box, tmp_path_factory, quick_env) as stack:
        stack.apply("ConfigMap", "exit", data={"CODE": "3"})
        stack.up({"job": job | {"suspend": True, "wait": False}})
        job |= {"job_id": "nightly", "backoff_limit": 1, "wait": WAIT}
        up = stack.start_up({"job": job | {"keep_cluster": True}})
        eventually(lambda: "RUNNING" in str([each.get("status") for each in stack.list("rayjobs")]), PATIENCE)
        stack.apply("ConfigMap", "exit", data={"CODE": "0"})
        assert "exits with 0" in stack.finish(up).partition("The end of the job's log")[2]
        status = stack.get("rayjobs", "etl")["status"]
        assert (status["jobId"], status["failed"]) == ("nightly", 1)

        job |= {"deletion_rules": [{"job_status": "SUCCEEDED", "policy": "DeleteCluster"}]}
        with stack.untouched():
            assert "forbids stopping" in stack.up({"job": job | {"update": {"allow": "none"}}}, fails=True)
        assert "The job's cluster goes" in stack.up({"job": job})
        eventually(lambda: not stack.clusters())
        stack.up({"job": job | {"deletion_rules": [{"job_status": "SUCCEEDED", "policy": "DeleteSelf"}]}})
        stack.assert_settled()


def test_a_job_of_a_moment_is_seen_and_shown_although_the_operator_deletes_it(
    box, tmp_path_factory, quick_env
):
    job = {"name": "sum", "entrypoint": "echo $((6 * 7007))", "cluster": HEAD_ONLY, "wait": WAIT}
    with owner_stack(box, tmp_path_factory, quick_env) as stack:
        assert "42042" in stack.up({"job": job})
        with operator_env(box, DELETE_RAYJOB_CR_AFTER_JOB_FINISHES="true"):
            stack.up({"job": job | {"rerun_token": "2", "ttl_seconds_after_finished": 30}})
            eventually(lambda: not stack.list("rayjobs"), PATIENCE)
            stack.up(None, "--refresh")
            assert not stack.list("rayjobs")


def test_the_autoscaler_starts_a_slice_for_a_job(box, tmp_path_factory, quick_env):
    script = (
        "import ray, socket; "
        "host = ray.remote(resources={'TPU': 4}, num_cpus=0)(type('Host', (), "
        "{'name': lambda _: socket.gethostname()})); "
        "hosts = [host.remote(), host.remote()]; "
        "print('hosts', *ray.get([each.name.remote() for each in hosts]))"
    )
    job = {"name": "tpu", "entrypoint": shlex.join(["python", "-c", script]), "cluster": SLICE_FROM_ZERO}
    with owner_stack(box, tmp_path_factory, quick_env) as stack, stack.watching() as history:
        output = stack.up({"job": job | {"wait": WAIT}})
        hosts = {pod.name: pod.slice for pods in history for pod in pods if pod.group == "tpu"}
        assert (len(hosts), len(set(hosts.values()))) == (2, 1)
        assert set(re.search(r"hosts (\S+) (\S+)\n", output).groups()) == set(hosts)
        stack.assert_settled()
        eventually(lambda: not stack.clusters() and not stack.pods(), PATIENCE)


def test_a_job_that_loses_its_cluster_is_red(box, tmp_path_factory, quick_env):
    submitter = {"image": "rayproject/ray:2.61.0", "pod_labels": {"team": "a"}}
    job = {"entrypoint": "sleep 900", "submission_mode": "K8sJobMode", "submitter": submitter}
    with owner_stack(box, tmp_path_factory, quick_env) as stack:
        stack.program(ON_A_CLUSTER)
        up = stack.start_up({"cluster": HEAD_ONLY | {"wait": WAIT}, "job": job})
        eventually(lambda: "RUNNING" in str([each.get("status") for each in stack.list("rayjobs")]), PATIENCE)
        assert [pod for pod in stack.list("pods") if pod["metadata"]["labels"].get("team") == "a"]

        stack.delete("rayclusters", "train")
        assert "ended with its cluster train" in stack.finish(up, fails=True)


class TestOnACluster:
    @pytest.fixture(scope="class")
    @classmethod
    def stack(cls, box, tmp_path_factory, quick_env):
        with owner_stack(box, tmp_path_factory, quick_env) as stack:
            stack.program(ON_A_CLUSTER)
            stack.configure({"cluster": HEAD_ONLY | {"env": {"WHERE": "head"}, "wait": WAIT}})
            yield stack

    @pytest.mark.parametrize("mode", ["HTTPMode", "K8sJobMode"])
    def test_the_entrypoint_runs_whole_under_token_auth(self, stack, mode):
        stack.up({"job": {"entrypoint": AWKWARD, "submission_mode": mode, "rerun_token": mode}})

        assert stack.jobs.token
        log = stack.jobs.ray_job("logs", stack.get("rayjobs", "warm")["status"]["jobId"])
        assert "ONE HEAD\ntwo  $WHERE\nthree;\n" in log

    def test_a_failed_job_shows_its_traceback_and_stays_red(self, stack):
        job = {"entrypoint": "python -c 'print({}[6 * 7007])'"}
        output = stack.up({"job": job}, fails=True)
        assert "Traceback (most recent call last)" in output
        assert "KeyError: 42042" in output

        failed = uid(stack, "warm")
        assert "rerun_token" in stack.up(None, "--refresh", fails=True)
        assert uid(stack, "warm") == failed

        stack.delete("rayjobs", "warm")
        eventually(lambda: not stack.list("rayjobs"))
        assert "rerun_token" in stack.up(None, "--refresh", fails=True)
        assert not stack.list("rayjobs")

    def test_a_job_that_has_cleaned_itself_up_does_not_run_again(self, stack):
        stack.up({"job": {"entrypoint": "true"}})
        stack.delete("rayjobs", "warm")
        eventually(lambda: not stack.list("rayjobs"))

        for flags in (), ("--refresh",):
            stack.up(None, *flags)
            assert not stack.list("rayjobs")
        stack.assert_settled()
        stack.up({"job": {"entrypoint": "true", "rerun_token": "again"}})
        assert stack.get("rayjobs", "warm")["status"]["jobStatus"] == "SUCCEEDED"

    def test_a_job_runs_again_when_it_comes_back_after_one_that_failed_and_went(self, stack):
        stack.up({"job": {"entrypoint": "echo a"}})
        stack.up({"job": {"entrypoint": "exit 3"}}, fails=True)
        stack.delete("rayjobs", "warm")
        eventually(lambda: not stack.list("rayjobs"))
        stack.up({"job": {"entrypoint": "echo a"}})
        assert stack.get("rayjobs", "warm")["status"]["jobStatus"] == "SUCCEEDED"

    def test_a_success_after_a_killed_cli_is_remembered(self, stack):
        def status():
            jobs = (job for job in stack.list("rayjobs") if job["spec"].get("entrypoint") == "sleep 10")
            return next(jobs, {}).get("status", {}).get("jobStatus")

        process = stack.start_up({"job": {"entrypoint": "sleep 10"}})
        eventually(lambda: status() == "RUNNING", PATIENCE)
        end(process)
        stack.unlock()
        eventually(lambda: status() == "SUCCEEDED", PATIENCE)
        stack.up()
        stack.delete("rayjobs", "warm")
        eventually(lambda: not stack.list("rayjobs"))
        for flags in (), ("--refresh",):
            stack.up(None, *flags)
            assert not stack.list("rayjobs")

    def test_an_interactive_job_takes_the_id_of_what_someone_has_submitted(self, stack):
        job = {"submission_mode": "InteractiveMode"}
        assert "once someone submits it" in stack.up({"job": job | {"wait": False}})
        eventually(lambda: "Waiting" in str(stack.get("rayjobs", "warm").get("status")))
        waiting = uid(stack, "warm")
        stack.jobs.ray_job("submit", "--submission-id", "by-hand", "--", "expr", "42000", "+", "42")
        assert "42042" in stack.up({"job": job | {"job_id": "by-hand"}})
        assert uid(stack, "warm") == waiting

    def test_a_running_job_outlives_a_killed_cli_and_is_guarded(self, stack):
        def is_sleeping(job):
            return (job["spec"].get("entrypoint"), job.get("status", {}).get("jobStatus")) == (
                "sleep 900",
                "RUNNING",
            )

        process = stack.start_up({"job": {"entrypoint": "sleep 900"}})
        [running] = eventually(lambda: list(filter(is_sleeping, stack.list("rayjobs"))), PATIENCE)
        end(process)
        stack.unlock()
        stack.up({"job": {"entrypoint": "sleep 900", "wait": {"until": "running"}}})
        assert uid(stack, "warm") == running["metadata"]["uid"]
        script = "import os; print(os.environ['RAY_AUTH_MODE'])"
        assert (
            stack.cli("connect", f"{stack.namespace}/warm", "--", sys.executable, "-c", script) == "token\n"
        )

        output = stack.up({"job": {"entrypoint": "echo next"}}, fails=True)
        assert "The running job is stopped first" in output
        assert "forbids stopping the running job" in output
        assert is_sleeping(stack.get("rayjobs", "warm"))

        stack.up(env={"PULUMI_KUBERAY_ALLOW": "all"})
        assert "was stopped" in stack.jobs.ray_job("status", running["status"]["jobId"])
        assert json.loads(stack.cli("status", f"{stack.namespace}/warm", "--json"))["state"] == "succeeded"

    @pytest.fixture
    def renamed(self, stack, tmp_path_factory, quick_env):
        """Declares the one job of a second stack, which has no name but its resource's."""
        stack.up({"job": {"entrypoint": "true"}})
        second = OwnerStack(stack.sandbox, tmp_path_factory.mktemp("stack"), env=quick_env)

        def declare(name, aliases=(), **keys):
            job = {"namespace": stack.namespace, "on_cluster": "train", "entrypoint": "true"} | keys
            options = f"ResourceOptions(aliases=[Alias(each) for each in {aliases!r}])"
            second.program(f"{IMPORTS}RayJob({name!r}, {job!r}, {options})")
            return second

        yield declare
        second.destroy()

    def test_a_renamed_job_does_not_run_again_even_if_it_has_gone(self, stack, renamed):
        second = renamed("a")
        second.up()
        first = uid(stack, "a")
        renamed("b", ["a"]).up()
        rename_stack(second, "other")
        second.up()
        assert (uid(stack, "a"), names(stack)) == (first, ["a", "warm"])

        stack.delete("rayjobs", "a")
        eventually(lambda: names(stack) == ["warm"])
        second.up(None, "--refresh")
        renamed("c", ["a", "b"]).up()
        assert names(stack) == ["warm"]

    def test_a_replaced_provider_runs_no_job_again(self, stack, renamed):
        second = renamed("a")
        second.pulumi("config", "set", "kubernetes:clusterIdentifier", "one")
        second.up()
        first = uid(stack, "a")
        second.pulumi("config", "set", "kubernetes:clusterIdentifier", "two")
        assert "the next one goes through" in second.up(fails=True)
        second.up()
        assert uid(stack, "a") == first
        second.assert_settled()

    def test_a_running_job_is_not_lost_to_a_rename(self, stack, renamed):
        job = {"entrypoint": "sleep 900", "wait": {"until": "running"}}
        renamed("a", **job).up()
        first = uid(stack, "a")
        assert "give the new one an alias" in renamed("b", **job).preview(fails=True)
        output = renamed("b", rerun_token="2", **job).preview(fails=True)
        assert "forbids stopping the running job" in output
        assert "Pulumi deletes the old one last" in output
        renamed("b", ["a"], **job).up()
        assert (uid(stack, "a"), names(stack)) == (first, ["a", "warm"])


def test_kueue_holds_a_job_until_it_has_quota(tmp_path_factory, quick_env):
    slices = {"worker_groups": [group("g", num_of_hosts=2)]}
    job = {"name": "etl", "entrypoint": "sleep 20", "cluster": HEAD_ONLY | slices, "queue": "q"}
    with (
        real_sandbox(tmp_path_factory, kueue=True) as box,
        owner_stack(box, tmp_path_factory, quick_env) as stack,
    ):
        make_queue(stack, cpus="100m")
        output = stack.up({"job": job | {"wait": {"timeout_seconds": 5}}}, fails=True)
        assert "queued in q" in output
        assert "insufficient quota for cpu" in output
        assert not stack.pods()
        first = uid(stack, "etl")

        make_queue(stack, cpus=4)
        stack.up({"job": job | {"wait": WAIT | {"until": "running"}}})
        [head] = stack.pods("head")
        assert FLAVOR["tolerations"][0] in head["spec"]["tolerations"]

        stack.up({"job": job | {"wait": WAIT, "labels": {"team": "a"}}})
        status = stack.get("rayjobs", "etl")["status"]
        assert (uid(stack, "etl"), status["jobStatus"]) == (first, "SUCCEEDED")
        assert status["rayClusterName"] == head.labels["ray.io/cluster"]
        eventually(lambda: cpu_in_use(stack) == "0")
        stack.assert_settled()

        racked = {"queue": {"name": "q", "topology": "example.com/rack"}, "wait": WAIT}
        assert "nothing runs again" in stack.up({"job": job | racked})
        assert (uid(stack, "etl"), stack.clusters()) == (first, [])
