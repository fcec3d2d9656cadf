"""The API client, against a loopback server."""

import json
import threading
import time
from types import SimpleNamespace

import pytest
from websocket import ABNF

from pulumi_kuberay.k8s import client, informer
from pulumi_kuberay.k8s.client import ApiError, Client, ForbiddenError, NotServedError
from pulumi_kuberay.k8s.kubeconfig import load_kubeconfig
from pulumi_kuberay.update.watch import ClusterWatch
from tests.support.servers import Server, frame, kubeconfig, kubelet, status


@pytest.fixture
def server():
    with Server() as server:
        yield server


@pytest.fixture
def api(server):
    return Client(load_kubeconfig(kubeconfig(server.url)), "ml", retry_seconds=0)


def test_only_an_rbac_denial_is_a_forbidden_error(server, api):
    said = 'pods "p" is forbidden: User "al" cannot get resource "pods/log" in API group ""'
    server.answer = lambda request: status(403, said, "Forbidden")
    with pytest.raises(ForbiddenError, match="grant the verb get on pods/log") as caught:
        api.log("p")
    assert (caught.value.verb, caught.value.plural, caught.value.detail) == ("get", "pods/log", said)


def test_a_denial_shows_no_secret_of_the_object_that_it_refuses(server, api):
    env = [{"name": "HF_TOKEN", "value": "hunter2"}, {"name": "MODE", "value": "training"}]
    pod = {"metadata": {"name": "p"}, "spec": {"containers": [{"env": env}]}}
    said = "denied: hunter2 and training are banned, as is https://example.com/a?X-Amz-Signature=s3cret"
    server.answer = lambda request: status(400, said)
    with pytest.raises(ApiError) as caught:
        api.try_create("pods", pod)
    assert (
        caught.value.detail
        == "denied: [hidden] and training are banned, as is https://example.com/a?[hidden]"
    )
    assert str(caught.value).endswith(caught.value.detail)


@pytest.mark.parametrize(
    "said",
    [
        'pods "p" is forbidden: exceeded quota: gpus',
        'pods "p" is forbidden: error looking up service account ml/x: serviceaccount "x" not found',
        'admission webhook "w" denied the request: you cannot use that image',
        "pods \"p\" is forbidden: ValidatingAdmissionPolicy 'v' denied request: a pod cannot be root",
        'pods is forbidden: User "system:anonymous" cannot create resource "pods" in API group ""',
        'users "bo" is forbidden: User "al" cannot impersonate resource "users" in API group ""',
    ],
)
def test_another_403_advises_no_grant(server, api, said):
    server.answer = lambda request: status(403, said, "Forbidden")
    with pytest.raises(ApiError) as caught:
        api.try_create("pods", {})
    assert type(caught.value) is ApiError
    assert (caught.value.reason, caught.value.detail) == ("Forbidden", said)
    assert "grant" not in str(caught.value)


def test_try_apply_is_a_forced_strict_dry_run(server, api):
    server.answer = lambda request: (200, {**json.loads(request.body), "defaulted": True})
    assert api.try_apply("rayjobs", {"metadata": {"name": "j"}}, "m")["defaulted"]
    (seen,) = server.seen
    assert (seen.method, seen.path) == ("PATCH", "/apis/ray.io/v1/namespaces/ml/rayjobs/j")
    assert seen.query == {"dryRun": "All", "fieldValidation": "Strict", "fieldManager": "m", "force": "true"}
    assert seen.headers["Content-Type"] == "application/apply-patch+yaml"


def test_an_apply_with_an_unknown_field_is_not_retried(server, api):
    said = "failed to create typed patch object (/p; /v1, Kind=Pod): .spec.x: field not declared in schema"
    server.answer, api.retry_seconds = lambda request: status(500, said), 10
    with pytest.raises(ApiError, match="field not declared"):
        api.try_apply("pods", {"metadata": {"name": "p"}}, "m")
    assert len(server.seen) == 1


def test_exists_accepts_nothing_but_metadata(server, api):
    assert api.exists("secrets", "s")
    assert server.seen[0].headers["Accept"] == "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
    server.answer = lambda request: status(404, details={"name": "s"})
    assert not api.exists("secrets", "s")


