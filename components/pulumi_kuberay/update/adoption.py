"""Whether a component may take an object over, which it may not while anything else can still delete it."""

from collections.abc import Collection

from ..faults import KubeRayError
from ..k8s.client import Client, ForbiddenError
from ..k8s.informer import Source
from ..names import label_value_problem
from ..objects import Object, annotations_of, dig, namespaced_name, uid_of
from .observation import Observation
from .state import COMPONENTS, Owner, Records, holders_of, stack_of, type_of

_HELM_RELEASE = "kubernetes:helm.sh/v3:Release"
_LET_GO = "deploy once with retain_on_delete and then take it out of the program"


def check_unclaimed(seen: Observation) -> None:
    """Raise if another component of the program needs one of the same names."""
    request = seen.request
    for claim in seen.claims:
        if (first := request.program.claims.get(claim, request.urn)) != request.urn:
            *_, kind, name = claim
            raise KubeRayError(
                _declared_twice(seen.name, first)
                if kind == request.kind.name
                else f"name: {first} needs the Service {name} too; give one of them another name"
            )


def check_not_held(seen: Observation, live: Object, own_urns: Collection[str]) -> None:
    """Raise if the object is going, or if another resource of this stack has it."""
    request = seen.request
    if "deletionTimestamp" in live["metadata"]:
        finalizers = ", ".join(live["metadata"].get("finalizers", ()))
        raise KubeRayError(f"the {seen.name} is being deleted; finalizers left: {finalizers}")
    for holder in holders_of(request.program.state, request.kind.name, uid_of(live)):
        if holder in own_urns:
            continue
        is_component = type_of(holder).startswith(COMPONENTS)
        if is_component and holder not in (each.urn for each in request.program.leaving(request.member)):
            raise KubeRayError(_declared_twice(seen.name, holder))
        owner = Owner.of(live)
        take_over = _take_over(seen, owner.name if owner else stack_of(holder))
        steps = (
            f"{give_an_alias(request.urn, holder)}\nOr run {_let_go(holder)}, and {take_over}"
            if is_component
            else f"Take it out of the program, run `pulumi state delete '{holder}'`, and {take_over}"
        )
        raise KubeRayError(
            f"the {seen.name} already exists, and would be deleted along with {holder}.\n{steps}"
        )


def check_adoption(seen: Observation, api: Client, live: Object, records: Records) -> None:
    """Raise unless the component may take over an object that is not its own."""
    spec, owner, is_recorded = seen.request.spec, Owner.of(live), records.uid == uid_of(live)
    former: str | None = getattr(spec, "adopt_from", None)
    if is_recorded and owner and former != owner.name:
        raise KubeRayError(
            f"the {seen.name} is in this stack's state, "
            f"but {owner.urn} of {owner.name} has taken it over, and "
            "either would delete it.\nRemove it from one stack; for this one, "
            f"run {_let_go(seen.request.urn)}"
        )
    if not (former or getattr(spec, "adopt", False)):
        unproved = seen.connection.why_unproved
        where, whose = (
            f" at {api.server}" if unproved else "",
            f", which belongs to {owner.urn}" if owner else "",
        )
        if records.object and not is_recorded:
            unproved = unproved or "Pulumi knows another one, so check that this is the right server and name"
        fix = unproved or f"Choose another name, or {_take_over(seen)}"
        raise KubeRayError(
            f"a {seen.name} already exists{where}{whose}, and this resource did not make it. {fix}"
        )
    for reference in live["metadata"].get("ownerReferences", ()):
        if reference.get("controller"):
            raise KubeRayError(
                f"the {seen.name} is run by the {reference['kind']} {reference['name']}; manage that instead"
            )
    _check_helm(seen, api, live, former)
    _check_other_stack(seen, live, former)


