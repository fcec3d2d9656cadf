"""kubectl is the judge: with each kubeconfig and environment, we must reach the same server, by the same
route, as the same user, or fail as it does. The servers are stand-ins on loopback; no control plane runs."""

import base64
import contextlib
import json
import os
import re
import subprocess
from pathlib import Path
from urllib.parse import parse_qsl, urlencode

import pytest
import yaml

from pulumi_kuberay import KubeRayError
from pulumi_kuberay.k8s.client import Client
from pulumi_kuberay.k8s.kubeconfig import load_kubeconfig
from sandbox.cache import ensure
from sandbox.programs import KUBERNETES
from tests.support.servers import Authority, Server, Tunnel, id_token, kubeconfig, plugin, status

pytestmark = pytest.mark.ci

KUBECTL = KUBERNETES.bin / "kubectl"
POD = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}}
PAGE = b"<!doctype html><html><title>Sign in</title></html>"
TOKEN = {"token": "s3cret"}
# Go uses no proxy for loopback. This address also reaches our servers, and does not count as loopback.
ANY = "0.0.0.0"


class World:
    """What a row builds on. A row sets `env`, and returns a kubeconfig unless it has written its own."""

    def __init__(self, authority, servers):
        self.authority, self.servers = authority, servers
        self.a, self.b = servers["a"], servers["b"]
        self.env, self.context, self.path, self.replies = {"KUBECONFIG": "etc/config"}, None, None, []

    def config(self, user=TOKEN, cluster=None, server="a", host="127.0.0.1", **more):
        url = self.servers[server].url.replace("127.0.0.1", host)
        cluster = {"certificate-authority-data": self.authority.data, **(cluster or {})}
        return kubeconfig(url, {key: value for key, value in cluster.items() if value != ""}, user, **more)

    def write(self, name, content):
        file = Path(name)
        file.parent.mkdir(exist_ok=True)
        content = yaml.safe_dump(content) if isinstance(content, dict) else content
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        file.chmod(0o700)
        return name

    def listed(self, *contents):
        names = [f"etc{i}/config" for i in range(len(contents))]
        for name, content in zip(names, contents, strict=True):
            if content is not None:
                self.write(name, content)
        self.env["KUBECONFIG"] = os.pathsep.join(names)

    def beside(self, name, content):
        """A file in the kubeconfig's folder, and its relative path."""
        self.write(f"etc/{name}", content)
        return name

    def client(self, name):
        return (self.authority.folder / name).read_text()

    def via(self, url, **more):
        return self.config(cluster={"proxy-url": url.format(**self.addresses)}, **more)

    def proxied(self, host=ANY, **env):
        self.env |= {name: value.format(**self.addresses) for name, value in env.items()}
        return self.config(host=host)

    def having(self, config, **attributes):
        vars(self).update(attributes)
        return config

    @property
    def addresses(self):
        tunnels = {name: each.address for name, each in self.servers.items() if isinstance(each, Tunnel)}
        return tunnels | {"port": self.a.server_port}


def b64(text):
    return base64.b64encode(text.encode()).decode()


def trusting(**cluster):
    return {"certificate-authority-data": ""} | {key.replace("_", "-"): v for key, v in cluster.items()}


def certificate(w):
    return {"client-certificate-data": b64(w.client("al.crt")), "client-key-data": b64(w.client("al.key"))}


def exec_certificate(w, more=""):
    return plugin(
        f"give(clientCertificateData={w.client('al.crt')!r}, clientKeyData={w.client('al.key')!r}{more})"
    )


def relative_plugin(w):
    reply = {"apiVersion": "client.authentication.k8s.io/v1beta1", "kind": "ExecCredential"}
    w.write("cwd", json.dumps(reply | {"status": {"token": "s3cret"}}))
    return w.config(plugin("", command=w.beside("./login", "#!/bin/sh\ncat cwd"), args=None))


def oidc(**config):
    config = {"idp-issuer-url": "https://127.0.0.1:0", "client-id": "c"} | config
    return {"auth-provider": {"name": "oidc", "config": config}}


def refreshed(w, realm="/", **more):
    """`realm` picks how the issuer behaves."""
    issuer = {
        "idp-issuer-url": w.servers["issuer"].url + realm,
        "idp-certificate-authority-data": w.authority.data,
    }
    return w.config(oidc(**issuer | {"id-token": id_token("old", 1), "refresh-token": "s3cret"} | more))


