"""`status --work`, `status --check` and `connect`, against a stand-in for Ray."""

import http.client
import json
import os
import re
import signal
import subprocess
import sys
import threading
from dataclasses import replace
from http.cookies import SimpleCookie
from types import SimpleNamespace

import pytest

from pulumi_kuberay.cli import main
from pulumi_kuberay.kinds.cluster import status as inspector
from pulumi_kuberay.manifest import render
from pulumi_kuberay.observed.readiness import NotReady
from pulumi_kuberay.observed.snapshot import Snapshot
from pulumi_kuberay.ray import tunnel as ray_tunnel
from sandbox.simray.ray import RUNNING
from tests.support.configs import TPU, config
from tests.support.fake_ray import PRIVATE, TOKEN, FakeRay, pod

ASK_FOR_JOBS = """
import os, sys, urllib.request as http
headers = {"Authorization": "Bearer " + os.environ["RAY_AUTH_TOKEN"]}
print(os.environ["RAY_AUTH_MODE"], sys.argv[1:])
print(http.urlopen(http.Request(os.environ["RAY_ADDRESS"] + "/api/jobs/", headers=headers)).read().decode())
sys.exit(7)
"""


@pytest.fixture
def ray(monkeypatch):
    """`ml/train`, with token auth, two slices of four hosts and two single pods."""
    with FakeRay() as ray:
        ray.use_token()
        groups = {"name": "tpu", "accelerator": TPU, "replicas": 2}, {"name": "cpu", "replicas": 2}
        cr = render(config(*groups, namespace="ml", platform="gke"), "train").cr
        cr["metadata"]["uid"] = "uid"
        head, *workers = Snapshot.assumed(cr).pods
        head = replace(head, name="head", containers=pod("head", ray.env).containers)
        ray.observed, ray.loaded = Snapshot(cr, [head, *workers]), []

        def load(*settings, **_):
            ray.loaded.append(settings)
            return SimpleNamespace(namespace="ml")

        monkeypatch.setattr(inspector, "load_kubeconfig", load)
        monkeypatch.setattr(inspector, "Client", lambda *_, **__: ray)
        monkeypatch.setattr(inspector, "observe", lambda *_, **__: ray.observed)
        yield ray


@pytest.fixture
def cli(capfd):
    return lambda *argv: (main(argv), *capfd.readouterr())


def change_head(ray, **keys):
    head, *workers = ray.observed.pods
    ray.observed = replace(ray.observed, pods=[replace(head, **keys), *workers])


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_status_shows_no_credential_that_a_pod_quotes(ray, cli, form):
    change_head(ray, ready=False, not_ready=NotReady("hook failed: [curl -u me:hunter2 example.com] \x1b[2J"))
    out = cli("status", "ml/train", *form)[1]
    assert "curl -u [hidden] example.com" in out
    assert "\x1b" not in out


def test_status_names_the_work_only_when_asked(ray, cli):
    assert "work" not in cli("status", "ml/train", "--json")[1]
    assert ray.requests == []

    ray.job("01", "pretrain-7")
    for name in ("tpu-1-2", "cpu-0-0"):
        ray.node(name, RUNNING, uses=["CPU"])
    ray.actor("tpu-1-2", "store")
    ray.task("cpu-0-0")
    status, text, _ = cli("status", "ml/train", "--work")
    lines = [" ".join(line.split()) for line in text.splitlines()]
    assert (status, lines[0]) == (0, "ml/train: ready; 1 job running")
    assert "slice 0 4/4 ready; idle" in lines
    assert "slice 1 4/4 ready; job pretrain-7 (2 h), actor team/store" in lines
    assert lines[-2].endswith("ready, 1 busy")
    assert lines[-1] == "cpu-0-0 1/1 ready; job pretrain-7 (2 h), 1 task"

    out = cli("status", "ml/train", "--work", "--json")[1]
    document = json.loads(out)
    assert [(job["id"], job["name"]) for job in document["work"]["jobs"]] == [("01", "pretrain-7")]
    assert [(each["work"]["busy"], each["work"]["jobs"]) for each in document["groups"][1]["slices"]] == [
        (False, []),
        (True, ["01"]),
    ]
    assert PRIVATE not in out + text


def test_status_never_calls_an_unreadable_cluster_idle(ray, cli):
    del ray.ports[6379]
    status, text, _ = cli("status", "ml/train", "--work")
    assert status == 1
    assert text.startswith("ml/train: ready; cannot read Ray: cannot forward to port 6379")
    assert "idle" not in text
    assert '"busy"' not in cli("status", "ml/train", "--work", "--json")[1]


def test_check_fails_unless_the_cluster_is_ready(ray, cli):
    assert cli("status", "ml/train", "--check")[0] == 0
    change_head(ray, ready=False)
    assert (cli("status", "ml/train", "--check")[0], cli("status", "ml/train")[0]) == (1, 0)


def test_check_fails_on_a_template_that_was_edited_by_hand(ray, cli):
    ray.observed.cr["spec"]["workerGroupSpecs"][1]["template"]["spec"]["containers"][0]["image"] = "by-hand"
    status, text, _ = cli("status", "ml/train", "--check")
    assert (status, text.partition(" was")[0]) == (1, "ml/train: edited: the template of cpu")


def test_status_has_colour_only_on_a_terminal_that_wants_it(ray, cli, monkeypatch):
    change_head(ray, ready=False)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", "")
    plain = cli("status", "ml/train")[1]
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    coloured = cli("status", "ml/train")[1]
    assert coloured.startswith("ml/train: \x1b[33mpending\x1b[0m\n")
    assert coloured.endswith("  \x1b[32mready\x1b[0m\n")
    assert re.sub(r"\x1b\[\d+m", "", coloured) == plain
    monkeypatch.setenv("NO_COLOR", "1")
    assert cli("status", "ml/train")[1] == plain


