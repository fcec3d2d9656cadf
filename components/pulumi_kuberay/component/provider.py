"""The settings of the Kubernetes provider, so that our own calls reach the cluster that it writes to."""

from collections.abc import Mapping

import pulumi
from pulumi.output import contains_unknowns

from ..objects import Json
from ..update.connection import ProviderSettings

CR_TYPE = "kubernetes:ray.io/v1:RayCluster"
_SETTINGS = {
    "kubeconfig": "kubeconfig",
    "context": "context",
    "cluster": "cluster",
    "namespace": "namespace",
    "render_yaml_to_directory": "renderYamlToDirectory",
    "cluster_identifier": "clusterIdentifier",
}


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