def without(config, key):
    return {k: v for k, v in config.items() if k != key}


CLUSTER_INFO = "give(token=json.dumps(info['spec'], sort_keys=True))"
EXTENSION = {"extensions": [{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "x"}}]}
AS = {
    "as": "zoë",
    "as-uid": "7",
    "as-groups": ["a,b", "c"],
    "as-user-extra": {"acme.com/team": ["ml", "infra"]},
}

WORKS = {
    "a token": lambda w: w.config(),
    "a namespace": lambda w: w.config(context={"namespace": "ml"}),
    "the home file": lambda w: w.having(None, env={}, home=w.write(".kube/config", w.config())),
    "JSON with tabs": lambda w: json.dumps(w.config(), indent="\t"),
    "a BOM and CRLF": lambda w: "\ufeff" + yaml.safe_dump(w.config()).replace("\n", "\r\n"),
    "UTF-16, as PowerShell writes": lambda w: yaml.safe_dump(w.config()).encode("utf-16"),
    "two documents": lambda w: yaml.safe_dump_all([w.config(), w.config(server="b")]),
    "a name like a date": lambda w: yaml.safe_dump(w.config(name="2026-01-02")).replace("'", ""),
    "nulls": lambda w: w.config({**TOKEN, "exec": None, "as-groups": None}, {"proxy-url": None}),
    "a server with a path": lambda w: w.config(cluster={"server": f"{w.a.url}/k8s/clusters/c-1/"}),
    "a list: the first current-context": lambda w: w.listed(w.config(), w.config(server="b", name="b")),
    "a list: the first entry, whole": lambda w: w.listed(w.config(), w.config(AS, server="b")),
    "a list: an empty current-context": lambda w: w.listed(
        w.config() | {"current-context": ""}, w.config(server="b", name="b"), w.config()
    ),
    "a list: empty and missing files": lambda w: w.listed("", None, "# nothing\n", w.config()),
    "a list: paths start at their own file": lambda w: w.listed(
        without(w.config(cluster=trusting(certificate_authority="ca.crt")), "users"),
        w.having(
            w.config({"tokenFile": "token"}),
            files=[w.write("etc0/ca.crt", w.client("ca.crt")), w.write("etc1/token", "s3cret")],
        ),
    ),
    "a named context": lambda w: w.having(w.listed(w.config(), w.config(server="b", name="b")), context="b"),
    "a named file: paths start at it": lambda w: w.having(
        w.config({"tokenFile": w.beside("token", "s3cret")}), path="etc/config", decoy=w.write("token", "no")
    ),
    "a tokenFile with a line end": lambda w: w.config({"tokenFile": w.beside("token", "s3cret\n")}),
    "a tokenFile outranks a token": lambda w: w.config(
        {"token": "old", "tokenFile": w.beside("token", "new")}
    ),
    "a token stands in for its file": lambda w: w.config({**TOKEN, "tokenFile": "missing"}),
    "a password": lambda w: w.config({"username": "al", "password": "s3cret"}),
    "a certificate": lambda w: w.config(certificate(w)),
    "a certificate and a token": lambda w: w.config(certificate(w) | TOKEN),
    "a certificate in files": lambda w: w.config(
        {
            "client-certificate": w.beside("c", w.client("al.crt")),
            "client-key": w.beside("k", w.client("al.key")),
        }
    ),
    "no token over plain HTTP": lambda w: w.config(server="plain"),
    "a server with no scheme": lambda w: kubeconfig(w.servers["plain"].url.removeprefix("http://")),
    "no verification": lambda w: w.config(cluster=trusting(insecure_skip_tls_verify=True)),
    "the system's authorities": lambda w: w.having(
        w.config(cluster=trusting()), env=w.env | {"SSL_CERT_FILE": str(w.authority.file)}
    ),
    "the server's own certificate as the authority": lambda w: w.config(
        cluster={"certificate-authority-data": b64(w.client("api.crt"))}
    ),
    "tls-server-name": lambda w: w.config(cluster={"tls-server-name": "api.test"}, server="named"),
    "impersonation": lambda w: w.config(TOKEN | AS),
    "exec: a token": lambda w: w.config(
        plugin("give(token=os.environ['T'])", env=[{"name": "T", "value": "t"}])
    ),
    "exec: a certificate": lambda w: w.config(exec_certificate(w)),
    "exec: a certificate and a token": lambda w: w.config(exec_certificate(w, ", token='s3cret'")),
    "exec: a relative command": relative_plugin,
    "exec: cluster info": lambda w: w.config(
        plugin(CLUSTER_INFO, provideClusterInfo=True),
        trusting(certificate_authority=str(w.authority.file), **EXTENSION),
    ),
    "exec: outranked by a certificate": lambda w: w.config(certificate(w) | plugin("give(token='no')")),
    "oidc: a valid token": lambda w: w.config(oidc(**{"id-token": id_token("al", 2**32)})),
    "oidc: a refresh": refreshed,
    "oidc: a client secret": lambda w: refreshed(w, **{"client-secret": "s3cret: +/é"}),
    "oidc: the client's login in the form": lambda w: refreshed(
        w, "/no-header", **{"client-secret": "s3cret"}
    ),
    "oidc: an issuer that has moved": lambda w: refreshed(w, "/moved"),
    "oidc: an answer as a form": lambda w: refreshed(w, "/form"),
    "oidc: an authority in a file": lambda w: refreshed(
        w, **{"idp-certificate-authority-data": "", "idp-certificate-authority": str(w.authority.file)}
    ),
    "proxy-url": lambda w: w.via("http://{open}"),
    "proxy-url with a password": lambda w: w.via("http://al:s3cret%40@{locked}"),
    "proxy-url over TLS": lambda w: w.via("https://{secure}"),
    "proxy-url socks5": lambda w: w.via("socks5://{open}", host="localhost"),
    "proxy-url socks5 with a password": lambda w: w.via("socks5://al:s3cret%40@{locked}"),
    "proxy-url outranks NO_PROXY": lambda w: w.having(w.via("http://{open}"), env=w.env | {"NO_PROXY": "*"}),
    "HTTPS_PROXY": lambda w: w.proxied(HTTPS_PROXY="http://{open}"),
    "https_proxy with no scheme": lambda w: w.proxied(https_proxy="al:s3cret%40@{locked}"),
    "HTTPS_PROXY outranks https_proxy": lambda w: w.proxied(HTTPS_PROXY="{open}", https_proxy="{locked}"),
    "HTTPS_PROXY skips loopback": lambda w: w.proxied("127.0.0.1", HTTPS_PROXY="http://{open}"),
    "HTTPS_PROXY skips localhost": lambda w: w.proxied("localhost", HTTPS_PROXY="http://{open}"),
    "HTTP_PROXY is not for https": lambda w: w.proxied(HTTP_PROXY="http://{open}", ALL_PROXY="http://{open}"),
    "NO_PROXY: a network": lambda w: w.proxied(HTTPS_PROXY="http://{open}", NO_PROXY="x.test, 0.0.0.0/8"),
    "NO_PROXY: this port": lambda w: w.proxied(HTTPS_PROXY="http://{open}", no_proxy="0.0.0.0:{port}"),
    "NO_PROXY: another port": lambda w: w.proxied(HTTPS_PROXY="http://{open}", NO_PROXY="0.0.0.0:1"),
    "Retry-After": lambda w: w.having(w.config(), replies=[(*status(429), {"Retry-After": "1"})]),
}

