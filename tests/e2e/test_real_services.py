"""RayServices on real Ray. The tests share one service, and each starts by declaring it as it was."""

import base64
import contextlib
import json
import threading
import time

import pytest
import yaml

from pulumi_kuberay.files import read_stack
from tests.e2e.harness import CHECKOUT, eventually
from tests.e2e.real_ray import ONE_AT_A_TIME, PATIENCE, WAIT, real_sandbox
from tests.e2e.workloads import SLICE_FROM_ZERO, operator_env, owner_stack

pytestmark = ONE_AT_A_TIME

SHIPPED = read_stack(str(CHECKOUT / "stacks/Pulumi.service.yaml"), "service").cluster
CODE = {
    key: SHIPPED["cluster"]["head"][key] for key in ("env", "volumes", "volume_mounts", "pod_annotations")
}
WORKERS = {"name": "cpu", "cpu": 1, "memory": "2Gi", "replicas": 0}


def service(greeting="Hello", import_path="hello:build", cluster=None, **keys):
    application = {"name": "hello", "import_path": import_path, "args": {"greeting": greeting}}
    own = {
        "name": "hello",
        "serve_config": {"applications": [application]},
        "cluster": SHIPPED["cluster"] | {"worker_groups": [WORKERS]} | (cluster or {}),
        "cluster_deletion_delay_seconds": 10,
        "wait": WAIT,
    }
    return {"service": own | keys}


def answer(stack):
    status, text = stack.sandbox.http(f"http://hello-serve-svc.{stack.namespace}:8000")
    assert status == 200, text
    return text.partition(" ")[0]


@contextlib.contextmanager
def requests(stack):
    """Yields a list that gains the outcome of a request, on a new connection, ten times a second at most."""
    outcomes, stop = [], threading.Event()

    def send():
        while not stop.wait(0.1):
            try:
                outcomes.append(answer(stack))
            except (OSError, AssertionError) as error:
                outcomes.append(error)

    thread = threading.Thread(target=send)
    thread.start()
    try:
        yield outcomes
    finally:
        stop.set()
        thread.join()


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    with real_sandbox(tmp_path_factory) as box:
        yield box


