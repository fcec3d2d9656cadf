"""One spelling for each meaning, so that equal specs compare and hash as equal.

The API server adds defaults, and the operator and Kueue respell what they write back. Revision stamps are
hashes of this form: any change here restarts users' pods.
"""

from decimal import Decimal
from typing import Any

from ..quantity import parse_quantity

_DEFAULTS = {"protocol": "TCP", "readOnly": False, "divisor": "0", "numOfHosts": 1, "priority": 0}
_QUANTITY_MAPS = ("limits", "requests", "overhead")
_TEXT_MAPS = ("labels", "annotations", "nodeSelector", "matchLabels", "rayStartParams")
# Being there, even empty, means something for these.
_MEANINGFUL_WHEN_EMPTY = ("labelSelector", "namespaceSelector", "podSelector", "headService", "networkPolicy")
_UNITS = (("Gi", 2**30), ("Mi", 2**20), ("G", 10**9), ("M", 10**6), ("", 1))


def normalise(value: Any, key: str = "") -> Any:
    """Part of a RayCluster without defaults and empty values, and with its quantities in one spelling."""
    if isinstance(value, list):
        return [normalise(item) for item in value]
    if not isinstance(value, dict):
        return _quantity(value) if key == "sizeLimit" else value
    if key in _QUANTITY_MAPS:
        return {name: _quantity(amount) for name, amount in value.items()}
    if key in _TEXT_MAPS:
        return dict(value)
    fields = ((name, normalise(inner, name)) for name, inner in value.items())
    return {name: inner for name, inner in fields if _says_something(name, inner)}


def _says_something(key: str, value: object) -> bool:
    if value is None or value in ("", [], {}):
        return value == {} and key in _MEANINGFUL_WHEN_EMPTY
    return key not in _DEFAULTS or _DEFAULTS[key] != value


def _quantity(value: object) -> object:
    amount = parse_quantity(value)
    if amount is None:
        return value
    for suffix, unit in _UNITS:
        if amount >= unit and amount == int(amount) and int(amount) % unit == 0:
            return f"{int(amount) // unit}{suffix}"
    return f"{Decimal(amount * 1000).normalize():f}m" if amount else "0"
