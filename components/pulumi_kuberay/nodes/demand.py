"""What one slice asks of the nodes."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..manifest.kueue import DOMAIN as KUEUE
from ..manifest.normalise import normalise
from ..manifest.placement import REQUIRED
from ..manifest.raycluster import REPLICA_NAME
from ..objects import Json, Object, dig, present
from .resources import Amounts, requests_of
from .selectors import Labels, as_expressions, meets_all

NODE_NAME = "metadata.name"
"""The one field by which a pod can select nodes. Here it counts as a label."""


@dataclass(frozen=True)
class Demand:
    labels: Labels
    """The pods' own."""
    terms: Sequence[Sequence[Json]]
    """A node must meet every expression of one term. Each term holds the node selector too."""
    tolerations: Sequence[Json]
    requests: Amounts
    """Of one pod."""
    hosts: int = 1
    domain_key: str | None = None
    """The node label in which the hosts must agree."""
    apart: Json | None = None
    """The label selector of the pods that may not share their domain."""
    unjudged: Json | None = None
    """The other fields that limit where the pods run."""
    runtime_class: str | None = None
    """Admission turns it into selectors and requests, so it matters only between two templates."""

    @classmethod
    def of(cls, pod: Object, hosts: int = 1) -> "Demand":
        spec = pod["spec"]
        together, near = _own_and_other(spec, "podAffinity", "matchLabelKeys")
        key = together["topologyKey"] if together else None
        apart, far = _own_and_other(spec, "podAntiAffinity", "mismatchLabelKeys")
        if apart and apart["topologyKey"] != key:
            far, apart = [apart, *far], None
        spread = spec.get("topologySpreadConstraints") or ()
        unjudged = present(
            podAffinity=near,
            podAntiAffinity=far,
            topologySpreadConstraints=[c for c in spread if c.get("whenUnsatisfiable") == "DoNotSchedule"],
            resourceClaims=[claim["name"] for claim in spec.get("resourceClaims") or ()],
            schedulingGates=[g for g in spec.get("schedulingGates") or () if not g["name"].startswith(KUEUE)],
            schedulerName=None
            if spec.get("schedulerName") == "default-scheduler"
            else spec.get("schedulerName"),
            nodeName=spec.get("nodeName"),
        )
        return cls(
            labels=dig(pod, "metadata", "labels") or {},
            terms=_terms(spec),
            tolerations=normalise(list(spec.get("tolerations") or ())),
            requests=requests_of(spec),
            hosts=hosts,
            domain_key=key,
            apart=apart.get("labelSelector") if apart else None,
            unjudged=normalise(unjudged) or None,
            runtime_class=spec.get("runtimeClassName"),
        )

    def matches(self, labels: Labels) -> bool:
        return any(meets_all(term, labels) for term in self.terms)

    def slices_in(self, places: int) -> int:
        """How many slices a domain holds that has room for so many pods."""
        return min(places // self.hosts, 1) if self.apart else places // self.hosts

    def asks_no_more_than(self, other: "Demand") -> bool:
        """Whether a slice fits wherever one of `other` ran."""
        return (
            all(any(all(each in old for each in new) for new in self.terms) for old in other.terms)
            and all(each in self.tolerations for each in other.tolerations)
            and all(amount <= other.requests.get(name, 0) for name, amount in self.requests.items())
            and self.hosts <= other.hosts
            and self.domain_key in (None, other.domain_key)
            and self.apart in (None, other.apart)
            and self.unjudged in (None, other.unjudged)
            and self.runtime_class == other.runtime_class
        )


def _terms(spec: Object) -> list[list[Json]]:
    selector = as_expressions(spec.get("nodeSelector"))
    terms = dig(spec, "affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms")
    if terms is None:
        return [selector]
    listed = ([*term.get("matchExpressions", ()), *term.get("matchFields", ())] for term in terms)
    return [[*selector, *term] for term in listed if term]  # An empty term matches no node.


def _own_and_other(spec: Object, kind: str, keys: str) -> tuple[Json | None, list[Json]]:
    """Among a pod's required terms, the one that is about its slice, and the rest."""
    terms = dig(spec, "affinity", kind, REQUIRED) or ()
    own = next((term for term in terms if REPLICA_NAME in term.get(keys, ())), None)
    return own, [term for term in terms if term is not own]