# Each with what our message must say.
FAILS = {
    "a broken file in a list": (
        lambda w: w.listed(w.config(), "token: s3cret: ["),
        "etc1/config is not valid",
    ),
    "a missing context": (lambda w: w.having(w.config(), context="x"), "no context 'x'; it has a"),
    "two users of one name": (lambda w: w.config() | {"users": w.config()["users"] * 2}, "two users"),
    "a token that is a list": (lambda w: w.config({"token": ["s3cret"]}), "user 'a' of .*: token: "),
    "a token with a line break": (lambda w: w.config({"token": "s3cret\nx"}), "line break"),
    "a missing tokenFile": (lambda w: w.config({"tokenFile": "gone"}), "tokenFile .*gone"),
    "a rejected token": (lambda w: w.having(w.config(), replies=[status(401)] * 9), "does not accept"),
    "a certificate without a key": (
        lambda w: w.config(without(certificate(w), "client-key-data")),
        "client-key",
    ),
    "another certificate's key": (
        lambda w: w.config(certificate(w) | {"client-key-data": b64(w.client("api.key"))}),
        "not a matching",
    ),
    "an authority that is not base64": (
        lambda w: w.config(cluster={"certificate-authority-data": "?"}),
        "base64",
    ),
    "an authority that is not PEM": (
        lambda w: w.config(cluster={"certificate-authority-data": b64("x")}),
        "PEM",
    ),
    "an unknown authority": (lambda w: w.config(cluster=trusting()), "certificate verify failed"),
    "a certificate for another name": (lambda w: w.config(server="named"), "certificate verify failed"),
    "an authority and no verification": (
        lambda w: w.config(cluster={"insecure-skip-tls-verify": True}),
        "both",
    ),
    "as-groups without as": (lambda w: w.config(TOKEN | {"as-groups": ["a"]}), "need `as`"),
    "exec: a failure": (lambda w: w.config(plugin("sys.exit('SSO has expired')")), "code 1: SSO has expired"),
    "exec: not installed": (lambda w: w.config(plugin("", command="gone", installHint="brew it")), "brew it"),
    "exec: bare output": (lambda w: w.config(plugin("print('s3cret')")), "did not print an ExecCredential"),
    "exec: no credential": (lambda w: w.config(plugin("give()")), "neither a token"),
    "exec: no terminal": (
        lambda w: w.config(plugin("give(token='t')", interactiveMode="Always")),
        "terminal",
    ),
    "exec: a retired version": (
        lambda w: w.config(plugin("give(token='t')", apiVersion="client.authentication.k8s.io/v1alpha1")),
        "exec.apiVersion",
    ),
    "oidc: expired": (lambda w: w.config(oidc(**{"id-token": id_token("al", 1)})), "log in again"),
    "oidc: a spent refresh token": (lambda w: refreshed(w, "/spent"), r"did not renew it \(invalid_grant\)"),
    "oidc: no id_token in the answer": (lambda w: refreshed(w, "/no-id"), "has no id_token"),
    "oidc: no such issuer": (lambda w: refreshed(w, "/missing"), "404 and named no token_endpoint"),
    "oidc: an issuer with no scheme": (
        lambda w: refreshed(w, **{"idp-issuer-url": "127.0.0.1"}),
        "must look like",
    ),
    "oidc: no client-id": (lambda w: refreshed(w, **{"client-id": ""}), "needs config.client-id"),
    "a retired auth-provider": (
        lambda w: w.config({"auth-provider": {"name": "gcp", "config": {"access-token": "s3cret"}}}),
        "gke-gcloud-auth-plugin",
    ),
    "a proxy's wrong password": (lambda w: w.via("http://bo:s3cret@{locked}"), "through the proxy.*407"),
    "a socks proxy's wrong password": (
        lambda w: w.via("socks5://bo:s3cret@{locked}"),
        "authentication failed",
    ),
    "a proxy of an unknown kind": (lambda w: w.via("ftp://al:s3cret@{open}"), "proxy-url must look like"),
    "a gateway's page": (
        lambda w: w.having(w.config(), replies=[(404, PAGE, {"Content-Type": "text/html"})] * 9),
        "404 with the web page 'Sign in'",
    ),
}


