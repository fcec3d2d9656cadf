"""The server that we take to be the provider's."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urlsplit

from ..faults import KubeRayError
from ..k8s.client import Client
from ..k8s.kubeconfig import kubeconfig_path, load_kubeconfig
from ..manifest.revision import digest
from ..objects import UNKNOWN, Json

_SECONDS_FOR_A_FIRST_ANSWER = 5
_INLINE_PROGRAM = (
    "An inline program cannot see the env_vars of its workspace, so its provider may reach another server. "
    "Set kubernetes:kubeconfig in the stack's config, which both read"
)


@dataclass(frozen=True, repr=False)
class ProviderSettings:
    kubeconfig: str | Mapping[str, Any] | None = None
    context: str | None = None
    cluster: str | None = None
    namespace: str | None = None
    render_yaml_to_directory: str | None = None
    cluster_identifier: str | None = None
    is_known: bool = True


@dataclass(frozen=True)
class ProviderIdentity:
    """Digests of the settings by which Pulumi decides whether to replace a provider."""

    source: str = ""
    """The kubeconfig's path and the context. Empty for the ambient kubeconfig, `text` for an inline one."""
    server: str = ""
    identifier: str = ""

    @classmethod
    def of(cls, settings: ProviderSettings, path: str | None, entry: Json) -> "ProviderIdentity":
        identifier = digest(settings.cluster_identifier) if settings.cluster_identifier else ""
        if not settings.kubeconfig:
            return cls(identifier=identifier)
        source = digest([path, settings.context, settings.cluster]) if path else "text"
        return cls(source, digest(entry), identifier)

    @classmethod
    def parse(cls, text: str | None) -> "ProviderIdentity":
        return cls(*(text or "").split(":")[:3])

    def __str__(self) -> str:
        return f"{self.source}:{self.server}:{self.identifier}"

    def replaces(self, old: "ProviderIdentity") -> bool:
        """The provider's own rule: another identifier, or else a new setting that leads to another server."""
        if self.identifier and old.identifier:
            return self.identifier != old.identifier
        is_new_setting = self.source == "text" or self.source != old.source
        return bool(self.source and old.source) and is_new_setting and self.server != old.server

    def differs_from(self, old: "ProviderIdentity") -> bool:
        """Whether Pulumi sees a change. It does not see an edit inside a kubeconfig's file."""
        return self.replaces(old) or replace(self, server="") != replace(old, server="")


@dataclass(frozen=True)
class Connection:
    namespace: str | None
    provider: ProviderIdentity | None = None
    """None while the provider's settings are unknown."""
    api: Client | None = None
    """None if the cluster cannot be read."""
    error: KubeRayError | None = None
    why_unproved: str | None = None
    """Why this may not be the provider's server, and what to do about it."""
    address: str | None = None
    """The server's host and port, unless they come from a kubeconfig's text, which may be a secret."""
    address_digest: str | None = None

    def failed(self, error: KubeRayError) -> "Connection":
        message = f"{error}. {self.why_unproved}" if self.why_unproved else str(error)
        return replace(self, api=None, error=KubeRayError(message))

    def is_server_of(self, record: Mapping[str, Any]) -> bool | None:
        """Whether a Stash's record was made on this server. None if it does not say."""
        recorded = record.get("server_digest") or (record.get("server") and digest(record["server"]))
        if recorded and self.address_digest:
            return bool(recorded == self.address_digest)
        entry = ProviderIdentity.parse(record.get("route")).server
        return True if entry and self.provider and entry == self.provider.server else None


def connect(namespace: str | None, settings: ProviderSettings, *, is_inline: bool) -> Connection:
    """Never raises: it runs under `destroy --run-program` too, which an unreadable cluster must not stop."""
    namespace = namespace or settings.namespace
    if not settings.is_known:
        return Connection(namespace)
    why_unproved = _INLINE_PROGRAM if is_inline and not settings.kubeconfig else None
    try:
        loaded = load_kubeconfig(settings.kubeconfig, settings.context, settings.cluster)
        path, namespace = kubeconfig_path(settings.kubeconfig or ""), namespace or loaded.namespace
        provider = ProviderIdentity.of(settings, path, loaded.cluster)
        api = None if namespace == UNKNOWN else Client(loaded, namespace, _SECONDS_FOR_A_FIRST_ANSWER)
    except KubeRayError as error:
        return Connection(namespace, why_unproved=why_unproved).failed(error)
    address = urlsplit(loaded.server).netloc.rpartition("@")[2]
    shown = address if path or not settings.kubeconfig else None
    return Connection(namespace, provider, api, None, why_unproved, shown, digest(address))