def test_connect_runs_a_command_with_the_address_and_the_token(ray, cli, monkeypatch):
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:9")
    monkeypatch.setenv("no_proxy", "example.test")
    status, out, err = cli("connect", "ml/train", "--", sys.executable, "-c", ASK_FOR_JOBS, "--", "--port")
    assert (status, out, err) == (7, "token ['--', '--port']\n[]\n", "")


def test_connect_tells_the_command_that_auth_is_off(ray, cli, monkeypatch):
    ray.token = None
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    assert cli("connect", "train", "--", "sh", "-c", "echo $RAY_AUTH_MODE")[:2] == (0, "disabled\n")
    assert "secrets" not in ray.requests


def test_connect_leaves_no_address_of_another_cluster(ray, cli, monkeypatch):
    names = ["RAY_ADDRESS", "RAY_API_SERVER_ADDRESS", "RAY_DASHBOARD_ADDRESS"]
    for name in names:
        monkeypatch.setenv(name, "http://another.test")
    [address] = set(cli("connect", "train", "--", "printenv", *names)[1].split())
    assert address.startswith("http://127.0.0.1:")


def test_connect_says_why_before_it_runs_anything(ray, cli):
    assert cli("connect", "train", "--", "no-such-program")[0] == 127
    status, _, err = cli("connect", "train", "--port", str(ray.ports[8265]), "--", "true")
    assert (status, "choose another --port" in err) == (1, True)
    change_head(ray, running=False)
    status, _, err = cli("connect", "train", "--", "true")
    assert (status, "the head of ml/train is not running" in err) == (1, True)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_reaches_the_command(number):
    source = """
import signal, sys
from pulumi_kuberay.cli.connect import _run
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.
sys.exit(_run(["sh", "-c", "echo started; exec sleep 30"], None))
"""
    options = {"stdout": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen([sys.executable, "-c", source], **options) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert process.wait(20) == 128 + number


@pytest.fixture
def tunnel(ray):
    warnings = []
    with ray_tunnel.Tunnel(ray, ray.observed, lambda *_: ray.observed, 0, warnings.append) as tunnel:
        tunnel.warnings = warnings
        threading.Thread(target=tunnel.serve_forever, args=(0.01,), daemon=True).start()
        yield tunnel
        tunnel.shutdown()


def get(tunnel, url):
    connection = http.client.HTTPConnection(*tunnel.server_address, timeout=20)
    connection.request("GET", url.removeprefix(tunnel.url), headers={"Connection": "close"})
    with connection.getresponse() as response:
        return response.status, SimpleCookie(response.getheader("Set-Cookie", ""))


def test_the_port_gives_the_token_only_to_the_first_who_has_the_link(tunnel):
    assert tunnel.server_address[0] == "127.0.0.1"
    assert TOKEN not in tunnel.login_url
    assert get(tunnel, "/api/jobs/") == (401, {})
    assert get(tunnel, "/login/guess") == (303, {})

    cookie = get(tunnel, tunnel.login_url)[1]["ray-authentication-token"]
    assert (cookie.value, cookie["httponly"], cookie["samesite"]) == (TOKEN, True, "Strict")
    assert get(tunnel, tunnel.login_url) == (303, {})


def test_the_tunnel_follows_a_new_head_but_not_a_new_cluster(ray, tunnel):
    ray.gone = {"head"}
    change_head(ray, name="head-2")
    assert get(tunnel, "/api/authentication_mode")[0] == 200

    ray.gone = {"head-2"}
    ray.observed = replace(ray.observed, cr={"metadata": {"uid": "another"}})
    with pytest.raises(ConnectionError):
        get(tunnel, "/api/authentication_mode")
    assert tunnel.warnings == ["ml/train has been deleted"]


@pytest.fixture
def deployed(tmp_path, monkeypatch):
    """Puts a `pulumi` on the path that exports a stack with these RayClusters, each an id and a uid."""
    (tmp_path / "pulumi").write_text(f"#!/bin/sh\ncat '{tmp_path}/state.json'\n")
    (tmp_path / "pulumi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")

    def deploy(*clusters):
        inputs = {"context": "prod", "kubeconfig": {"ciphertext": "x"}}
        resources = [{"urn": "urn::p", "type": "pulumi:providers:kubernetes", "inputs": inputs}] + [
            {"urn": key, "id": key, "type": "kubernetes:ray.io/v1:RayCluster", "provider": "urn::p::1"}
            | {"outputs": {"metadata": {"uid": uid}}}
            for key, uid in clusters
        ]
        (tmp_path / "state.json").write_text(json.dumps({"deployment": {"resources": resources}}))

    return deploy


def test_connect_finds_the_stacks_cluster_in_the_stacks_context(ray, cli, deployed):
    deployed(("ml/train", "uid"))
    assert cli("connect", "--", "true")[0] == cli("connect", "--context", "mine", "--", "true")[0] == 0
    assert ray.loaded == [(None, "prod"), (None, "mine")]


@pytest.mark.parametrize(
    ("clusters", "why"),
    [
        (None, "run this in a stack's folder"),
        ([], "has deployed no RayCluster"),
        ([("ml/a", "1"), ("ml/b", "2")], "several RayClusters (ml/a, ml/b)"),
        ([("ml/train", "elsewhere")], "is not the RayCluster that the stack deployed"),
    ],
)
def test_connect_does_not_guess(ray, cli, deployed, clusters, why):
    if clusters is not None:
        deployed(*clusters)
    status, _, err = cli("connect", "--", "true")
    assert (status, why in err, ray.requests) == (1, True, [])
