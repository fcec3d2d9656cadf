"""Under `defaults: false` an accelerator selects no node, so the pod's own selectors must agree with it."""

from collections.abc import Iterator

from ...accelerators import Hardware, recognise, tpu
from ...accelerators.chips import CHIPS
from ...accelerators.recognition import Recognised
from ...faults import Fault
from ...objects import UNKNOWN, Json, dig
from .. import kueue
from ..params import declared_resources
from ..placement import REQUIRED
from ..raycluster import GroupSpec
from .context import Context

_USUAL_LIMITS = [
    {resource: count}
    for resource in sorted({chip.vendor.resource for chip in CHIPS})
    for count in (1, 4, 8, 16)
]
_SAY_NO_MODEL = ("kubernetes.io/os", "kubernetes.io/arch", "topology.kubernetes.io/")


def check(context: Context) -> Iterator[Fault]:
    for group_spec in context.group_specs:
        pod = context.declared(group_spec)
        if pod is None or pod.accelerator is None or context.has_defaults(group_spec):
            continue
        declared, hardware = dict(pod.accelerator), context.spec.hardware_of(pod)
        if hardware is None or declared["kind"] == "custom" or declared["model"] is None:
            continue
        path = context.spec.path_of(pod)
        if contradiction := _other_tpu(group_spec, hardware) or _other_chip(group_spec, hardware, declared):
            key, asked = contradiction
            problem = f"contradicts the pod, which asks for {asked}: under defaults: false it selects no node"
            fix = f"change the pod's selectors and resources with it, or write defaults: true on {path}"
            yield Fault(f"{path}.accelerator.{key}", declared[key], problem, fix)
        elif not _selects_nodes(group_spec) and not kueue.queue_of(context.cr):
            problem = "selects no node under defaults: false, so the pod may run on another model"
            fix = f"write defaults: true on {path}, or add a node_selector"
            yield Fault(f"{path}.accelerator.model", declared["model"], problem, fix, warning=True)


def _selects_nodes(group_spec: GroupSpec) -> bool:
    """Whether the pod asks for a label that may stand for a model, as a pool's name does."""
    terms = dig(group_spec.pod, "affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms") or ()
    keys = [each.get("key", "") for term in terms for each in term.get("matchExpressions", ())]
    return any(not key.startswith(_SAY_NO_MODEL) for key in (*keys, *group_spec.pod.get("nodeSelector", ())))


def accelerator_of(group_spec: GroupSpec, limits: Json) -> Recognised | None:
    """The accelerator that a group's pods get with these limits, if they show it."""
    terms = dig(group_spec.pod, "affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms") or []
    # Terms are alternatives, so only a single one says what the node is.
    expressions = terms[0].get("matchExpressions", ()) if len(terms) == 1 else ()
    ray_resources = [*(declared_resources(group_spec.params) or ()), *group_spec.spec.get("resources", ())]
    return recognise(
        limits, group_spec.pod.get("nodeSelector", {}), expressions, ray_resources, group_spec.hosts
    )


def _other_tpu(group_spec: GroupSpec, hardware: Hardware) -> tuple[str, str] | None:
    """Compares only the labels, since the pod's hosts and chips already follow the declared topology."""
    for key, label in (("model", tpu.MODEL_LABEL), ("topology", tpu.TOPOLOGY_LABEL)):
        wanted, asked = (
            hardware.placement.node_selector.get(label),
            dig(group_spec.pod, "nodeSelector", label),
        )
        if wanted and asked not in (None, UNKNOWN, wanted):
            return key, asked
    return None


def _other_chip(group_spec: GroupSpec, hardware: Hardware, declared: Json) -> tuple[str, str] | None:
    # The limits follow the declared accelerator, and may not suit the chip that the selectors ask for.
    guesses = (accelerator_of(group_spec, limits) for limits in (group_spec.limits, *_USUAL_LIMITS))
    found, _ = next(filter(None, guesses), ({}, None))
    # Some models share their labels and Ray type, so even the declared one may be recognised as another.
    where, limits = hardware.placement, {hardware.resource: hardware.count}
    own = recognise(
        limits, where.node_selector, where.node_affinity, hardware.ray_resources, group_spec.hosts
    )
    for key in ("model", "mig"):
        if key in found and key in declared and found[key] not in (declared[key], dig(own, 0, key)):
            return key, found[key]
    return None
