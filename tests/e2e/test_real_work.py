"""The work on the pods, on real Ray with token auth. The tests share a head, and each deploys its workers."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import urllib.request
from dataclasses import replace
from pathlib import Path

import pytest

from pulumi_kuberay.kinds.cluster.status import Inspector, client_like_kubectl
from pulumi_kuberay.ray.work import read_work
from sandbox.programs import RAY
from tests.e2e.harness import cluster, descendants, end, eventually, group
from tests.e2e.real_ray import ONE_AT_A_TIME, PATIENCE, WAIT, RayStack, answer_in, real_sandbox

pytestmark = ONE_AT_A_TIME

OVERRIDE = {"PULUMI_KUBERAY_WHEN_BUSY": "proceed"}
PRIVATE = "hunter2"
ON_POD = """
        def on(pod):
            [node] = (n for n in ray.nodes() if n["Alive"] and n["NodeManagerHostname"] == pod)
            return {"label_selector": {"ray.io/node-id": node["NodeID"]}}
"""


def config(*groups, **keys):
    head = {"cpu": 1, "memory": "2Gi", "ray_resources": {"CPU": 0}}
    return cluster(*groups, head=head, wait=WAIT, **keys)


def pairs(version="1", **keys):
    """Two slices of two hosts."""
    return config(group("pair", cpu=1, memory="1Gi", replicas=2, num_of_hosts=2, env={"V": version}), **keys)


def singles(version="1", replicas=2, **keys):
    labels = {"version": version}
    return config(group("single", cpu=1, memory="1Gi", replicas=replicas, ray_labels=labels), **keys)


class WorkStack(RayStack):
    def work(self, name):
        """Each slice's summary by its index, from `status --work`."""
        status = json.loads(self.cli("status", f"{self.namespace}/c", "--work", "--json"))
        [found] = (each for each in status["groups"] if each["name"] == name)
        return {each["index"]: each["work"]["summary"] for each in found["slices"]}

    def deploy_idle(self, config):
        self.up(config, env=OVERRIDE | {"PULUMI_KUBERAY_ALLOW": "all"})
        name = config["worker_groups"][0]["name"]
        eventually(lambda: not any(self.work(name).values()), PATIENCE)

    def start_job(self, name, source):
        """Returns once the job has printed STARTED."""
        runtime_env = json.dumps({"env_vars": {"KEY": PRIVATE}})
        self.submit(source, "--no-wait", "--submission-id", name, "--runtime-env-json", runtime_env)
        eventually(lambda: "STARTED" in self.jobs.ray_job("logs", name), PATIENCE)

    @contextlib.contextmanager
    def training(self, name, pod):
        """A job with a placement group and a named actor on that pod. It fails if the actor dies."""
        source = f"""{ON_POD}
        @ray.remote(max_restarts=0)
        class Store:
            def ping(self):
                pass

        store = Store.options(name="store", **on({pod.name!r})).remote()
        selector = on({pod.name!r})["label_selector"]
        bundles = ray.util.placement_group([{{"CPU": 0.5}}], bundle_label_selector=[selector])
        ray.get([store.ping.remote(), bundles.ready()])
        print("STARTED", flush=True)
        while True:
            ray.get(store.ping.remote())
            time.sleep(1)
        """
        self.start_job(name, source)
        try:
            eventually(lambda: "actor" in self.work(pod.group)[pod.index])
            yield
        finally:
            self.jobs.ray_job("stop", name)

    def slice_uids(self, name, index):
        return {pod.uid for pod in self.pods(name) if pod.index == index}


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with real_sandbox(tmp_path_factory) as box:
        stack = WorkStack(box, tmp_path_factory.mktemp("stack"))
        yield stack
        stack.clean_up()


def host_of(stack, name, index):
    return max((pod for pod in stack.pods(name) if pod.index == index), key=lambda pod: pod.name)


