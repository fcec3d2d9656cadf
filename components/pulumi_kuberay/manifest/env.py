"""Renders environment variables."""

import re
from collections.abc import Iterator, Mapping, Sequence

from ..faults import Fault, suggest
from ..objects import Json
from ..spec import SecretRef, ValueFrom
from .fields import FieldCheck, type_at


def env_source(value: object) -> Json:
    """The `value` or `valueFrom` of a variable. A ready-made source passes through."""
    if isinstance(value, SecretRef):
        return {"valueFrom": {"secretKeyRef": {"name": value.secret, "key": value.key}}}
    return value if isinstance(value, dict) else {"value": value}


def checked_source(value: object, path: str, check: FieldCheck) -> object:
    """A variable's value, with a `value_from` checked against the CRD and made a ready-made source."""
    if not isinstance(value, ValueFrom):
        return value
    kind = type_at("autoscalerOptions", "env", "valueFrom")
    return {"valueFrom": check.read(value.value_from, kind, f"{path}.value_from")}


def env_sources(env: Mapping[str, object], path: str, check: FieldCheck) -> Json:
    return {name: checked_source(value, f"{path}.{name}", check) for name, value in env.items()}


def from_label(label: str) -> Json:
    return {"valueFrom": {"fieldRef": {"fieldPath": f"metadata.labels['{label}']"}}}


def order_warnings(order: Sequence[str], env: Mapping[str, object], path: str) -> Iterator[Fault]:
    for number, name in enumerate(name for name in order if name not in env):
        # The search takes time, and a long list has more than a slip in it.
        fix = suggest(name, env) if env and number < 3 else "remove it"
        yield Fault(path, name, "is no variable of env", fix, warning=True)


def env_list(env: Mapping[str, object], order: Sequence[str] = ()) -> list[Json]:
    """The variables in `order`, then the others by name.

    One that is not in `order` moves ahead of any that refers to it as `$(NAME)`. Pulumi's config does not
    keep the order of keys, so the order must not come from the mapping.
    """
    ordered: list[Json] = []
    seen: set[str] = set()
    placed = set(order)
    pending = [(name, False) for name in reversed([*order, *sorted(env)])]
    while pending:
        name, is_due = pending.pop()
        if is_due:
            ordered.append({"name": name, **env_source(env[name])})
        elif name in env and name not in seen:
            seen.add(name)
            value = env[name]
            needed = re.findall(r"\$\(([^()]+)\)", value) if isinstance(value, str) else []
            pending += [(name, True), *((other, False) for other in reversed(needed) if other not in placed)]
    return ordered
