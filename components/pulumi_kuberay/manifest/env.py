"""Renders environment variables."""

import re
from collections.abc import Mapping

from ..spec import SecretRef
from .objects import Json


def env_source(value: object) -> Json:
    """The `value` or `valueFrom` of a variable. A ready-made source passes through."""
    if isinstance(value, SecretRef):
        return {"valueFrom": {"secretKeyRef": {"name": value.secret, "key": value.key}}}
    return value if isinstance(value, dict) else {"value": value}


def from_label(label: str) -> Json:
    return {"valueFrom": {"fieldRef": {"fieldPath": f"metadata.labels['{label}']"}}}


def env_list(env: Mapping[str, object]) -> list[Json]:
    """Variables by name, except that each follows those that it refers to as `$(NAME)`.

    Pulumi's config does not keep the order of keys, so the order must not come from the input.
    """
    ordered: list[Json] = []
    seen: set[str] = set()
    pending = [(name, False) for name in sorted(env, reverse=True)]
    while pending:
        name, is_due = pending.pop()
        if is_due:
            ordered.append({"name": name, **env_source(env[name])})
        elif name in env and name not in seen:
            seen.add(name)
            value = env[name]
            needed = re.findall(r"\$\(([^()]+)\)", value) if isinstance(value, str) else []
            pending += [(name, True), *((other, False) for other in reversed(needed))]
    return ordered
