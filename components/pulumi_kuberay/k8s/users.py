"""Chooses where a kubeconfig user's credential comes from."""

from collections.abc import Callable
from functools import partial

from ..faults import KubeRayError
from .credentials import Credential, Credentials, basic, bearer
from .entries import Cluster, Entry, User, read_file
from .exec_plugin import run_plugin
from .oidc import Oidc


def credentials_of(user: User, entry: Entry, cluster: Cluster, server: str) -> Credentials:
    """As in client-go, a token, a password or a certificate outranks an exec plugin."""
    if user.token or user.token_file or user.username:
        return Credentials(partial(_written, user))
    if user.auth_provider:
        return Credentials(partial(_written, user, Oidc(user.auth_provider, entry).token))
    if user.exec and not user.has_certificate:
        return Credentials(partial(run_plugin, user.exec, cluster, server))
    return Credentials(partial(_written, user))


def _written(user: User, id_token: Callable[[], str] | None = None) -> Credential:
    """What the entry and its files hold now. Files are rotated, so it expires at once."""
    token = id_token() if id_token else _token(user)
    authorization = bearer(token) or (user.username and basic(user.username, user.password))
    if not user.has_certificate:
        return Credential(authorization, expires=0)
    certificate = user.client_certificate_data or read_file(user.client_certificate, "client-certificate")
    key = user.client_key_data or read_file(user.client_key, "client-key")
    return Credential(authorization, certificate, key, expires=0)


def _token(user: User) -> str:
    """The file's token outranks the entry's own, which stands in if the file has none."""
    try:
        token = read_file(user.token_file, "tokenFile").decode("utf-8-sig", errors="replace").strip()
    except KubeRayError:
        if not user.token:
            raise
        token = ""
    if user.token_file and not (token or user.token):
        raise KubeRayError(f"the kubeconfig's tokenFile {user.token_file} is empty")
    return token or user.token
