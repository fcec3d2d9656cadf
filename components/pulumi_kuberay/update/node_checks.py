"""The preflight checks that are about nodes: the fit of new pods, their pools, and disruption budgets."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from ..accelerators import count_chips
from ..k8s.errors import ApiError, ForbiddenError, NotServedError
from ..k8s.informer import Source
from ..manifest import kueue
from ..manifest.pools import PLURALS, TAINT
from ..manifest.raycluster import GroupSpec, group_specs_of
from ..nodes import Fit, Starts, fit
from ..nodes.selectors import selects, untolerated
from ..objects import UNKNOWN, Json, Object, dig
from ..plan.nodes import pools_of, pools_that_go
from ..plan.preflight import Problem, trial_pod
from ..plan.successors import Placements, Succession, demand_of
from .inventory import read_inventory

if TYPE_CHECKING:
    from .preflight import Findings, Trial


def check_fit(trial: "Trial", findings: "Findings") -> None:
    """Each slice that starts can get its nodes. One that fits where its predecessor ran needs no read."""
    if trial.cluster is None or not (asking := list(_asking(trial, trial.cluster, findings))):
        return
    pools = [each for each in trial.companions if each["kind"] in PLURALS]
    is_at_stake = any(succession for _, _, succession in asking)
    inventory = read_inventory(trial.api, kueue.queue_of(trial.cluster), pools, with_pods=is_at_stake)
    for group, starts, succession in sorted(asking, key=lambda each: each[2] is None):
        answer = fit(starts, inventory)
        _note(trial, findings, group.name, succession, answer)
        if inventory.pods is not None and answer.answer == "yes":
            gone = {uid for uids in starts.freed for uid in uids} if starts.together else set()
            staying = (pod for pod in inventory.pods if pod.uid not in gone)
            inventory = replace(inventory, pods=[*staying, *answer.pods])


def _asking(
    trial: "Trial", cluster: Object, findings: "Findings"
) -> Iterator[tuple[GroupSpec, Starts, Succession | None]]:
    successions = {each.group: each for each in trial.successions}
    placements = Placements(trial.old_cluster, cluster) if trial.old_cluster else None
    growing = {change.group for change in trial.plan.changes if change.starts and change.action != "restart"}
    for group in trial.starting:
        demand, each = (
            demand_of(cluster, group, findings.admitted.get(group.name)),
            successions.get(group.name),
        )
        if each and placements and placements.has_moved(group, each.predecessor):
            freed = [[pod.uid for pod in hosts] for hosts in each.stopping]
            old = placements.of_running(each.predecessor)
            yield group, Starts(demand, each.slices, freed, old, together=each.why_first is not None), each
        elif not each and (
            group.name in growing or not placements or placements.has_moved(group, group.name)
        ):
            yield group, Starts(demand, max(group.replicas, 1)), None


def _note(
    trial: "Trial", findings: "Findings", group: str, succession: Succession | None, answer: Fit
) -> None:
    if answer.answer == "yes":
        return
    if succession or answer.lacks_nodes:
        findings.misses[group] = answer.why
    if answer.answer == "no" and (succession or any(pod.group == group for pod in trial.stops)):
        findings.problems.append(Problem(group, answer.why, may_be_created=trial.may_get_nodes))
    elif succession and succession.why_first and trial.refuses:
        why = (
            f"no new pod can start before the old ones stop, because {succession.why_first}. "
            f"And we cannot tell whether they get nodes: {answer.why}"
        )
        findings.problems.append(Problem(group, why, may_be_created=trial.may_get_nodes))
    elif succession and trial.refuses:
        findings.successor_first.add(group)
        findings.notes.append(f"{group}: no pod stops until a new one is ready, because {answer.why}")
    elif succession or answer.lacks_nodes:
        verb = "will" if answer.answer == "no" else "may"
        findings.warnings.append(f"New pods {verb} stay Pending. {group}: {answer.why}")


def check_pools(trial: "Trial", findings: "Findings") -> None:
    """No pod stays on a pool that goes, and each new pool can be made and can launch useful nodes."""
    going, stopping = (
        pools_that_go(trial.old_cluster, trial.cluster, trial.pods),
        {p.uid for p in trial.stops},
    )
    left = (pod for pod in trial.pods if pod.node_pool in going and pod.running and not pod.terminating)
    pod = next((pod for pod in left if pod.uid not in stopping), None)
    if pod and trial.plan.cluster != "suspend":
        findings.denial = (
            f"{pod.group}: the update leaves its pods on the pool {pod.node_pool}, which Pulumi would "
            "delete with its nodes. Let the group roll, with an update.strategy other than manual"
        )
        return
    new = pools_of(trial.cluster) - pools_of(trial.old_cluster)
    for pool in trial.companions:
        if pool["kind"] in PLURALS and pool["metadata"]["name"] in new and UNKNOWN not in str(pool):
            _try_pool(trial, findings, pool)


def _try_pool(trial: "Trial", findings: "Findings", pool: Json) -> None:
    kind, name = pool["kind"], pool["metadata"]["name"]
    group = next(
        each
        for each in group_specs_of(trial.cluster or {})
        if name in each.pod.get("nodeSelector", {}).values()
    )
    try:
        trial.api.try_create(PLURALS[kind], pool)
    except NotServedError:
        findings.problems.append(Problem(group.name, f"its node_pool is a {kind}, which this cluster lacks"))
        return
    except ApiError as error:
        if error.is_passing:
            raise
        if error.status != 409:  # An interrupted update has made it.
            findings.denial = f"{group.name}: the API server would refuse its {kind}: {error}"
            return
    if reference := dig(pool, "spec", "template", "spec", "nodeClassRef"):
        with contextlib.suppress(ForbiddenError, NotServedError):
            if not trial.api.exists(f"{reference['kind'].lower()}es", reference["name"]):
                why = f"the {reference['kind']} {reference['name']} does not exist"
                findings.problems.append(Problem(group.name, why))
        findings.warnings += _daemon_sets_kept_off(trial, group, name)


def _daemon_sets_kept_off(trial: "Trial", group: GroupSpec, pool: str) -> Iterator[str]:
    """Without its device plugin, a node never offers its chips."""
    resource, taint = count_chips(group.limits)[0], {"key": TAINT, "value": pool, "effect": "NoSchedule"}
    for each in Source("daemonsets", {}, optional=True).items(trial.api.everywhere()) if resource else ():
        tolerations = dig(each, "spec", "template", "spec", "tolerations") or ()
        if any(item.get("key") == resource for item in tolerations) and untolerated([taint], tolerations):
            yield (
                f"The DaemonSet {each['metadata']['namespace']}/{each['metadata']['name']} will not run on "
                f"the nodes of {group.name}. If they need it, have it tolerate the taint {TAINT}"
            )


def check_budgets(trial: "Trial", findings: "Findings") -> None:
    """A budget holds back evictions, and we delete. So it only gets a note, and needs no right."""
    if not (trial.stops and (old := trial.old_cluster)):
        return
    stopping = {pod.group for pod in trial.stops}
    labels = {
        group.name: trial_pod(old, group)["metadata"]["labels"]
        | {"app.kubernetes.io/created-by": "kuberay-operator"}
        for group in group_specs_of(old)
        if group.name in stopping
    }
    api = trial.api.within(old["metadata"].get("namespace") or trial.api.namespace)
    for budget in Source("poddisruptionbudgets", {}, optional=True).items(api):
        if covered := [name for name, own in labels.items() if selects(budget["spec"].get("selector"), own)]:
            findings.notes.append(
                f"The PodDisruptionBudget {budget['metadata']['name']} covers pods of {', '.join(covered)} "
                "that stop. It holds back evictions only, and not this update."
            )
