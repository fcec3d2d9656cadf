"""The demo's cluster as real Ray processes. The tests share it, and each leaves it whole."""

import os
import re
import signal
import subprocess
import sys
import textwrap

import pytest
import yaml

from sandbox import Sandbox, demo
from sandbox.processes import identity
from tests.e2e.harness import CHECKOUT, descendants, end, eventually
from tests.e2e.real_ray import (
    ONE_AT_A_TIME,
    PATIENCE,
    WAIT,
    RayStack,
    answer_in,
    real_sandbox,
    require_namespaces,
)
from tests.support.docs import block

pytestmark = ONE_AT_A_TIME

AWKWARD = """it's "a b" $HOME $(HOSTNAME) $$ `id` \\n; {"k": [1]} é"""
SECRET = f"s3cret {AWKWARD}"
SYSTEM_CONFIG = {"health_check_failure_threshold": 17}


# First, so that it is over before the module's own sandbox starts.
def test_ctrl_c_ends_the_demo_and_all_that_it_started(tmp_path):
    require_namespaces()
    process = subprocess.Popen(
        [sys.executable, "-m", "sandbox.demo"],
        cwd=CHECKOUT,
        env=os.environ | {"SANDBOX_DIR": str(tmp_path)},
        start_new_session=True,
    )
    box = Sandbox(tmp_path / "demo", real_ray=True)
    try:
        eventually(lambda: any(box.state.logs.glob("pods/*/ray.log")), PATIENCE)
        started = {pid: identity(pid) for pid in descendants(process.pid)}
        os.killpg(process.pid, signal.SIGINT)

        assert process.wait(PATIENCE) == 130
        assert not box.state.root.exists()
        eventually(lambda: not any(was and identity(pid) == was for pid, was in started.items()))
    finally:
        end(process)
        box.down()


@pytest.fixture(scope="module")
def config():
    """The demo's, with a second slice and with values that are hard to get through. Tests edit it."""
    config = yaml.safe_load(demo.STACK_FILE.read_text())["config"]["kuberay:cluster"] | {"wait": WAIT}
    cpu, _, tpu = config["worker_groups"]
    tpu["replicas"] = 2
    config["head"]["ray_start_params"] = {"system-config": SYSTEM_CONFIG}
    cpu["ray_start_params"] = {"node-name": AWKWARD}
    cpu["ray_resources"] = {"fast disk $HOME": 2}
    cpu["env"] = {"TOKEN": {"config_secret": "token"}}
    return config


@pytest.fixture(scope="module")
def stack(tmp_path_factory, config):
    with real_sandbox(tmp_path_factory) as box:
        stack = RayStack(box, tmp_path_factory.mktemp("stack"))
        stack.pulumi("config", "set", "--secret", "token", SECRET)
        stack.up(config)
        yield stack
        stack.clean_up()


def assert_the_demo_job_lands(stack):
    """Each task on its group, and the TPU tasks on hosts 0 and 1 of one slice."""
    pods = {pod.name: pod for pod in stack.pods()}
    _, *rows = (line.split() for line in demo.placements(stack.jobs).splitlines())
    hosts = [pods[row[-1]] for row in rows]

    assert [pod.group for pod in hosts] == [row[-3] for row in rows] == ["cpu", "gpu", "tpu", "tpu"]
    assert [(pod.slice, pod.host) for pod in hosts[2:]] == [(hosts[2].slice, 0), (hosts[2].slice, 1)]
    assert [row[-2] for row in rows[2:]] == [f"{pod.index}/{pod.host}" for pod in hosts[2:]]


def test_the_demo_job_runs_each_task_on_its_hardware(stack):
    assert_the_demo_job_lands(stack)


def test_tasks_land_by_accelerator_type_alone(stack):
    groups = stack.evaluate("""
        group = lambda: ray.get_runtime_context().get_node_labels()["ray.io/node-group"]
        answer([
            ray.get(call.options(**wish).remote(group))
            for kind in ("L4", "TPU-V5P")
            for wish in ({"accelerator_type": kind}, {"label_selector": {"ray.io/accelerator-type": kind}})
        ])
    """)
    assert groups == ["gpu", "gpu", "tpu", "tpu"]


def test_a_slice_placement_group_gets_every_host_of_one_slice(stack):
    reserved = stack.evaluate("""
        from ray.util.tpu import slice_placement_group

        def describe():
            peers = [socket.gethostbyname(name) for name in os.environ["TPU_WORKER_HOSTNAMES"].split(",")]
            return socket.gethostname(), ray.get_runtime_context().get_node_labels(), peers

        def hosts(group):
            on = ray.util.scheduling_strategies.PlacementGroupSchedulingStrategy
            return ray.get([
                call.options(resources={"TPU": 4}, scheduling_strategy=on(group, bundle)).remote(describe)
                for bundle in range(group.bundle_count)
            ])

        slices = [slice_placement_group("2x2x2", "v5p") for _ in range(2)]
        answer([hosts(each.placement_group) for each in slices])
    """)

    pods = {pod.name: pod for pod in stack.pods("tpu")}
    assert sorted([(pods[name].index, pods[name].host) for name, _, _ in hosts] for hosts in reserved) == [
        [(0, 0), (0, 1)],
        [(1, 0), (1, 1)],
    ]
    for hosts in reserved:
        for name, labels, peers in hosts:
            expected = {
                "ray.io/node-group": "tpu",
                "ray.io/accelerator-type": "TPU-V5P",
                "ray.io/tpu-pod-type": "v5p-16",
                "ray.io/tpu-topology": "2x2x2",
                "ray.io/tpu-slice-name": f"tpu-{pods[name].index}",
                "ray.io/tpu-worker-id": str(pods[name].host),
            }
            assert expected.items() <= labels.items()
            # The names that `slice_dns` gives lead to this slice's hosts, in order.
            assert peers == [pods[peer]["status"]["podIP"] for peer, _, _ in hosts]