class TestOneService:
    @pytest.fixture(scope="class")
    @classmethod
    def shared(cls, box, tmp_path_factory, quick_env):
        with owner_stack(box, tmp_path_factory, quick_env) as stack:
            yield stack

    @pytest.fixture
    def stack(self, shared):
        shared.up(service())
        return shared

    @pytest.mark.ci
    def test_a_serve_edit_goes_in_place_and_a_broken_one_is_red(self, stack):
        outputs, pods = stack.outputs()["service"], stack.uids()
        assert stack.sandbox.http(outputs["serve_address"]) == (200, "Hello from Ray Serve\n")
        assert stack.clusters() == [outputs["active_cluster"]]
        stack.assert_settled()

        assert "in place; Serve restarts hello; no pod is touched" in stack.up(service("Howdy"))
        assert answer(stack) == "Howdy"

        assert "No module named 'helo'" in stack.up(service("Howdy", "helo:build"), fails=True)
        stack.up(service())
        assert (answer(stack), stack.uids()) == ("Hello", pods)

    def test_a_config_that_serve_refuses_is_red(self, stack):
        """Under a later Ray, raw text that we would refuse only warns."""
        application = service()["service"]["serve_config"]["applications"][0]
        text = yaml.safe_dump(
            {"applications": [application | {"deployments": [{"name": "hello", "num_replicas": "many"}]}]}
        )
        later = {"ray_version": "2.62.0", "image": "rayproject/ray:2.61.0"}
        assert "Serve refuses" in stack.up(
            service(cluster=later, serve_config={}, raw_spec={"serveConfigV2": text}), fails=True
        )

    def test_controller_options_bring_a_second_cluster_whatever_the_operators_default(self, stack):
        [first], config = stack.clusters(), service()
        config["service"]["serve_config"]["controller_options"] = {"runtime_env": {"env_vars": {"A": "b"}}}
        with operator_env(stack.sandbox, ENABLE_ZERO_DOWNTIME="false"):
            assert "a second cluster" in stack.up(config)
        assert (first in stack.clusters(), answer(stack)) == (False, "Hello")

    def test_a_service_is_suspended_and_resumed(self, stack):
        assert "every pod stops" in stack.up(service(suspend=True))
        assert (stack.clusters(), stack.running()) == ([], set())
        stack.assert_settled()
        stack.up(service())
        assert answer(stack) == "Hello"

    def test_edits_that_kuberay_ignores_are_carried_out(self, stack):
        head = stack.uids("head")
        front = {"annotations": {"team": "a"}, "type": "NodePort"}
        stack.up(service(cluster={"worker_groups": [WORKERS | {"replicas": 1}]}, service=front))
        live = stack.get("services", "hello-serve-svc")
        assert (live["metadata"]["annotations"], live["spec"]["type"]) == ({"team": "a"}, "NodePort")
        assert [pod["status"]["phase"] for pod in stack.pods("cpu")] == ["Running"]

        assert "forbids stopping" in stack.up(service(update={"allow": "none"}), fails=True)
        stack.up(service())
        live = stack.get("services", "hello-serve-svc")
        assert (live["metadata"].get("annotations"), live["spec"]["type"]) == (None, "ClusterIP")
        assert stack.uids() == head

    def test_a_second_cluster_that_does_not_fit_is_red_and_the_revert_green(self, stack):
        pods = stack.uids()
        large = {"head": SHIPPED["cluster"]["head"] | {"cpu": 4000}}
        keys = {"cluster": large, "wait": {"timeout_seconds": 10}}
        front = {"service": {"ports": [{"name": "serve", "port": 80, "targetPort": 8000}]}}
        output = stack.up(service("Howdy", **keys, **front), fails=True)
        assert "the second cluster" in output
        assert "Insufficient cpu" in output

        assert "service.ports" in stack.preview(service(**front), fails=True)
        assert "Serve may restart any replica" in stack.preview(service("Howdy"))
        output = stack.up(service())
        assert ("is called off" in output, "restart" in output) == (True, False)
        assert (answer(stack), len(stack.clusters())) == ("Hello", 1)
        eventually(lambda: stack.uids() == pods)

    def test_a_cluster_edit_switches_under_requests_and_the_old_secret_lasts(self, stack):
        def secrets():
            return {s["metadata"]["name"] for s in stack.list("secrets") if "-env-" in s["metadata"]["name"]}

        stack.pulumi("config", "set", "--secret", "key", "first")
        edited = {"env": {"KEY": {"config_secret": "key"}}, "worker_groups": [WORKERS | {"name": "renamed"}]}
        with requests(stack) as outcomes:
            output = stack.up(service("Howdy", cluster=edited))
        failed = [each for each in outcomes if not isinstance(each, str)]
        print(f"{len(failed)} of {len(outcomes)} requests failed during the switch: {failed}")
        assert "a second cluster, with an extra 1 pod" in output
        assert (outcomes[0], outcomes[-1], failed) == ("Hello", "Howdy", [])
        [old], [secret] = stack.clusters(), secrets()
        assert stack.outputs()["service"]["active_cluster"] == old

        stack.pulumi("config", "set", "--secret", "key", "second")
        process = stack.start_up(service("Howdy", cluster=edited, wait=False))
        while process.poll() is None:
            assert secret in secrets() or old not in stack.clusters()
            time.sleep(0.5)
        stack.finish(process)
        assert (old in stack.clusters(), secret in secrets()) == (False, False)


def test_a_first_cluster_is_resized_and_the_plan_names_what_serve_restarts(box, tmp_path_factory, quick_env):
    def declared(workers, greeting="Hello", **deployment):
        # The head has room for one replica, and only the code says what each takes.
        head = SHIPPED["cluster"]["head"] | {"cpu": 1}
        config = service(
            greeting, cluster={"head": head, "worker_groups": [WORKERS | CODE | {"replicas": workers}]}
        )
        config["service"]["serve_config"]["applications"][0]["deployments"] = [
            {"name": "hello", "num_replicas": 2} | deployment
        ]
        return config

    def replicas():
        head, token = stack.outputs()["service"]["dashboard_address"], {"Authorization": f"Bearer {secret()}"}
        found = json.loads(stack.sandbox.http(f"{head}/api/serve/applications/", headers=token)[1])
        return {
            each["replica_id"] for each in found["applications"]["hello"]["deployments"]["hello"]["replicas"]
        }

    def secret():
        return base64.b64decode(stack.get("secrets", stack.clusters()[0])["data"]["auth_token"]).decode()

    with owner_stack(box, tmp_path_factory, quick_env) as stack:
        stack.up({"service": declared(0)["service"] | {"wait": False}})
        [first] = eventually(stack.clusters)
        stack.up(declared(1))
        before = replicas()
        assert (stack.clusters(), len(stack.pods("cpu")), len(before)) == ([first], 1, 2)

        assert "is reconfigured, and no replica restarts" in stack.up(declared(1, max_ongoing_requests=9))
        assert replicas() == before
        assert "Serve restarts hello" in stack.up(declared(1, "Howdy", max_ongoing_requests=9))
        assert (replicas() & before, answer(stack)) == (set(), "Howdy")


