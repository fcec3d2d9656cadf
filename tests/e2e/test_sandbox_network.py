"""The sandbox's namespace and what crosses it, on plain manifests: logs, port-forwards, jobs and services."""

import json
import os
import subprocess
from contextlib import closing, suppress
from http.client import HTTPConnection

import pytest

from pulumi_kuberay.k8s.client import ApiError, Client
from pulumi_kuberay.k8s.kubeconfig import load_kubeconfig
from sandbox import Sandbox, SandboxError, network
from tests.e2e.harness import eventually
from tests.e2e.real_ray import (
    ONE_AT_A_TIME,
    PATIENCE,
    assert_operator_is_isolated,
    real_sandbox,
    require_namespaces,
)

PODS = "/api/v1/namespaces/default/pods"
RAY = "/apis/ray.io/v1/namespaces/default"
APP = """
from ray import serve

@serve.deployment(ray_actor_options={"num_cpus": 0})
def hello():
    return "hello"

app = hello.bind()
"""
HTTP2_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes([0, 0, 0, 4, 0, 0, 0, 0, 0])


def manifest(kind, name, labels=None, **body):
    version = "ray.io/v1" if kind.startswith("Ray") else "v1"
    metadata = {"name": name, "namespace": "default", "labels": labels or {}}
    return {"apiVersion": version, "kind": kind, "metadata": metadata, **body}


def head_only(**container):
    main = {"name": "ray", "image": "ray", "resources": {"limits": {"cpu": 1}}, **container}
    spec = {"containers": [main], "volumes": [{"name": "app", "configMap": {"name": "app"}}]}
    return {"rayVersion": "2.61.0", "headGroupSpec": {"rayStartParams": {}, "template": {"spec": spec}}}


JOB = manifest("RayJob", "job", spec={"entrypoint": "true", "rayClusterSpec": head_only()})


def start(box, name, script, **spec):
    container = {"name": "main", "image": "any", "command": ["bash", "-c", script]}
    box.api.apply(manifest("Pod", name, {"app": name}, spec={"containers": [container], **spec}))
    eventually(lambda: box.api.get(f"{PODS}/{name}")["status"]["phase"] != "Pending")


def client(box):
    return Client(load_kubeconfig(str(box.kubeconfig)), "default")


def answer(box, url):
    with suppress(OSError):
        return box.http(url)


@pytest.mark.ci
def test_the_operator_of_simulated_pods_has_no_route_out(sandbox):
    require_namespaces()
    assert_operator_is_isolated(sandbox)
    with pytest.raises(SandboxError, match="--jobs-and-services"):
        sandbox.api.apply(JOB)


def test_a_simulated_pod_that_is_no_head_has_no_log_and_no_open_port(sandbox):
    start(sandbox, "simulated", "true")
    with pytest.raises(ApiError, match="has no log"):
        client(sandbox).log("simulated")
    with client(sandbox).port_forward("simulated", 8265, 5) as port, pytest.raises(ApiError, match="refused"):
        port.recv(1)
    sandbox.api.request("DELETE", f"{PODS}/simulated")


