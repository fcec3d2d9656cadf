"""Label selectors, node selectors and tolerations, read as Kubernetes reads them."""

import operator
import re
from collections.abc import Iterable, Mapping, Sequence

from ..objects import Json, Object

Labels = Mapping[str, str]

# The last two are Karpenter's.
_COMPARISONS = {"Gt": operator.gt, "Lt": operator.lt, "Gte": operator.ge, "Lte": operator.le}


def as_expressions(labels: Labels | None) -> list[Json]:
    return [{"key": key, "operator": "In", "values": [value]} for key, value in (labels or {}).items()]


def meets(expression: Object, value: str | None) -> bool:
    """Whether a label's value meets an expression. None stands for a label that is not there."""
    kind: str = expression["operator"]
    values = expression.get("values") or ()
    if kind in ("In", "NotIn"):
        return (value in values) == (kind == "In")
    if kind in ("Exists", "DoesNotExist"):
        return (value is not None) == (kind == "Exists")
    numbers = [int(each) for each in (value or "", *values) if re.fullmatch(r"[-+]?[0-9]{1,18}", each)]
    return kind in _COMPARISONS and len(numbers) == 2 and _COMPARISONS[kind](*numbers)


def meets_all(expressions: Iterable[Object], labels: Labels) -> bool:
    return all(meets(each, labels.get(each["key"])) for each in expressions)


def selects(selector: Object | None, labels: Labels) -> bool:
    """An empty label selector selects everything, and an absent one nothing."""
    if selector is None:
        return False
    return meets_all(
        [*as_expressions(selector.get("matchLabels")), *selector.get("matchExpressions", ())], labels
    )


def untolerated(taints: Iterable[Object], tolerations: Sequence[Object]) -> Object | None:
    """The first taint that keeps a pod away."""
    strict = (taint for taint in taints if taint["effect"] != "PreferNoSchedule")
    return next((taint for taint in strict if not any(_tolerates(each, taint) for each in tolerations)), None)


def describe_taint(taint: Object) -> str:
    return "=".join(filter(None, (taint["key"], taint.get("value"))))


def _tolerates(toleration: Object, taint: Object) -> bool:
    if any(toleration.get(field) not in (None, "", taint[field]) for field in ("key", "effect")):
        return False
    kind = toleration.get("operator") or "Equal"
    return kind == "Exists" or (kind == "Equal" and toleration.get("value", "") == taint.get("value", ""))
