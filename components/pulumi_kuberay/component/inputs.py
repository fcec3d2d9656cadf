"""Turns the Outputs and secrets in a spec into values that the pure core can render."""

import hashlib
import hmac
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import pulumi

from ..faults import NO_VALUE, Fault, SpecError
from ..kinds.registry import KINDS, AnyRendered
from ..manifest.render import SECRET_KEY, secret_ref
from ..objects import UNKNOWN, Json
from ..spec import ConfigSecret
from ..spec.base import Location, Model
from ..spec.deferred import Deferred, find_deferred, missing_secret


@dataclass(frozen=True)
class Resolved:
    rendered: AnyRendered
    secrets: dict[str, str] = field(default_factory=dict, repr=False)
    """Secret values by their version."""
    dependencies: Sequence[pulumi.Resource] = ()

    def secret_objects(self) -> dict[str, Json]:
        metadata = self.rendered.cr["metadata"]
        place = {"namespace": metadata["namespace"]} if "namespace" in metadata else {}
        return {
            version: {
                "metadata": {"name": secret_ref(metadata["name"], version).secret, **place},
                "string_data": pulumi.Output.secret({SECRET_KEY: for_engine(value)}),
            }
            for version, value in self.secrets.items()
        }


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
    salt = await _salt(name, parent) if hidden else ""
    versions = {location: _version(salt, value) for location, value in hidden.items()}
    values |= {location: secret_ref(cluster, version) for location, version in versions.items()}
    rendered = kind.render(draft.source, cluster, lambda each: values[each.location])
    return Resolved(
        rendered, {versions[location]: value for location, value in hidden.items()}, list(dependencies)
    )


async def _salt(name: str, parent: pulumi.Resource) -> str:
    """A random value, kept encrypted, so that a Secret's name says nothing about its content."""
    fresh = UNKNOWN if pulumi.runtime.is_dry_run() else secrets.token_hex(16)
    opts = pulumi.ResourceOptions(parent=parent, ignore_changes=["input"], protect=False)
    stash = pulumi.Stash(f"{name}-salt", input=pulumi.Output.secret(for_engine(fresh)), opts=opts)
    return await stash.output.future() or fresh


def _version(salt: str, value: str) -> str:
    if UNKNOWN in (salt, value):
        return UNKNOWN
    return hmac.new(salt.encode(), value.encode(), hashlib.sha256).hexdigest()[:12]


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
