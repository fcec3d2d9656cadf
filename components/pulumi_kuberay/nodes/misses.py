"""The nearest miss: why today's nodes could not take the slices, even if they were empty."""

from collections import Counter
from collections.abc import Callable, Sequence

from ..faults import nearest
from ..objects import Json
from ..text import count
from .demand import Demand
from .inventory import Node
from .resources import describe
from .selectors import describe_taint, meets, meets_all, untolerated

_MOST_VALUES_SHOWN = 3


def nearest_miss(demand: Demand, slices: int, nodes: Sequence[Node]) -> str | None:
    """The first test that every node fails: labels, taints, size, and then their number."""
    if not (matching := [node for node in nodes if demand.matches(node.labels)]):
        return _missing_label(demand, nodes)
    if not (tolerated := [node for node in matching if not untolerated(node.taints, demand.tolerations)]):
        taint = untolerated(matching[0].taints, demand.tolerations) or {}
        return f"every node that matches has an untolerated taint, such as {describe_taint(taint)}"
    for name, amount in demand.requests.items():
        if (most := max(node.has(name) for node in tolerated)) < amount:
            asked, offered = describe(name, amount), describe(name, most)
            return f"a pod asks for {asked}, and no node that matches has more than {offered}"
        tolerated = [node for node in tolerated if node.has(name) >= amount]
    return _too_few(demand, slices, tolerated)


def _too_few(demand: Demand, slices: int, nodes: Sequence[Node]) -> str | None:
    key, places = demand.domain_key, Counter[str]()
    for node in nodes:
        if key is None or key in node.labels:
            places[node.labels.get(key or "", "")] += _places(node, demand)
    if not places:
        return f"no node that matches has the label {key}, which keeps a slice together"
    if key and (most := max(places.values())) < demand.hosts:
        return f"a slice has {demand.hosts} hosts, and the nodes with one value of {key} hold at most {most}"
    if (held := sum(map(demand.slices_in, places.values()))) >= slices:
        return None
    return (
        f"the nodes that match hold at most {held} of {count(slices, 'slice' if demand.hosts > 1 else 'pod')}"
    )


def _places(node: Node, demand: Demand) -> int:
    return min(node.has(name) // amount for name, amount in demand.requests.items())


def _missing_label(demand: Demand, nodes: Sequence[Node]) -> str:
    if not nodes or not demand.terms:
        return "no node matches"
    term = demand.terms[0]
    # An expression that no node meets comes first. Otherwise it is the one that rules out the last nodes.
    left = list(nodes)
    for expression in sorted(term, key=lambda each: any(_meeting(each, nodes))):
        if not (left := list(_meeting(expression, left))):
            break
    key = expression["key"]
    if not (labelled := [node for node in nodes if key in node.labels]):
        # A cloud's labels differ by a word, and that is no typing error.
        meant = nearest(
            key, {each for node in nodes for each in node.labels if abs(len(each) - len(key)) < 3}
        )
        return f"no node has the label {key}" + (f"; did you mean {meant}?" if meant else "")
    others = [each for each in term if each is not expression]
    labelled = _if_any(labelled, lambda node: meets_all(others, node.labels))
    labelled = _if_any(labelled, lambda node: _places(node, demand) > 0)
    values = Counter(node.labels[key] for node in labelled).most_common(_MOST_VALUES_SHOWN)
    found = ", ".join(f"{number} {'has' if number == 1 else 'have'} {value}" for value, number in values)
    which = "no node that matches otherwise" if any(_meeting(expression, nodes)) else "no node"
    return f"{which} {_wanted(expression)}; {found} (label {key})"


def _meeting(expression: Json, nodes: Sequence[Node]) -> list[Node]:
    return [node for node in nodes if meets(expression, node.labels.get(expression["key"]))]


def _if_any(nodes: list[Node], test: Callable[[Node], bool]) -> list[Node]:
    return list(filter(test, nodes)) or nodes


def _wanted(expression: Json) -> str:
    values = expression.get("values") or ()
    if expression["operator"] == "In":
        return f"has {' or '.join(values)}"
    return f"meets {' '.join([expression['operator'], *values])}"


def lack_of_room(demand: Demand, suited: Sequence[Node], pods: int) -> str:
    """For nodes that could take a slice if they were empty."""
    nodes = f"{count(len(suited), 'node')} that could take them"
    if not any(node.is_open for node in suited):
        return f"none of the {nodes} is ready and uncordoned"
    if demand.unjudged:
        return f"we cannot judge their {' and '.join(demand.unjudged)}"
    whole = ", in whole slices" if demand.domain_key else ""
    return f"there may be no room for {count(pods, 'pod')} on the {nodes}{whole}"