def test_the_autoscaler_starts_a_slice_for_serves_replicas_and_an_edit_keeps_it(
    box, tmp_path_factory, quick_env
):
    def declared(greeting):
        [tpu] = SLICE_FROM_ZERO["worker_groups"]
        keys = {"platform": "gke", "autoscaler": True, "worker_groups": [tpu | CODE]}
        config, options = service(greeting, cluster=keys), {"num_cpus": 0, "resources": {"TPU": 4}}
        config["service"]["serve_config"]["applications"][0]["deployments"] = [
            {"name": "hello", "num_replicas": 2, "ray_actor_options": options}
        ]
        return config

    with owner_stack(box, tmp_path_factory, quick_env) as stack:
        stack.up(declared("Hello"))
        pods = stack.uids()
        assert (stack.slice_sizes("tpu"), answer(stack)) == ([2], "Hello")
        stack.assert_settled()
        assert "no pod is touched" in stack.up(declared("Howdy"))
        assert (stack.uids(), answer(stack)) == (pods, "Howdy")


def test_a_running_service_is_adopted_and_later_recreated(box, tmp_path_factory, quick_env):
    with owner_stack(box, tmp_path_factory, quick_env) as stack:
        head = SHIPPED["cluster"]["head"]
        container = {"name": "ray-head", "image": "rayproject/ray:2.61.0", "securityContext": {}}
        container |= {"resources": {"limits": {"cpu": 2, "memory": "4Gi"}}}
        container |= {"env": [{"name": "PYTHONPATH", "value": "/app"}], "volumeMounts": head["volume_mounts"]}
        pod = {"containers": [container], "volumes": head["volumes"]}
        template = {"metadata": {"annotations": head["pod_annotations"]}, "spec": pod}
        spec = {
            "serveConfigV2": yaml.safe_dump(SHIPPED["serve_config"]),
            "rayClusterDeletionDelaySeconds": 10,
            "rayClusterConfig": {"rayVersion": "2.61.0", "headGroupSpec": {"template": template}},
        }
        metadata = {"name": "hello", "namespace": stack.namespace}
        manifest = {"apiVersion": "ray.io/v1", "kind": "RayService", "metadata": metadata, "spec": spec}
        stack.run("kubectl", "apply", "-f", "-", text=json.dumps(manifest))
        eventually(
            lambda: stack.get("rayservices", "hello").get("status", {}).get("numServeEndpoints"), PATIENCE
        )
        pods, clusters = stack.uids(), stack.clusters()

        imported = yaml.safe_load(stack.cli("import", "--live", f"{stack.namespace}/hello"))["config"]
        config = imported["kuberay:service"] | {"wait": WAIT}
        assert "adopt: true" in stack.up({"service": config}, fails=True)
        stack.up({"service": config | {"adopt": True}})
        stack.assert_settled()
        assert (stack.uids(), stack.clusters(), answer(stack)) == (pods, clusters, "Hello")

        config |= {"upgrade": "recreate", "cluster": config["cluster"] | {"restart_token": "1"}}
        assert "an outage" in stack.up({"service": config}, fails=True)
        assert stack.uids() == pods
        process = stack.start_up(env={"PULUMI_KUBERAY_ALLOW": "all"})
        while process.poll() is None:
            assert len(stack.clusters()) <= 1
            time.sleep(0.5)
        stack.finish(process)
        assert (stack.uids() & pods, answer(stack)) == (set(), "Hello")

        stack.destroy()
        eventually(lambda: not stack.clusters() and not stack.pods())
