"""The settings of the Kubernetes provider, so that our own calls reach the cluster that it writes to."""

from dataclasses import dataclass
from typing import Any

import pulumi

from ..manifest.objects import Json
from ..manifest.stamps import digest

CR_TYPE = "kubernetes:ray.io/v1:RayCluster"
_SETTINGS = {
    "kubeconfig": "kubeconfig",
    "context": "context",
    "cluster": "cluster",
    "namespace": "namespace",
    "render_yaml_to_directory": "renderYamlToDirectory",
    "cluster_identifier": "clusterIdentifier",
}


@dataclass(frozen=True, repr=False)
class ProviderSettings:
    kubeconfig: str | None = None
    context: str | None = None
    cluster: str | None = None
    namespace: str | None = None
    render_yaml_to_directory: str | None = None
    cluster_identifier: str | None = None
    is_known: bool = True


async def read_settings(component: pulumi.Resource) -> ProviderSettings:
    provider: Any = component.get_provider(CR_TYPE)
    if provider is None:
        # `Config.get` warns about a secret, and a kubeconfig should be one.
        config = {name: pulumi.runtime.get_config(f"kubernetes:{key}") for name, key in _SETTINGS.items()}
        return ProviderSettings(**config)
    if not hasattr(provider, "kubeconfig"):
        return ProviderSettings(is_known=False)  # A reference to a provider of another program.
    # At preview a setting that is unset looks unknown. Only a provider that is new or replaced, and so has
    # no id yet, can have one that really is.
    values = {
        name: await output.future()
        for name in _SETTINGS
        if (output := getattr(provider, name, None)) is not None
    }
    is_known = bool(
        await provider.id.future() or values["kubeconfig"] or values.get("render_yaml_to_directory")
    )
    return ProviderSettings(**values, is_known=is_known)


@dataclass(frozen=True)
class Route:
    """How a provider reaches its cluster, in digests, as far as that decides whether Pulumi replaces."""

    source: str = ""
    """The kubeconfig's path and the context. Empty for the ambient kubeconfig, `text` for an inline one."""
    server: str = ""
    identifier: str = ""

    @classmethod
    def of(cls, settings: ProviderSettings, path: str | None, entry: Json) -> "Route":
        identifier = digest(settings.cluster_identifier) if settings.cluster_identifier else ""
        if not settings.kubeconfig:
            return cls(identifier=identifier)
        return cls(
            digest([path, settings.context, settings.cluster]) if path else "text", digest(entry), identifier
        )

    @classmethod
    def parse(cls, text: str | None) -> "Route":
        return cls(*(text or "").split(":")[:3])

    def __str__(self) -> str:
        return f"{self.source}:{self.server}:{self.identifier}"

    def replaces(self, old: "Route") -> bool:
        """The provider's own rule: another identifier, or else a new setting that leads to another server."""
        if self.identifier and old.identifier:
            return self.identifier != old.identifier
        is_new_setting = self.source == "text" or self.source != old.source
        return bool(self.source and old.source) and is_new_setting and self.server != old.server