@pytest.mark.ci
def test_the_plan_names_the_work_refuse_stops_nothing_and_wait_lets_it_end(stack):
    stack.deploy_idle(pairs())
    idle, busy, cr = stack.slice_uids("pair", 0), stack.slice_uids("pair", 1), stack.cr()

    with stack.training("pretrain-7", host_of(stack, "pair", 1)):
        plan = stack.preview(pairs("2"), fails=True)
        [line] = {line.strip() for line in plan.splitlines() if "pretrain-7" in line and "error" not in line}
        assert line.startswith("slice 1  job pretrain-7 (")
        assert line.endswith("), placement group, actor test/store")
        assert "1 job at risk" in plan

        refusal = stack.up(pairs("2"), fails=True)
        assert "pretrain-7" in refusal
        assert (stack.uids("pair"), stack.cr()["spec"]) == (idle | busy, cr["spec"])

        waiting = stack.start_up(pairs("2", update={"when_busy": "wait"}))
        eventually(lambda: stack.uids("pair").isdisjoint(idle), PATIENCE)
        eventually(lambda: [pod.ready for pod in stack.pods("pair")] == [True] * 4, PATIENCE)
        assert "RUNNING" in stack.jobs.ray_job("list")
        assert waiting.poll() is None
        assert {pod.uid for pod in stack.pods("pair") if pod.ready} > busy

    waited = stack.finish(waiting)
    assert stack.uids("pair").isdisjoint(busy)
    stack.assert_converged()
    for secret in (PRIVATE, "main.py", stack.jobs.token):
        assert secret not in plan + refusal + waited


def test_connect_takes_a_stack_to_ray_job_submit(stack):
    stack.up(singles(), env=OVERRIDE)
    # In the pods' network, as every Ray program is.
    argv = [sys.executable, "-m", "pulumi_kuberay", "connect", "--", stack.sandbox.ray_bin / "ray", "job"]

    def submit(entrypoint):
        command = stack.sandbox.command([*argv, "submit", "--", entrypoint])
        return subprocess.run(command, cwd=stack.directory, env=stack.env, capture_output=True, text=True)

    done = submit("hostname")
    assert done.returncode == 0, done.stderr
    assert stack.pods("head")[0].name in done.stdout
    assert stack.jobs.token not in done.stdout + done.stderr
    assert submit("false").returncode == 1


def test_connects_link_signs_a_browser_in(stack):
    stack.up(singles(), env=OVERRIDE)
    argv = [sys.executable, "-m", "pulumi_kuberay", "connect", f"{stack.namespace}/c"]
    with subprocess.Popen(argv, env=stack.env, stdout=subprocess.PIPE, text=True) as process:
        try:
            link = process.stdout.readline().strip()
            jobs = f"{link.partition('/login/')[0]}/api/jobs/"
            browser = urllib.request.build_opener(
                urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
            )
            with pytest.raises(urllib.error.HTTPError, match="401"):
                browser.open(jobs)
            assert b"Ray Dashboard" in browser.open(link).read()
            assert browser.open(jobs).status == 200
        finally:
            end(process)


def test_serves_replicas_are_work_and_its_own_actors_are_not(stack):
    stack.deploy_idle(singles())
    stack.evaluate(f"""{ON_POD}
        from ray import serve

        @serve.deployment(ray_actor_options=on({host_of(stack, "single", 0).name!r}))
        def Model():
            return "hello"

        serve.run(Model.bind(), name="chat")
        answer(None)
    """)
    try:
        eventually(lambda: stack.work("single") == {0: "Serve replica chat:Model", 1: ""})
        eventually(lambda: not any(stack.work("head").values()))

        # What would be read if the GCS wanted a client certificate.
        live = Inspector(client_like_kubectl(stack.namespace, stack.env["KUBECONFIG"], None), "c")
        env = [*live.observed.pods[0].containers[0]["env"], {"name": "RAY_USE_TLS", "value": "1"}]
        pods = [replace(pod, containers=({"env": env},)) for pod in live.observed.pods]
        by_http = read_work(live.api, replace(live.observed, pods=pods), seconds=60)
        assert {name: by_http.describe(pods) for name in by_http.busy} == {
            host_of(stack, "single", 0).name: "Serve replica chat:Model"
        }
    finally:
        stack.evaluate("from ray import serve; serve.shutdown(); answer(None)")


def data_and_train():
    """What Ray Data and Ray Train import, in a folder that every pod sees. No other test needs it."""
    folder = RAY.path / "data-and-train"
    if not folder.exists():
        packages = ("pandas", "pyarrow", "fsspec", "tensorboardX", "python-dateutil", "six")
        subprocess.run(
            [RAY.bin / "python", "-m", "pip", "install", "-q", "--no-deps", "--target", folder, *packages],
            check=True,
        )
    return {"PYTHONPATH": str(folder)}