def _check_helm(seen: Observation, api: Client, live: Object, former: str | None) -> None:
    """`helm uninstall` deletes what the stored release lists, whoever manages that by now."""
    release, namespace = (
        annotations_of(live).get(f"meta.helm.sh/release-{key}") for key in ("name", "namespace")
    )
    if not (release and namespace) or label_value_problem(release) or label_value_problem(namespace):
        return
    steps = [
        f"take {urn} out of the program, and run `pulumi state delete '{urn}'`"
        for urn, outputs in seen.request.program.state.items()
        if type_of(urn) == _HELM_RELEASE
        and (outputs.get("name"), outputs.get("namespace")) == (release, namespace)
    ]
    selector = f"owner=helm,name={release}"
    forget = f"run `kubectl delete secret -n {namespace} -l {selector}`"
    try:
        stored = Source("secrets", {"labelSelector": selector}).items(api.within(namespace))
        steps += (
            [forget]
            if any(dig(each, "metadata", "labels", "status") != "uninstalled" for each in stored)
            else []
        )
    except ForbiddenError:
        if former != f"helm/{release}":
            steps += [forget, f"write adopt_from: helm/{release}, since RBAC keeps us from checking that"]
    if steps:
        raise KubeRayError(
            f"the {seen.name} belongs to the Helm release {namespace}/{release}, "
            "whose uninstall would delete it. "
            f"To have the release forgotten, which stops no pod: {'; then '.join(steps)}"
        )


def _check_other_stack(seen: Observation, live: Object, former: str | None) -> None:
    request, owner = seen.request, Owner.of(live)
    managers = (entry.get("manager", "") for entry in live["metadata"].get("managedFields", ()))
    if owner is None and not any(each.startswith("pulumi-kubernetes") for each in managers):
        return
    stack = stack_of(owner.urn) if owner else former and "/".join(former.split("/")[:2])
    # Another backend may have a stack of our own name, so our own state proves nothing.
    holders = _holders_in(seen, stack, live) if stack and stack != stack_of(request.urn) else None
    if holders:
        raise KubeRayError(
            f"the {seen.name} is still in the state of the stack {stack}, which would delete it.\n"
            f"To move it here, first let go of it there: {_LET_GO}, or run {_let_go(holders[0])}"
        )
    if holders is None and not (former == owner.name if owner else former):
        whose = (
            f"belongs to {owner.urn}, in a state that cannot be read from here"
            if owner
            else "was made by Pulumi"
        )
        command = _let_go(owner.urn) if owner else "`pulumi state delete` on its resource"
        raise KubeRayError(
            f"the {seen.name} {whose}, and that stack may still delete it.\nFirst let go of it there: "
            f"{_LET_GO}, or run {command}.\n"
            f"Then name the former owner here: adopt_from: {owner.name if owner else 'PROJECT/STACK'}"
        )


def _holders_in(seen: Observation, stack: str, live: Object) -> list[str] | None:
    """None if that stack cannot be read, as one in another backend or under another passphrase cannot."""
    try:
        return list(holders_of(seen.request.program.read_state(stack), seen.request.kind.name, uid_of(live)))
    except KubeRayError:
        return None


def has_another_object(seen: Observation, recorded: Object) -> str:
    """After a failure, Pulumi would keep the old one's delete pending where no later run can see it."""
    return (
        f"the {seen.name} exists, and this resource still has {namespaced_name(recorded)}, "
        "which Pulumi would delete as it takes the other over.\n"
        "To leave that one running, first deploy it once more with retain_on_delete.\n"
        "To delete it, first deploy once without this resource"
    )


def give_an_alias(urn: str, former_urn: str) -> str:
    return (
        "If you renamed or moved that resource or its stack, give the new one an alias:\n"
        f'  aliases=["{former_urn}"]\n'
        f"If an update has recorded the new one already, first run {_let_go(urn)}"
    )


def _declared_twice(name: str, other: str) -> str:
    return (
        f"{other} declares the {name} too, and removing either would delete it. "
        "Give one another name, or remove it from the state"
    )


def _take_over(seen: Observation, former: str | None = None) -> str:
    if not hasattr(seen.request.spec, "adopt"):
        return f"delete the {seen.request.kind.name}, so that it is made anew"
    owner = Owner.of(seen.live or {})
    if owner and stack_of(owner.urn) == stack_of(seen.request.urn):
        former = owner.name
    return f"take it over with {f'adopt_from: {former}' if former else 'adopt: true'}"


def _let_go(urn: str) -> str:
    return (
        f"`pulumi state delete --target-dependents '{urn}'` (that forgets its dependents too, "
        "so a job among them would run again)"
    )
