"""The provider's own rules for a kubeconfig. `tests/e2e/test_kubeconfigs.py` has those of kubectl."""

import json
import os
from types import MappingProxyType, SimpleNamespace

import pytest
import yaml
from urllib3.util import parse_url

from pulumi_kuberay import KubeRayError
from pulumi_kuberay.k8s import kubeconfig as loading
from pulumi_kuberay.k8s.kubeconfig import kubeconfig_path, load_kubeconfig
from pulumi_kuberay.k8s.proxies import proxy_for
from tests.support.servers import kubeconfig

A, B = "https://127.0.0.1:1", "https://127.0.0.1:2"


@pytest.fixture(autouse=True)
def _bare_environment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.upper().endswith("_PROXY") or name.startswith(("KUBE", "POD_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))


@pytest.fixture
def pod(tmp_path, monkeypatch):
    (tmp_path / "token").write_text("s3cret")
    (tmp_path / "namespace").write_text("runners\n")
    monkeypatch.setattr(loading, "_SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "::1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "443")


def save(file, config):
    file.parent.mkdir(exist_ok=True)
    file.write_text(yaml.safe_dump(config))
    return str(file)


def test_text_a_path_and_a_mapping_outrank_the_ambient_file_and_store_one_entry(tmp_path):
    save(tmp_path / ".kube/config", kubeconfig(B))
    entry = {"server": f"{A}/", "disable-compression": True, "tls-server-name": None}
    config = kubeconfig(A, entry, {"token": "s3cret"})
    path = save(tmp_path / "config", config)
    for given in (path, yaml.safe_dump(config), json.dumps(config), config, MappingProxyType(config)):
        loaded = load_kubeconfig(given)
        assert (loaded.server, loaded.cluster) == (A, entry)
        assert kubeconfig_path(given) == (path if given is path else None)
        assert "s3cret" not in repr(loaded)
    assert load_kubeconfig("").server == B


def test_cluster_replaces_the_contexts_own_and_needs_no_context():
    config = kubeconfig(A, context={"namespace": "ml"})
    config["clusters"] += kubeconfig(B, name="b")["clusters"]
    loaded = load_kubeconfig(config, cluster="b")
    assert (loaded.server, loaded.namespace) == (B, "ml")
    assert load_kubeconfig(config | {"current-context": ""}, cluster="b").server == B


def test_an_explicit_provider_cannot_take_the_list_that_it_defaults_to(tmp_path, monkeypatch):
    listed = os.pathsep.join(save(tmp_path / name, kubeconfig(A)) for name in "ab")
    monkeypatch.setenv("KUBECONFIG", listed)
    with pytest.raises(KubeRayError, match='pass kubeconfig=""'):
        load_kubeconfig(listed)


def test_the_provider_starts_a_relative_path_from_the_working_directory(tmp_path):
    path = save(tmp_path / "etc/config", kubeconfig(A, {"certificate-authority": "ca"}))
    (tmp_path / "ca").mkdir()
    with pytest.raises(KubeRayError, match=f"certificate-authority {tmp_path}/ca:"):
        load_kubeconfig(path)
    with pytest.raises(KubeRayError, match=f"certificate-authority {tmp_path}/etc/ca:"):
        load_kubeconfig(path, like_kubectl=True)


def test_the_providers_tilde_is_the_accounts_home(tmp_path, monkeypatch):
    monkeypatch.setattr("pwd.getpwuid", lambda uid: SimpleNamespace(pw_dir=str(tmp_path / "account")))
    moved = save(tmp_path / "config", kubeconfig(B))
    assert kubeconfig_path("~/config") == moved
    own = save(tmp_path / "account/config", kubeconfig(A))
    assert kubeconfig_path("~/config") == own
    assert load_kubeconfig("~/config", like_kubectl=True).server == B


@pytest.mark.usefixtures("pod")
@pytest.mark.parametrize("home_file", [None, "", kubeconfig(A) | {"current-context": ""}])
def test_in_a_pod_no_usable_kubeconfig_means_its_service_account(tmp_path, home_file):
    if home_file is not None:
        save(tmp_path / ".kube/config", home_file)
    loaded = load_kubeconfig()
    assert (loaded.cluster, loaded.namespace) == ({"server": "https://[::1]:443"}, "runners")
    with pytest.raises(KubeRayError, match="no context 'x'"):
        load_kubeconfig(context="x")


@pytest.mark.usefixtures("pod")
def test_in_a_pod_only_an_ambient_context_without_a_namespace_takes_the_pods(tmp_path, monkeypatch):
    path = save(tmp_path / ".kube/config", kubeconfig(A))
    assert (load_kubeconfig().server, load_kubeconfig().namespace) == (A, "runners")
    assert load_kubeconfig(path).namespace == "default"
    assert load_kubeconfig(path, like_kubectl=True).namespace == "runners"
    monkeypatch.setenv("POD_NAMESPACE", "told")
    assert load_kubeconfig().namespace == "told"
    save(tmp_path / ".kube/config", kubeconfig(A, context={"namespace": "default"}))
    assert load_kubeconfig().namespace == "default"


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (None, "there is no kubeconfig"),
        ({}, "no clusters, users or contexts"),
        (".", "Is a directory"),
        ("s3cret\0", "neither an existing file"),
        ("s3cret" * 1000, "neither an existing file"),
        ("token: 's3cret", "nor valid YAML"),
        ("users: {token: s3cret}", "users must be a list"),
        (kubeconfig(A) | {"current-context": None}, "no current-context"),
        (kubeconfig(A, context={"cluster": "x"}), "no cluster 'x'; it has a"),
        (kubeconfig(None), "server: Field required"),
        (kubeconfig("https://al:s3cret@host:port"), "must look like https"),
        (kubeconfig(A, user="s3cret"), "must be a mapping"),
        (kubeconfig(A, user={"as": "a\nb"}), "not plain text"),
        (kubeconfig(A, {"certificate-authority": "s3cret" * 99}), "cannot read"),
    ],
)
def test_a_bad_kubeconfig_names_the_cause_and_no_credential(given, cause):
    with pytest.raises(KubeRayError, match=cause) as caught:
        load_kubeconfig(given)
    assert "s3cret" not in str(caught.value)


@pytest.mark.parametrize(
    ("server", "exempt_by", "not_exempt_by"),
    [
        (
            "api.k8s.test",
            ["*", "k8s.test", ".k8s.test", "*.K8S.test", "k8s.test:443"],
            ["8s.test", "k8s.test:80"],
        ),
        ("k8s.test:6443", ["k8s.test", "a, k8s.test:6443"], [".k8s.test", "*.k8s.test", "k8s.test:443", ","]),
        ("192.0.2.1", ["192.0.2.1", "192.0.2.9/24", "192.0.2.1:443"], ["2.1", "192.0.2.10", "::/0"]),
        ("[2001:db8::1]", ["2001:db8::1", "[2001:db8::1]:443", "2001:db8::/32"], ["[2001:db8::1]:80"]),
    ],
)
def test_no_proxy_follows_gos_rules(server, exempt_by, not_exempt_by, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.test")
    for rule in exempt_by + not_exempt_by:
        monkeypatch.setenv("NO_PROXY", rule)
        assert (proxy_for(parse_url(f"https://{server}"), "") is None) == (rule in exempt_by), rule
