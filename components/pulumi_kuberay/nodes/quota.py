"""Which of Kueue's flavors a group can get. What others use now is left out, since they may finish."""

from dataclasses import replace

from ..objects import Json, Object
from .demand import Demand
from .inventory import Queue
from .resources import amounts_of, describe
from .selectors import as_expressions, describe_taint, meets_all, untolerated


def admitted(demand: Demand, slices: int, queue: Queue) -> Demand | str:
    """The demand with what the first possible flavors add to it, or why Kueue would never admit it."""
    flavors = {flavor["metadata"]["name"]: flavor.get("spec") or {} for flavor in queue.flavors}
    spec = queue.cluster_queue["spec"]
    has_cohort = bool(spec.get("cohortName") or spec.get("cohort"))
    for group in spec.get("resourceGroups") or ():
        if demand.requests.keys().isdisjoint(group["coveredResources"]):
            continue
        objections = {
            quota["name"]: _mismatch(flavors.get(quota["name"], {}), demand)
            or _over_quota(quota, demand, slices, has_cohort=has_cohort)
            for quota in group["flavors"]
        }
        if (name := next((name for name, why in objections.items() if not why), None)) is None:
            listed = "; ".join(f"{name} {why}" for name, why in objections.items())
            return f"the ClusterQueue {queue.cluster_queue['metadata']['name']} cannot admit them ({listed})"
        demand = _with_flavor(demand, flavors.get(name, {}))
    return demand


def _mismatch(flavor: Json, demand: Demand) -> str | None:
    """Kueue compares only the labels that the flavor has."""
    labels = flavor.get("nodeLabels") or {}
    if not any(meets_all((each for each in term if each["key"] in labels), labels) for term in demand.terms):
        return f"is for nodes with {', '.join(f'{key}={value}' for key, value in labels.items())}"
    taint = untolerated(flavor.get("nodeTaints") or (), _with_flavor(demand, flavor).tolerations)
    return f"has the taint {describe_taint(taint)}" if taint else None


def _over_quota(quota: Object, demand: Demand, slices: int, *, has_cohort: bool) -> str | None:
    for each in quota["resources"]:
        if has_cohort and "borrowingLimit" not in each:
            continue
        name = each["name"]
        most = sum(amounts_of({key: each.get(key, 0) for key in ("nominalQuota", "borrowingLimit")}).values())
        if (asked := demand.requests.get(name, 0) * demand.hosts * slices) > most:
            return f"allows {describe(name, most)}, and they ask for {describe(name, asked)}"
    return None


def _with_flavor(demand: Demand, flavor: Json) -> Demand:
    added = as_expressions(flavor.get("nodeLabels"))
    tolerations = [*demand.tolerations, *flavor.get("tolerations", ())]
    return replace(demand, terms=[[*term, *added] for term in demand.terms], tolerations=tolerations)