@pytest.fixture(scope="module", autouse=True)
def _kubectl_is_built():
    ensure([KUBERNETES])


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    authority = Authority(tmp_path_factory.mktemp("authority"))
    authority.issue("al")
    return authority


def issue(request):
    """An OIDC issuer, whose quirk is the first part of the path."""
    realm = request.path.split("/")[1]
    if request.method == "GET":
        return {"missing": (404, PAGE), "moved": (302, b"", {"Location": "/new/configuration"})}.get(
            realm, (200, {"token_endpoint": f"https://{request.headers['Host']}/{realm}/token"})
        )
    if realm == "spent" or (realm == "no-header" and "Authorization" in request.headers):
        return 400, {"error": "invalid_grant", "error_description": "s3cret is spent"}
    tokens = {"access_token": "a"} | ({} if realm == "no-id" else {"id_token": id_token("new", 2**32)})
    if realm == "form":
        return 200, urlencode(tokens).encode(), {"Content-Type": "application/x-www-form-urlencoded"}
    return 200, tokens


@pytest.fixture(scope="module")
def servers(authority):
    tls = authority.serving("api")
    made = {"a": Server(tls=tls), "b": Server(tls=tls), "plain": Server(), "issuer": Server(issue, tls)}
    made["named"] = Server(tls=authority.serving("named", "DNS:api.test"))
    port = made["a"].server_port
    made |= {"open": Tunnel(port), "locked": Tunnel(port, "al:s3cret@"), "secure": Tunnel(port, tls=tls)}
    with contextlib.ExitStack() as stack:
        yield {name: stack.enter_context(server) for name, server in made.items()}


