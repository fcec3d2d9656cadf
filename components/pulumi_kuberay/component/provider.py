"""The settings of the Kubernetes provider, so that our own calls reach the cluster that it writes to."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pulumi
from pulumi.output import contains_unknowns

from ..manifest.revision import digest
from ..objects import Json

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
    kubeconfig: str | Mapping[str, Any] | None = None
    context: str | None = None
    cluster: str | None = None
    namespace: str | None = None
    render_yaml_to_directory: str | None = None
    cluster_identifier: str | None = None
    is_known: bool = True


async def read_settings(component: pulumi.Resource) -> ProviderSettings:
    provider = component.get_provider(CR_TYPE)
    if provider is None:
        # `Config.get` would warn about a secret, which a kubeconfig should be.
        values: Json = {
            name: pulumi.runtime.get_config(f"kubernetes:{key}") for name, key in _SETTINGS.items()
        }
        return ProviderSettings(**values)
    # The Provider object resolves no attribute of more than one word, and shows an unset one as unknown.
    # Reading its state from the engine has neither flaw, and works for a provider of another program too.
    opts = pulumi.ResourceOptions(urn=await provider.urn.future())
    state = pulumi.CustomResource(
        "pulumi:providers:kubernetes", "settings", dict.fromkeys(_SETTINGS.values()), opts
    )
    values = {name: await getattr(state, key).future(with_unknowns=True) for name, key in _SETTINGS.items()}
    known: Json = {name: value for name, value in values.items() if isinstance(value, str | Mapping)}
    return ProviderSettings(**known, is_known=not contains_unknowns(values))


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