@pytest.mark.parametrize("offered", [["v1beta1"], ["v1beta1", "v1beta2"], ["v1beta2"]])
def test_kueue_is_called_in_the_version_that_the_server_offers(server, api, offered):
    server.answer = lambda request: (200, {"metadata": {}, "versions": [{"version": v} for v in offered]})
    api.get("rayclusters", "c")
    list(api.pages("workloads", {}))
    api.within("other").exists("workloadpriorityclasses", "high")
    assert [seen.path for seen in server.seen[1:]] == [
        "/apis/kueue.x-k8s.io",
        f"/apis/kueue.x-k8s.io/{offered[-1]}/namespaces/ml/workloads",
        f"/apis/kueue.x-k8s.io/{offered[-1]}/workloadpriorityclasses/high",
    ]


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ((404, b"404 page not found"), "has no localqueues"),
        ((200, {"versions": [{"version": "v2"}]}), "as v2"),
    ],
)
def test_a_server_without_a_known_kueue_says_so(server, api, reply, said):
    server.answer = lambda request: reply
    with pytest.raises(NotServedError, match=said):
        api.exists("localqueues", "q")


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ((200, b"<html><title>Sign in</title></html>"), "200 with the web page 'Sign in'"),
        ((404, b"\n<h1>nginx</h1>"), "404 with a web page"),
        ((403, b"<h1>You cannot pass</h1>"), "403 with a web page"),
        ((302, b"", {"Location": "/login?state=s3cret"}), "a redirect to /login;"),
        ((200, []), "no Kubernetes object"),
        ((200, {"healthy": True}), "no Kubernetes object"),
    ],
)
def test_a_gateways_reply_is_no_answer_about_an_object(server, api, reply, said):
    server.answer = lambda request: reply
    for call in (lambda: api.get("pods", "p"), lambda: api.delete("pods", "p", "uid")):
        with pytest.raises(ApiError, match=said) as caught:
            call()
        assert type(caught.value) is ApiError
    with pytest.raises(ApiError):
        list(api.watch("pods", {}, "1", lambda hang_up: None))


@pytest.mark.parametrize(("asked", "pauses"), [("7", [7] * 4), ("3600", []), ("soon", [])])
def test_retry_after_is_waited_out_within_a_limit(server, api, monkeypatch, asked, pauses):
    slept = []
    monkeypatch.setattr(client, "time", SimpleNamespace(monotonic=lambda: sum(slept), sleep=slept.append))
    server.answer = lambda request: (*status(429), {"Retry-After": asked})
    with pytest.raises(ApiError, match="429"):
        api.get("pods", "p")
    assert slept == pauses


def test_a_silent_watch_is_not_trusted_until_it_is_resumed(server, api, monkeypatch):
    monkeypatch.setattr(client, "LONGEST_SILENCE_SECONDS", 0.5)
    monkeypatch.setattr(informer, "LONGEST_SILENCE_SECONDS", 0.5)
    cr, versions = {"metadata": {"name": "c", "uid": "u", "resourceVersion": "5"}, "spec": {}}, []
    is_answering, is_over = threading.Event(), threading.Event()

    def answer(request):
        is_cr = request.path.endswith("rayclusters")
        if "watch" not in request.query:
            return 200, {"metadata": {"resourceVersion": "5"}, "items": [cr] if is_cr else []}
        is_answering.wait()
        request.handler.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        if is_cr:
            versions.append(request.query["resourceVersion"])
        is_over.wait()
        return None

    def until(condition):
        deadline = time.monotonic() + 20
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.01)

    server.answer = answer
    is_answering.set()
    with ClusterWatch(api, cr) as view:
        until(view.snapshot)
        is_answering.clear()
        until(lambda: view.snapshot() is None)
        is_answering.set()
        until(lambda: view.snapshot() and versions[1:])
    is_over.set()
    assert set(versions) == {"5"}


def test_a_log_is_text(server, api):
    server.answer = lambda request: (200, b"done \xff\n", {"Content-Type": "text/plain"})
    assert api.log("p", "main", tail_lines=3) == "done \ufffd\n"
    assert server.seen[0].query == {"container": "main", "tailLines": "3"}


def test_a_forwarded_port_carries_bytes_both_ways_at_once_and_closes(server, api):
    closed, sent = threading.Event(), bytes(range(256)) * 2**15
    server.answer = kubelet(frame(b"\0hello"), closed)
    with api.port_forward("head", 8265, 10) as connection, connection.makefile("rb") as stream:
        threading.Thread(target=connection.sendall, args=(sent,)).start()
        assert stream.read(5 + len(sent)) == b"hello" + sent
    assert closed.wait(10)
    assert server.seen[0].path == "/api/v1/namespaces/ml/pods/head/portforward"


@pytest.mark.parametrize(
    ("first", "said"), [(frame(b"\1connection refused"), "connection refused"), (b"", "was lost")]
)
def test_a_failed_forward_is_an_api_error(server, api, first, said):
    server.answer = kubelet(first)
    with api.port_forward("head", 1, 10) as connection, pytest.raises(ApiError, match=f"pod head: .*{said}"):
        connection.recv(1)


def test_a_forward_that_the_pod_closes_ends_after_its_data(server, api):
    server.answer = kubelet(frame(b"\0bye") + frame(b"", ABNF.OPCODE_CLOSE))
    with api.port_forward("head", 1, 10) as connection, connection.makefile("rb") as stream:
        assert stream.read() == b"bye"