def test_without_namespaces_both_kinds_are_refused(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(network, "ISOLATE", ("false",))
    with pytest.raises(SandboxError, match="only inside"):
        Sandbox(tmp_path, jobs_and_services=True).up()
    with Sandbox(tmp_path) as box:
        assert "refuses both" in capsys.readouterr().err
        for kind in "RayJob", "RayService":
            with pytest.raises(SandboxError, match="refuses both"):
                box.api.apply(manifest(kind, "refused", spec={}))


def test_kueue_holds_a_job_of_simulated_pods(tmp_path):
    require_namespaces()
    with Sandbox(tmp_path, kueue=True, jobs_and_services=True) as box:
        assert_operator_is_isolated(box)
        spec = JOB["spec"] | {"shutdownAfterJobFinishes": True}
        created = box.api.apply(manifest("RayJob", "job", {"kueue.x-k8s.io/queue-name": "none"}, spec=spec))
        assert (created["spec"]["suspend"], created["spec"]["submissionMode"]) == (True, "K8sJobMode")


@ONE_AT_A_TIME
class TestRealPods:
    @pytest.fixture(scope="class")
    @classmethod
    def box(cls, tmp_path_factory):
        with real_sandbox(tmp_path_factory) as box:
            yield box

    def test_a_pod_that_has_ended_keeps_its_exit_code_and_its_log(self, box):
        start(box, "ended", "seq 5; exit 7", restartPolicy="Never")
        eventually(lambda: box.api.get(f"{PODS}/ended")["status"]["phase"] == "Failed")

        [status] = box.api.get(f"{PODS}/ended")["status"]["containerStatuses"]
        assert status["state"]["terminated"]["exitCode"] == 7
        assert client(box).log("ended", tail_lines=2) == "4\n5\n"

    def test_only_the_first_process_gets_sigterm_and_it_has_the_deletions_grace_period(self, box):
        script = """
            (trap 'echo child' TERM; while :; do sleep 0.1; done) &
            trap 'echo first; sleep 6; echo still here' TERM
            echo started; while :; do sleep 0.1; done
        """
        start(box, "slow", script, terminationGracePeriodSeconds=600)
        argv = ["kubectl", "logs", "--follow", "slow"]
        with subprocess.Popen(argv, env=os.environ | box.env, stdout=subprocess.PIPE, text=True) as log:
            assert log.stdout.readline() == "started\n"
            box.api.request("DELETE", f"{PODS}/slow", {"gracePeriodSeconds": 8})
            eventually(lambda: not box.api.answers(f"{PODS}/slow"))
            assert log.stdout.read() == "first\nstill here\n"

    def test_a_service_follows_its_selector(self, box):
        for name in "blue", "green":
            start(box, name, f"echo -n {name} > index.html; exec python -m http.server 8000")
        for name, expected in ("blue", (200, "blue")), ("green", (200, "green")), ("neither", None):
            spec = {"selector": {"app": name}, "ports": [{"port": 80, "targetPort": 8000}]}
            box.api.apply(manifest("Service", "web", spec=spec))
            eventually(lambda expected=expected: answer(box, "http://web.default") == expected)

        with pytest.raises(ApiError, match="refused"), client(box).port_forward("blue", 1234, 30) as closed:
            closed.recv(1)

    def test_a_service_answers_and_a_job_succeeds(self, box):
        box.api.apply(manifest("ConfigMap", "app", data={"hello.py": APP}))
        cluster = head_only(
            env=[{"name": "PYTHONPATH", "value": "/app"}], volumeMounts=[{"name": "app", "mountPath": "/app"}]
        )
        config = json.dumps({"applications": [{"name": "hello", "import_path": "hello:app"}]})
        spec = {"serveConfigV2": config, "rayClusterConfig": cluster}
        box.api.apply(manifest("RayService", "hello", spec=spec))

        def status(path):
            return box.api.get(f"{RAY}/{path}").get("status", {})

        eventually(lambda: status("rayservices/hello").get("numServeEndpoints"), PATIENCE)
        assert eventually(lambda: answer(box, "http://hello-serve-svc.default:8000")) == (200, "hello")

        name = status("rayservices/hello")["activeServiceStatus"]["rayClusterName"]
        head = status(f"rayclusters/{name}")["head"]["podName"]
        with closing(HTTPConnection("localhost")) as dashboard:
            dashboard.sock = client(box).port_forward(head, 8265, 30)
            dashboard.request("GET", "/api/version")
            assert json.load(dashboard.getresponse())["ray_version"] == "2.61.0"
        with client(box).port_forward(head, 6379, 30) as gcs:
            gcs.sendall(HTTP2_PREFACE)
            assert gcs.recv(9)[3] == 4  # a SETTINGS frame

        spec = {"entrypoint": "python -c 'print(6 * 7007)'", "clusterSelector": {"ray.io/cluster": name}}
        box.api.apply(manifest("RayJob", "sum", spec=spec))
        eventually(lambda: status("rayjobs/sum").get("endTime"), PATIENCE)
        ended = status("rayjobs/sum")
        assert (ended["jobDeploymentStatus"], ended["jobStatus"]) == ("Complete", "SUCCEEDED")
        [submitter] = box.api.get(f"{PODS}?labelSelector=job-name=sum")["items"]
        assert submitter["status"]["phase"] == "Succeeded"
        assert "42042" in client(box).log(submitter["metadata"]["name"])
