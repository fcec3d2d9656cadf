"""Runs a kubeconfig's exec plugin, such as `aws eks get-token`."""

import base64
import json
import math
import os
import subprocess
from datetime import datetime

from ..faults import KubeRayError
from ..objects import Json, dig, present
from .credentials import Credential, bearer
from .entries import Cluster, Exec

# Long enough for a login in a browser.
_TIMEOUT_SECONDS = 300
_LONGEST_QUOTE = 2000


def run_plugin(plugin: Exec, cluster: Cluster, server: str) -> Credential:
    is_interactive = plugin.interactive_mode != "Never" and os.isatty(0) and os.isatty(2)
    if plugin.interactive_mode == "Always" and not is_interactive:
        raise _failure(plugin, "needs a terminal (interactiveMode: Always), and there is none")
    spec: Json = {"interactive": is_interactive}
    if plugin.provide_cluster_info:
        spec["cluster"] = _cluster_info(cluster, server)
    request = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
    env = {variable.name: variable.value for variable in plugin.env}
    return _credential(
        plugin, _run(plugin, env | {"KUBERNETES_EXEC_INFO": json.dumps(request)}, is_interactive)
    )


def _cluster_info(cluster: Cluster, server: str) -> Json:
    fields = {
        "server": server,
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "certificate-authority-data": base64.b64encode(cluster.authority).decode(),
        "proxy-url": cluster.proxy_url,
    }
    return {key: value for key, value in fields.items() if value} | present(config=cluster.exec_config)


def _run(plugin: Exec, env: dict[str, str], is_interactive: bool) -> bytes:
    try:
        return subprocess.run(
            [plugin.command, *plugin.args],
            env={**os.environ, **env},
            stdin=None if is_interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=None if is_interactive else subprocess.PIPE,
            timeout=_TIMEOUT_SECONDS,
            check=True,
        ).stdout
    except FileNotFoundError:
        raise _failure(plugin, "is not installed", plugin.install_hint.encode()) from None
    except (OSError, ValueError) as error:
        raise _failure(plugin, f"cannot be run: {error}") from None
    except subprocess.CalledProcessError as error:
        raise _failure(plugin, f"failed with exit code {error.returncode}", error.stderr) from None
    except subprocess.TimeoutExpired as error:
        raise _failure(plugin, f"did not finish in {_TIMEOUT_SECONDS} seconds", error.stderr) from None


def _credential(plugin: Exec, output: bytes) -> Credential:
    """No error quotes the output, which may hold a credential."""
    try:
        reply = json.loads(output)
    except ValueError:
        raise _failure(plugin, "did not print an ExecCredential in JSON") from None
    if dig(reply, "apiVersion") not in (None, plugin.api_version):
        raise _failure(plugin, f"answered in {reply['apiVersion']}, not in {plugin.api_version}")
    token, certificate, key, expiry = (
        str(dig(reply, "status", name) or "")
        for name in ("token", "clientCertificateData", "clientKeyData", "expirationTimestamp")
    )
    if bool(certificate) != bool(key) or not (token or certificate):
        raise _failure(plugin, "gave neither a token nor a certificate with its key")
    try:
        expires = datetime.fromisoformat(expiry).timestamp() if expiry else math.inf
    except ValueError:
        raise _failure(plugin, f"gave the expirationTimestamp {expiry!r}, which is no time") from None
    return Credential(bearer(token), certificate.encode(), key.encode(), expires)


def _failure(plugin: Exec, what: str, words: bytes | None = None) -> KubeRayError:
    quote = (words or b"").decode(errors="replace").strip()[-_LONGEST_QUOTE:]
    return KubeRayError(f"the kubeconfig's exec plugin {plugin.command} {what}" + (quote and f": {quote}"))