def test_only_a_client_with_the_token_may_submit(stack):
    # Plain HTTP, because Ray's own client gives up before it asks when it has no token.
    post = """
        import http.client, json, sys
        server = http.client.HTTPConnection(sys.argv[1].removeprefix("http://"), timeout=200)
        headers = {"Authorization": f"Bearer {token}" for token in sys.argv[2:]}
        server.request("POST", "/api/jobs/", json.dumps({"entrypoint": "true"}), headers)
        print(server.getresponse().status)
    """
    client = stack.sandbox.command([sys.executable, "-c", textwrap.dedent(post), stack.jobs.address])
    statuses = [int(stack.run(*client, *token)) for token in ([], ["0" * 64], [stack.jobs.token])]
    assert statuses == [401, 403, 200]


def test_the_manuals_steps_submit_a_job(stack):
    steps = block("docs/sandbox.md", "sh", "ray job submit").replace("train", stack.cluster_name)
    stack.env |= {"SANDBOX_DIR": str(stack.sandbox.state.directory), "PYTHONPATH": str(CHECKOUT)}
    assert "succeeded" in stack.shell(re.sub(r"\bml\b", stack.namespace, steps))


def test_start_params_and_secrets_reach_ray_as_written(stack):
    name, resources, secret, threshold = stack.evaluate("""
        [node] = (n for n in ray.nodes() if n["Alive"] and n["Labels"]["ray.io/node-group"] == "cpu")
        config = ray._private.state.state.get_system_config()
        on_cpu = call.options(label_selector={"ray.io/node-group": "cpu"})
        secret = ray.get(on_cpu.remote(lambda: os.environ["TOKEN"]))
        answer([node["NodeName"], node["Resources"], secret, config["health_check_failure_threshold"]])
    """)
    assert (name, resources["fast disk $HOME"], secret, threshold) == (AWKWARD, 2, SECRET, 17)
    assert "s3cret" not in str([stack.cr(), stack.pods()])


@pytest.mark.ci
def test_a_job_on_one_group_survives_the_roll_of_another(stack, config):
    # The actor cannot restart, so it answers only if its process has lived all along.
    source = """
        @ray.remote(num_gpus=1, max_restarts=0)
        class Trainer:
            def where(self):
                return socket.gethostname(), os.getpid()

        trainer = Trainer.remote()
        before = ray.get(trainer.where.remote())
        print("TRAINING", flush=True)
        while not any(n["Alive"] and n["Labels"].get("rolled") for n in ray.nodes()):
            assert ray.get(trainer.where.remote()) == before
            time.sleep(0.5)
        newcomer = call.options(label_selector={"rolled": "yes"}).remote(socket.gethostname)
        answer([before, *ray.get([trainer.where.remote(), newcomer])])
    """
    stack.submit(source, "--no-wait", "--submission-id", "training")
    eventually(lambda: "TRAINING" in stack.jobs.ray_job("logs", "training"), PATIENCE)
    rolled, others = stack.uids("cpu"), stack.uids("head", "gpu", "tpu")

    config["worker_groups"][0]["ray_labels"] = {"rolled": "yes"}
    stack.up(config)

    assert stack.uids("cpu").isdisjoint(rolled)
    assert stack.uids("head", "gpu", "tpu") == others
    before, after, new_host = answer_in(stack.jobs.ray_job("logs", "--follow", "training"))
    assert before == after
    assert [before[0], new_host] == [pod.name for pod in stack.pods("gpu") + stack.pods("cpu")]


@pytest.mark.ci
def test_up_is_green_after_a_head_restart_only_when_the_workers_serve_again(stack, config):
    old = stack.uids()
    config["head"]["restart_token"] = "again"
    stack.up(config, env={"PULUMI_KUBERAY_ALLOW": "all"})

    stack.assert_converged()
    assert stack.uids().isdisjoint(old)
    # Asked at once and without waiting: a worker that joins later would be missing here.
    joined = stack.evaluate('answer([node["NodeManagerHostname"] for node in ray.nodes() if node["Alive"]])')
    assert sorted(joined) == sorted(pod.name for pod in stack.pods())
    assert_the_demo_job_lands(stack)
    assert stack.restarts() == 0