def test_a_cluster_whose_work_has_ended_restarts_with_no_setting(stack):
    def idle(version):
        keys = {"env": data_and_train() | {"V": version}, "update": {"allow": "all"}}
        return config(group("single", cpu=3, memory="2Gi"), **keys)

    stack.deploy_idle(idle("1"))
    assert (
        stack.evaluate("""
        import ray.data
        from ray import serve
        from ray.train import RunConfig, ScalingConfig
        from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

        total = ray.data.range(8).map(lambda row: {"id": row["id"] * 2}).sum("id")
        options = {"scaling_config": ScalingConfig(), "run_config": RunConfig(storage_path="/tmp/t")}
        DataParallelTrainer(lambda: ray.train.report({"loss": 0}), **options).fit()
        serve.run(serve.deployment(lambda: "hello", name="Model").bind(), name="chat")
        serve.delete("chat")
        # Ray's LLM library needs vLLM. These are made as it makes its two actors.
        for namespace in "llm_batch_telemetry", "llm_serve_telemetry":
            agent = ray.remote(num_cpus=0, lifetime="detached")(type("TelemetryAgent", (), {}))
            on_the_head = {"resources": {"node:__internal_head__": 0.001}}
            started = agent.options(name="agent", namespace=namespace, **on_the_head).remote()
            ray.get(started.__ray_ready__.remote())
        answer(int(total))
    """)
        == 56
    )
    before = stack.uids()
    eventually(lambda: not any([*stack.work("single").values(), *stack.work("head").values()]), PATIENCE)
    stack.up(idle("2"))
    assert not before & stack.running()


def test_an_unreachable_head_does_not_hold_up_proceed(stack):
    stack.deploy_idle(singles())
    old = stack.uids("single")
    with frozen(stack, b"dashboard/dashboard.py"):
        refusal = stack.up(singles("unread"), fails=True)
        assert "the head did not answer within" in refusal
        assert stack.uids("single") == old
        assert "the head did not answer within" in stack.preview(
            singles("unread", update={"when_busy": "proceed"})
        )
        going_on = stack.start_up()
        eventually(lambda: not all(pod.ready and pod.uid in old for pod in stack.pods("single")))
    stack.finish(going_on)
    assert stack.uids("single").isdisjoint(old)


@contextlib.contextmanager
def frozen(stack, program):
    """Suspend the process of the sandbox's head whose command line has `program`."""
    [pid] = (pid for pid in pids_in_pod(stack.pods("head")[0]) if program in _of(pid, "cmdline"))
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def pids_in_pod(pod):
    mark = f"RAY_CLOUD_INSTANCE_ID={pod.name}\0".encode()
    return [pid for pid in descendants(os.getpid()) if mark in _of(pid, "environ")]


def _of(pid, file):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/{file}").read_bytes()
    return b""


def test_a_scale_down_takes_the_idle_pod(stack):
    stack.deploy_idle(singles())
    highest = max(stack.pods("single"), key=lambda pod: pod.index)
    with stack.training("survivor", highest):
        stack.up(singles(replicas=1))
        eventually(lambda: stack.uids("single") == {highest.uid})
        assert "job survivor" in stack.work("single")[highest.index]
        assert "actor test/store" in stack.work("single")[highest.index]


def tasks_lost_in(stack, version, update):
    """Roll both workers under a stream of tasks that outlast Ray's own drain of 30 s."""
    source = f"""
        @ray.remote(num_cpus=0.25, max_retries=0, scheduling_strategy="SPREAD")
        def step():
            time.sleep(48)

        def has_old_workers():
            labels = [node["Labels"] for node in ray.nodes() if node["Alive"]]
            return any(each.get("version", {version!r}) != {version!r} for each in labels)

        steps = []
        while has_old_workers():
            steps.append(step.remote())
            if len(steps) == 3:
                print("STARTED", flush=True)
            time.sleep(8)
        lost = 0
        for each in steps:
            try:
                ray.get(each)
            except ray.exceptions.RayError:
                lost += 1
        answer([lost, len(steps)])
    """
    old = stack.uids("single")
    stack.start_job(version, source)
    stack.up(singles(version, update=update))
    assert stack.uids("single").isdisjoint(old)
    stack.assert_converged()
    lost, sent = answer_in(stack.jobs.ray_job("logs", "--follow", version))
    print(f"{version}: {lost} of {sent} tasks were lost")
    return lost


def test_with_drain_and_surge_a_rollout_loses_no_task(stack):
    stack.deploy_idle(singles())
    # The pods that go in the rollout that sets drain_seconds do not have it yet.
    assert tasks_lost_in(stack, "without", {"drain_seconds": 90, "when_busy": "proceed"}) > 0
    assert tasks_lost_in(stack, "with", {"drain_seconds": 90, "max_surge": 1, "max_unavailable": 0}) == 0
    assert stack.groups()["single"]["replicas"] == 2
