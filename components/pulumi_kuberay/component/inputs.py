"""Turns the Outputs and secrets in a spec into values that the pure core can render."""

import base64
import hashlib
import hmac
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pulumi

from ..faults import NO_VALUE, Fault, SpecError
from ..kinds.registry import KINDS, AnyRendered
from ..manifest.pools import PLURALS
from ..manifest.render import SECRET_KEY, secret_ref
from ..objects import UNKNOWN, Json, present
from ..spec import ConfigSecret
from ..spec.base import Location, Model
from ..spec.deferred import Deferred, find_deferred, missing_secret
from .sdk_compat import hide_from_dependents


@dataclass(frozen=True)
class Resolved:
    rendered: AnyRendered
    secrets: dict[str, str] = field(default_factory=dict, repr=False)
    """Secret values by their version."""
    dependencies: Sequence[pulumi.Resource] = ()
    first_versions: Sequence[str] = ()
    """The versions of the update that made the salt."""

    @property
    def companions(self) -> list[Json]:
        """With a Secret for each secret value, but not its data."""
        metadata = self.rendered.cr["metadata"]
        place = present(namespace=metadata.get("namespace"))
        names = (
            secret_ref(metadata["name"], UNKNOWN if UNKNOWN in version else version).secret
            for version in self.secrets
        )
        secrets = (
            {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, **place}, "version": version}
            for name, version in zip(names, self.secrets, strict=True)
        )
        return [*self.rendered.companions, *secrets]

    def data_of(self, secret: Json) -> pulumi.Output[Json]:
        """Not `stringData`, which the provider encodes only once the name is known, against a saved plan."""
        value = self.secrets[secret["version"]]
        encoded = pulumi.UNKNOWN if value == UNKNOWN else base64.b64encode(value.encode()).decode()
        return pulumi.Output.secret({SECRET_KEY: encoded})

    def resource_name_of(self, companion: Json) -> str:
        """With the version in its name, an old Secret outlasts the rollout, and a revert finds it.

        A saved plan has to know the name, and the preview of the first update has no salt. So those count.
        """
        if companion["kind"] in PLURALS and companion["metadata"]["name"] == UNKNOWN:
            return f"pool-{[each is companion for each in self.rendered.companions].index(True)}"
        if companion["kind"] != "Secret":
            return "namespace" if companion["kind"] == "Namespace" else str(companion["metadata"]["name"])
        version = companion["version"]
        if version in self.first_versions:
            return f"env-{self.first_versions.index(version) + 1}"
        return f"env-{version.replace(UNKNOWN, 'unknown')}"


def as_outputs(spec: Model, config: pulumi.Config) -> list[tuple[Deferred, pulumi.Output[Any]]]:
    """Each deferred value of a spec, with its Output. A config secret that is not set is refused."""
    found = [
        (
            each,
            _config_secret(config, each.value.config_secret)
            if isinstance(each.value, ConfigSecret)
            else each.value,
        )
        for each in find_deferred(spec)
    ]
    if missing := [missing_secret(each) for each, output in found if output is None]:
        raise SpecError(missing)
    return [(each, output) for each, output in found if output is not None]


def _config_secret(config: pulumi.Config, key: str) -> pulumi.Output[str] | None:
    """A `Config` puts its own namespace before any key, even one that has a namespace."""
    namespace, _, name = key.rpartition(":")
    return (pulumi.Config(namespace) if namespace else config).get_secret(name)


async def resolve(
    draft: AnyRendered,
    outputs: Sequence[tuple[Deferred, pulumi.Output[Any]]],
    parent: pulumi.Resource,
    name: str,
) -> Resolved:
    """`draft` is the spec rendered with every deferred value unknown."""
    if not outputs:
        return Resolved(draft)
    kind, cluster = KINDS[draft.cr["kind"]], draft.cr["metadata"]["name"]
    values: dict[Location, object] = {}
    hidden: dict[Location, str] = {}
    faults, dependencies = [], set()
    for each, output in outputs:
        value = await output.future() if await output.is_known() else UNKNOWN
        value = (
            int(value) if isinstance(value, float) and value.is_integer() else value
        )  # The engine has no ints.
        dependencies |= await output.resources()
        if not (each.must_be_secret or await output.is_secret()):
            values[each.location] = value
        elif not each.takes_secret:
            fix = "pass it through env, or use Output.unsecret if it is no secret"
            faults.append(
                Fault(each.path, NO_VALUE, f"is a secret, which would be stored in the {kind.name}", fix)
            )
        elif isinstance(value, str | int) and not isinstance(value, bool):
            hidden[each.location] = str(value)
        else:
            faults.append(
                Fault(each.path, NO_VALUE, "is a secret that is not text", "convert it with apply(str)")
            )
    if faults:
        raise SpecError(faults)
    versions, first = await _versions(hidden, name, parent) if hidden else ({}, [])
    values |= {
        location: secret_ref(cluster, UNKNOWN if UNKNOWN in version else version)
        for location, version in versions.items()
    }
    rendered = kind.render(draft.source, cluster, lambda each: values[each.location])
    by_version = {versions[location]: value for location, value in hidden.items()}
    return Resolved(rendered, by_version, list(dependencies), first)


async def _versions(
    hidden: Mapping[Location, str], name: str, parent: pulumi.Resource
) -> tuple[dict[Location, str], list[str]]:
    """Each value's HMAC under a salt that is kept encrypted, so that a Secret's name gives nothing away.

    The Stash has the salt, and after it the versions that it was first used for.
    """

    def under(salt: str) -> dict[Location, str]:
        same = {value: place for place, value in reversed(list(enumerate(hidden.values())))}
        return {
            location: f"{UNKNOWN}-{place if value == UNKNOWN else same[value]}"
            if UNKNOWN in (salt, value)
            else hmac.new(salt.encode(), value.encode(), hashlib.sha256).hexdigest()[:12]
            for place, (location, value) in enumerate(hidden.items())
        }

    fresh = UNKNOWN if pulumi.runtime.is_dry_run() else secrets.token_hex(16)
    record = "\n".join([fresh, *dict.fromkeys(under(fresh).values())])
    opts = pulumi.ResourceOptions(parent=parent, ignore_changes=["input"], protect=False)
    stash = pulumi.Stash(f"{name}-salt", input=pulumi.Output.secret(for_engine(record)), opts=opts)
    salt, *first = (await hide_from_dependents(stash, parent).output.future() or record).split("\n")
    return under(salt), first


def for_engine(value: Any) -> Any:
    """A rendered value with Pulumi's own unknown in place of ours, leaf by leaf."""
    if isinstance(value, str):
        return pulumi.UNKNOWN if UNKNOWN in value else value
    if isinstance(value, dict):
        return {key: for_engine(inner) for key, inner in value.items()}
    return [for_engine(inner) for inner in value] if isinstance(value, list) else value


def with_integers(value: Any) -> Any:
    """Pulumi hands every number back as a float."""
    if isinstance(value, dict):
        return {key: with_integers(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [with_integers(inner) for inner in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
