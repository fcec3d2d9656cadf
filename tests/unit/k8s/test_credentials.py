"""A rollout outlives its credentials."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
import yaml

from pulumi_kuberay.k8s import credentials, exec_plugin
from pulumi_kuberay.k8s.client import ApiError, Client
from pulumi_kuberay.k8s.kubeconfig import load_kubeconfig
from tests.support.servers import (
    Authority,
    Server,
    Tunnel,
    frame,
    id_token,
    kubeconfig,
    kubelet,
    plugin,
    status,
)

OK = 200, {"metadata": {}}
# Each run of the plugin gives the next number.
COUNT = "runs = open('runs', 'a+'); runs.write('x'); runs.flush(); n = runs.tell()\n"


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture(scope="module")
def tls(authority):
    return authority.serving("api")


@pytest.fixture
def server(tls, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Server(tls=tls) as server:
        yield server


@pytest.fixture
def connect(server, authority, tmp_path):
    def connect(user, **cluster):
        config = kubeconfig(server.url, {"certificate-authority-data": authority.data, **cluster}, user)
        (tmp_path / "config").write_text(yaml.safe_dump(config))
        return Client(load_kubeconfig(str(tmp_path / "config")), "ml", retry_seconds=0)

    return connect


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=time.time())
    monkeypatch.setattr(credentials, "time", SimpleNamespace(time=lambda: clock.now))
    return clock


def accept(server, token):
    server.answer = lambda request: (
        OK if request.headers["Authorization"] == f"Bearer {token}" else status(401)
    )


def tokens(server):
    return [request.headers["Authorization"].removeprefix("Bearer ") for request in server.seen]


def test_a_rotated_token_file_is_read_after_a_401_and_in_any_case_soon(server, connect, clock, tmp_path):
    (tmp_path / "token").write_text("1")
    api = connect({"tokenFile": "token"})
    api.get("pods", "p")
    (tmp_path / "token").write_text("2")
    accept(server, "2")
    api.delete("pods", "p", "uid")
    (tmp_path / "token").write_text("3")
    accept(server, "3")
    clock.now += 10
    api.get("pods", "p")
    assert tokens(server) == ["1", "1", "2", "3"]
    assert api.bearer_token() == "3"
    assert connect({"username": "al", "password": "x"}).bearer_token() is None


def test_threads_share_one_run_of_a_plugin_until_its_token_is_rejected(server, connect, clock, tmp_path):
    api = connect(plugin(COUNT + "give(token=str(n))"))
    for run in (1, 2):
        accept(server, run)
        with ThreadPoolExecutor(4) as pool:
            assert all(pool.map(lambda name: api.get("pods", name), "abcdefgh"))
        assert (tmp_path / "runs").read_text() == "x" * run
        clock.now += 86400


@pytest.mark.parametrize("lifetime", [60, -60])
def test_a_plugin_runs_again_at_expiry_and_not_for_each_request(server, connect, clock, lifetime):
    expiry = datetime.fromtimestamp(clock.now + lifetime, UTC).strftime("%FT%TZ")
    api = connect(plugin(COUNT + f"give(token=str(n), expirationTimestamp={expiry!r})"))
    for seconds in (0, 1, 1, 60):
        clock.now += seconds
        api.get("pods", "p")
    assert tokens(server) == ["1", "1", "1", "2"]


def test_a_renewed_certificate_gets_new_connections(server, connect, authority):
    pairs = [[file.read_text() for file in authority.issue(name)] for name in ("first", "second")]
    api = connect(plugin(COUNT + f"c, k = {pairs!r}[n - 1]; give(clientCertificateData=c, clientKeyData=k)"))
    api.get("pods", "p")
    server.answer = lambda request: OK if request.common_name == "second" else status(401)
    api.get("pods", "p")
    assert [request.common_name for request in server.seen] == ["first", "first", "second"]


def test_a_plugin_that_fails_ends_a_run_at_its_start_and_is_waited_for_later(server, connect, clock):
    api = connect(plugin(COUNT + "sys.exit('SSO has expired') if n % 2 else give(token=str(n))"))
    for is_passing, token in ((False, "2"), (True, "4")):
        accept(server, token)
        for _ in range(3):
            with pytest.raises(ApiError, match="failed with exit code 1: SSO has expired") as caught:
                api.get("pods", "p")
        assert caught.value.is_passing == is_passing
        clock.now += 10
        api.get("pods", "p")
    assert tokens(server) == ["2", "2", "4"]


def test_a_plugin_that_hangs_is_stopped_and_quoted(connect, monkeypatch):
    monkeypatch.setattr(exec_plugin, "_TIMEOUT_SECONDS", 1)
    api = connect(plugin("", command="sh", args=["-c", "echo enter the code ABCD >&2; exec sleep 60"]))
    with pytest.raises(ApiError, match=r"did not finish.*enter the code ABCD"):
        api.get("pods", "p")


@pytest.fixture
def issuer(tls):
    def answer(request):
        renewed = {"id_token": id_token("new", 2**32), "refresh_token": "next", "access_token": "a"}
        return 200, renewed if request.method == "POST" else {"token_endpoint": f"{issuer.url}/token"}

    with Server(answer, tls) as issuer:
        yield issuer


def oidc(issuer, **more):
    config = {"idp-issuer-url": issuer.url, "client-id": "c", "refresh-token": "s3cret", **more}
    return {"auth-provider": {"name": "oidc", "config": config}}


def test_a_refresh_token_is_spent_once_and_its_successor_saved(server, connect, issuer, authority, tmp_path):
    user = oidc(issuer, **{"idp-certificate-authority-data": authority.data})
    clients = [connect(user), connect(user)]
    (tmp_path / "config").chmod(0o600)
    for api in clients:
        api.get("pods", "p")
    assert tokens(server) == [id_token("new", 2**32)] * 2
    assert [request.method for request in issuer.seen] == ["GET", "POST"]
    user["auth-provider"]["config"] |= {"id-token": id_token("new", 2**32), "refresh-token": "next"}
    assert yaml.safe_load((tmp_path / "config").read_text())["users"][0]["user"] == user
    assert (tmp_path / "config").stat().st_mode & 0o777 == 0o600


def test_an_issuer_that_cannot_be_verified_gets_no_refresh_token(connect, issuer):
    with pytest.raises(ApiError, match=r"did not renew it.*certificate verify failed"):
        connect(oidc(issuer)).get("pods", "p")
    assert not issuer.seen


@pytest.mark.parametrize("scheme", ["http", "https", "socks5"])
def test_a_port_forward_has_the_same_identity_and_route(server, connect, tls, scheme):
    server.answer = kubelet(frame(b"\0hello"), SimpleNamespace(set=lambda: None))
    with Tunnel(server.server_port, tls=tls if scheme == "https" else None) as proxy:
        api = connect({"token": "t", "as": "bo"}, **{"proxy-url": f"{scheme}://{proxy.address}"})
        with api.port_forward("head", 8265, 10) as connection, connection.makefile("rb") as stream:
            connection.sendall(b" again")
            assert stream.read(11) == b"hello again"
    assert (len(proxy.seen), tokens(server), server.seen[0].headers["Impersonate-User"]) == (1, ["t"], "bo")
