"""The server that we take to be the provider's."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from ..faults import KubeRayError
from ..k8s.client import Client
from ..k8s.kubeconfig import kubeconfig_path, load_kubeconfig
from ..objects import UNKNOWN
from .provider import ProviderSettings, Route

_SECONDS_FOR_A_FIRST_ANSWER = 5
_INLINE_DOUBT = (
    "An inline program cannot see the env_vars of its workspace, so its provider may reach another server. "
    "Set kubernetes:kubeconfig in the stack's config, which both read"
)


@dataclass(frozen=True)
class Connection:
    namespace: str | None
    route: Route | None = None
    """None while the provider's settings are unknown."""
    api: Client | None = None
    """None if the cluster cannot be read."""
    error: KubeRayError | None = None
    doubt: str | None = None
    """Why this may not be the provider's server, and what to do about it."""
    address: str | None = None
    """The server's host and port, unless they come from a kubeconfig's text, which may be a secret."""

    def failed(self, error: KubeRayError) -> "Connection":
        message = f"{error}. {self.doubt}" if self.doubt else str(error)
        return Connection(self.namespace, self.route, None, KubeRayError(message), self.doubt)


def connect(namespace: str | None, settings: ProviderSettings, *, is_inline: bool) -> Connection:
    """Never raises: it runs under `destroy --run-program` too, which an unreadable cluster must not stop."""
    namespace = namespace or settings.namespace
    if not settings.is_known:
        return Connection(namespace)
    doubt = _INLINE_DOUBT if is_inline and not settings.kubeconfig else None
    try:
        loaded = load_kubeconfig(settings.kubeconfig, settings.context, settings.cluster)
        path, namespace = kubeconfig_path(settings.kubeconfig or ""), namespace or loaded.namespace
        route = Route.of(settings, path, loaded.cluster)
        api = None if namespace == UNKNOWN else Client(loaded, namespace, _SECONDS_FOR_A_FIRST_ANSWER)
    except KubeRayError as error:
        return Connection(namespace, doubt=doubt).failed(error)
    address = urlsplit(loaded.server).netloc.rpartition("@")[2] if path or not settings.kubeconfig else None
    return Connection(namespace, route, api, None, doubt, address)
