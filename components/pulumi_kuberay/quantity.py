"""Kubernetes resource quantities."""

import re
from decimal import Decimal
from functools import lru_cache

_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_BINARY = {"Ki": 10, "Mi": 20, "Gi": 30, "Ti": 40, "Pi": 50, "Ei": 60}
_QUANTITY = re.compile(r"(\+?(?:[0-9]+\.?[0-9]*|\.[0-9]+))(?:[eE]([-+]?[0-9]{1,2})|([KMGTPE]i|[numkMGTPE]?))")

MEBIBYTE = 2**20
GIBIBYTE = 2**30


def parse_quantity(value: object) -> Decimal | None:
    """The amount that a quantity stands for, or None if Kubernetes would not take it for one."""
    return None if isinstance(value, bool) else _amount(str(value))


@lru_cache
def _amount(text: str) -> Decimal | None:
    if not (match := _QUANTITY.fullmatch(text)):
        return None
    number, exponent, suffix = match.groups()
    if suffix in _BINARY:
        return Decimal(number) * (1 << _BINARY[suffix])
    return Decimal(number).scaleb(int(exponent) if exponent else _DECIMAL[suffix])


def quantity_problem(resource: str, value: object) -> tuple[str, str] | None:
    """What is wrong with an amount of a resource, and the fix."""
    amount, text = parse_quantity(value), str(value)
    if resource == "cpu":
        if amount is None or text[-1] in "ikMGTPE":
            return "is not an amount of CPU", "write cores (2, 0.5) or millicores (500m)"
        if amount * 1000 != int(amount * 1000):
            return "is finer than one millicore", "round it, as in 500m"
    elif resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-"):
        if amount is None:
            return "is not an amount of bytes", "write it as 512Mi or 16Gi"
        if text.endswith("m"):
            return "means thousandths of a byte", f"write {text[:-1]}Mi"
        if 0 < amount < 1_000_000:
            return f"means {amount:f} bytes", f"add a unit, as in {text.rstrip('Kki')}Gi"
    elif amount is None or amount != int(amount):
        return "is not a whole number", "Kubernetes hands out extended resources in whole units"
    return None