@pytest.fixture
def world(authority, servers, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.upper().endswith("_PROXY") or name.startswith(("KUBE", "SSL_CERT")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    # Where kubectl would turn if it found no kubeconfig, in place of localhost:8080.
    monkeypatch.setenv("KUBERNETES_MASTER", servers["plain"].url)
    return World(authority, servers)


def discovery(path):
    if path.endswith("/api"):
        return {"kind": "APIVersions", "versions": ["v1"]}
    if path.endswith("/api/v1"):
        pods = {"name": "pods", "singularName": "pod", "namespaced": True, "kind": "Pod", "verbs": ["get"]}
        return {"kind": "APIResourceList", "groupVersion": "v1", "resources": [pods]}
    return {"kind": "APIGroupList", "apiVersion": "v1", "groups": []}


def observe(w, row, monkeypatch, get_pod):
    """The outcome of asking for a pod, and what each server and proxy saw of it."""
    if content := row(w):
        w.write("etc/config", content)
    for name, value in w.env.items():
        monkeypatch.setenv(name, value)
    replies = iter(w.replies)
    for name, server in w.servers.items():
        server.seen.clear()
        if name != "issuer":
            server.answer = lambda r: (
                next(replies, (200, POD)) if "/pods/" in r.path else (200, discovery(r.path))
            )
    failure, seen = get_pod(w), set()
    for name, server in w.servers.items():
        if isinstance(server, Tunnel):
            seen |= {(name, route) for route in server.seen}
        elif name == "issuer":
            seen |= {(name, r.path, identity(r), frozenset(parse_qsl(r.body))) for r in server.seen}
        else:
            seen |= {(name, r.path, r.common_name, identity(r)) for r in server.seen if "/pods/" in r.path}
    return failure, seen


def identity(request):
    headers = ((key.lower(), value) for key, value in request.headers.items())
    return tuple(
        sorted(header for header in headers if header[0].startswith(("authorization", "impersonate")))
    )


def kubectl(w):
    flags = [
        f"--{flag}={value}" for flag, value in {"context": w.context, "kubeconfig": w.path}.items() if value
    ]
    command = [KUBECTL, "get", "pod", "p", "--output=name", *flags]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=60)
    return done.stderr if done.returncode else None


def we(w):
    try:
        loaded = load_kubeconfig(w.path, w.context, like_kubectl=True)
        assert Client(loaded, loaded.namespace, retry_seconds=0).get("pods", "p") == POD
    except KubeRayError as error:
        return str(error)
    return None


@pytest.mark.filterwarnings("error::urllib3.exceptions.InsecureRequestWarning")
@pytest.mark.parametrize("row", WORKS)
def test_what_kubectl_takes_reaches_the_same_server_as_the_same_user(row, world, monkeypatch):
    failure, seen = observe(world, WORKS[row], monkeypatch, kubectl)
    assert failure is None
    assert seen
    assert observe(world, WORKS[row], monkeypatch, we) == (None, seen)


@pytest.mark.parametrize("row", FAILS)
def test_what_kubectl_refuses_is_refused_with_its_cause(row, world, monkeypatch):
    build, cause = FAILS[row]
    failure, seen = observe(world, build, monkeypatch, kubectl)
    assert failure
    our_failure, our_seen = observe(world, build, monkeypatch, we)
    assert our_seen == seen
    assert re.search(cause, our_failure or "")
    assert "s3cret" not in our_failure
