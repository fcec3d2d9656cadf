"""Whose object it is: ours, one to adopt, or one to leave alone. This holds for every kind."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ..faults import KubeRayError
from ..manifest.revision import PREFIX
from ..objects import Object, annotations_of, namespaced_name

OWNER = f"{PREFIX}owner"
ADOPTION_NOTE = "The cluster is adopted. Pods that match are stamped in place."


@dataclass(frozen=True)
class Record:
    """An object as a stack's state has it."""

    owner: str
    """The URN of the component that holds it."""
    object: Object
    is_declared: bool = True
    """False if the program no longer declares that component, so that Pulumi will delete the object."""

    @property
    def uid(self) -> str:
        return str(self.object["metadata"].get("uid"))


@dataclass(frozen=True)
class Claim:
    """A component that wants an object, and what is known of the others that may have it."""

    kind: str
    owner: str
    """The component's URN."""
    adopt: bool
    former_owners: Collection[str] | None
    """The URNs that the component has had, its own included. None for a component that is new."""
    records: Sequence[Record] | None = None
    """This stack's objects of that kind; None if its state was not read."""
    doubt: str | None = None
    """Why the object may be on another server than the provider's, and what to do about it."""
    server: str | None = None

    @property
    def record(self) -> Record | None:
        """The component's own, which an alias may have yet to move from an older URN."""
        owners = {self.owner, *(self.former_owners or ())}
        return next((record for record in self.records or () if record.owner in owners), None)

    def holder(self, live: Object) -> Record | None:
        """This stack's record of that very object, under any component."""
        found = [record for record in self.records or () if record.uid == live["metadata"]["uid"]]
        return min(found, key=lambda record: record.owner == self.owner, default=None)


def owner_of(live: Object) -> str | None:
    owner: str | None = annotations_of(live).get(OWNER)
    return owner


def is_ours(claim: Claim, live: Object) -> bool:
    holder = claim.holder(live)
    is_held_by_another = holder is not None and holder.owner != claim.owner and holder.is_declared
    return owner_of(live) in (claim.former_owners or ()) and not is_held_by_another


def check_adoption(claim: Claim, live: Object, *, is_in_another_stack: bool) -> None:
    """Raise unless the component may take over an object that is not its own."""
    name, owner, holder = f"{claim.kind} {namespaced_name(live)}", owner_of(live), claim.holder(live)
    if holder and holder.owner != claim.owner:
        raise KubeRayError(
            claimed_twice(name, holder.owner) if holder.is_declared else _renamed(name, claim, holder.owner)
        )
    if holder and owner:
        raise KubeRayError(
            f"the {name} is in this stack's state, but {owner} has taken it over, "
            "and either would delete it. "
            f"Remove it from one stack; for this one, run {_release(claim.owner)}"
        )
    if claim.records is None and owner and owner != claim.owner:
        raise KubeRayError(
            f"the {name} belongs to {owner}, and this stack's state cannot be read to tell whether that is "
            "this resource under another name. If it is, give the new one an alias; if not, try again"
        )
    if not claim.adopt:
        whose = f", which belongs to {owner}" if owner else ""
        where = f" at {claim.server}" if claim.doubt else ""
        found = f"a {name} already exists{where}{whose}, and this resource did not make it"
        if claim.doubt or (claim.record and not holder):
            fix = claim.doubt or "Pulumi knows another of that name, so check that this is the right server"
            raise KubeRayError(f"{found}. {fix}")
        raise KubeRayError(f"{found}. Choose another name, or {_take_over(claim)}")
    if owner and is_in_another_stack:
        raise KubeRayError(
            f"the {name} is still in the state of another stack, which would delete it. "
            f"To move it here, first run in that stack {_release(owner)}"
        )
    for reference in live["metadata"].get("ownerReferences", ()):
        if reference.get("controller"):
            raise KubeRayError(
                f"the {name} is run by the {reference['kind']} {reference['name']}; manage that instead"
            )


def check_not_deleted(kind: str, live: Object) -> None:
    if "deletionTimestamp" in live["metadata"]:
        finalizers = ", ".join(live["metadata"].get("finalizers", ()))
        raise KubeRayError(
            f"the {kind} {namespaced_name(live)} is being deleted; finalizers left: {finalizers}"
        )


def predecessors(claim: Claim) -> list[Record]:
    """A component with no object yet may be a rename of any whose object Pulumi is about to delete."""
    return [] if claim.record else [record for record in claim.records or () if not record.is_declared]


def looks_renamed(claim: Claim, predecessor: Record) -> str:
    return (
        f"{predecessor.owner} leaves the program as this resource joins it, and Pulumi deletes its "
        f"{claim.kind} {namespaced_name(predecessor.object)} once the new one is ready. "
        f"{_keep_it(claim, predecessor.owner)}"
    )


def claimed_twice(name: str, other: str) -> str:
    return (
        f"{other} declares the {name} too, and removing either would delete it. "
        "Give one another name, or remove it from the state"
    )


def _renamed(name: str, claim: Claim, old_owner: str) -> str:
    return (
        f"the {name} already exists, and would be deleted along with {old_owner}. "
        f"{_keep_it(claim, old_owner)}. Or run {_release(old_owner)}, and {_take_over(claim)}"
    )


def _take_over(claim: Claim) -> str:
    if claim.kind == "RayJob":
        return "delete the RayJob, so that the job runs anew"
    return "take it over with adopt: true"


def _keep_it(claim: Claim, old_owner: str) -> str:
    return (
        "If you renamed or moved that resource or its stack, give the new one an alias: "
        f'aliases=["{old_owner}"]. '
        f"If an update has recorded the new one already, first run {_release(claim.owner)}"
    )


def _release(owner: str) -> str:
    return f"`pulumi state delete --target-dependents '{owner}'`"
