"""From a spec to checked and stamped Kubernetes objects."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..faults import NO_VALUE, Fault, SpecError, program_error
from ..objects import UNKNOWN, Json, present
from ..spec import HEAD, ClusterSpec, ConfigSecret, SecretRef
from ..spec import rules as spec_rules
from ..spec.collect_errors import ErrorCollector
from ..spec.deferred import Deferred, fill
from . import drain, eviction, rules
from .additions import add_autoscaler_security_context
from .cluster import assemble
from .fields import FieldCheck
from .node_requirements import NodeRequirements, requirements_of
from .pools import Pool, domain_faults
from .raycluster import group_specs_of, worker_specs_of
from .revision import digest, stamp
from .rules import size
from .slices import MOST_SLICE_SERVICES, Slices

SECRET_KEY = "value"


@dataclass(frozen=True)
class Rendered:
    """The objects that a spec renders to. A value that is not known yet stands as `UNKNOWN`."""

    spec: ClusterSpec
    cr: Json
    companions: Sequence[Json]
    warnings: Sequence[Fault]
    source: ClusterSpec
    """`spec` as it was given, with its Outputs and config secrets still in place."""

    @property
    def objects(self) -> list[Json]:
        """Every object, in the order in which to apply them."""
        return [*self.companions, self.cr]


def secret_ref(cluster: str, version: str) -> SecretRef:
    """Where a secret value is kept. Each version has its own Secret, so a change restarts its readers."""
    name = UNKNOWN if version == UNKNOWN else f"{cluster}-env-{version}"
    # Unchecked, so that a bad cluster name is reported once, at its own path.
    return SecretRef.model_construct(secret=name, key=SECRET_KEY)


def render(
    spec: object, name: str, supply: Callable[[Deferred], object] | None = None, kind: str = "RayCluster"
) -> Rendered:
    """Render a `ClusterSpec`, or the mapping for one, or raise a `SpecError` with every fault.

    `name` serves if the spec has none. `supply` gives the values of Outputs and config secrets. `kind` is
    that of the object which holds the cluster.
    """
    collector = ErrorCollector()
    valid = source = spec if isinstance(spec, ClusterSpec) else collector.read(ClusterSpec, spec)
    if valid is not None and len(valid.groups) > spec_rules.MOST_GROUPS:
        raise SpecError(collector.errors(spec_rules.check(valid)))  # Before the work of rendering them.
    if valid is not None:
        name = valid.name or name
        valid = collector.read(
            ClusterSpec, fill(valid, supply or (lambda deferred: stand_in(name, deferred)))
        )
    if valid is None or source is None:
        raise SpecError(collector.errors(()))

    if too_large := list(size.inherited(valid)):
        raise SpecError(collector.errors(too_large))

    groups = [Slices(valid, name, group, valid.hardware_of(group)) for group in valid.groups]
    check = FieldCheck(valid.kuberay.release)
    cr = assemble(valid, name, groups, check)
    faults = [*spec_rules.check(valid), *check.faults, *_slice_faults(groups), *drain.check(valid, cr)]
    faults += rules.check(valid, cr, faults)
    # What follows reads the templates, and needs them sound.
    pools = [] if collector.errors(faults) else list(_pools(groups, cr, kind))
    faults += (f.under(valid.path_of(pool.slices.group)) for pool in pools for f in pool.faults())
    if errors := collector.errors(faults):
        raise SpecError(errors)
    if valid.defaults:
        add_autoscaler_security_context(cr)
    faults += eviction.check(valid, cr)
    companions = [*_companions(valid, cr, groups), *(pool.attach() for pool in pools)]
    return Rendered(valid, eviction.protect(valid, stamp(cr)), companions, faults, source)


def node_requirements(spec: ClusterSpec | Mapping[str, Any]) -> dict[str, NodeRequirements]:
    """The nodes that a cluster needs, under `head` and each group's name. It reads no cluster."""
    try:
        rendered = render(spec, "ray")
    except SpecError as error:
        raise program_error(error.faults) from None
    pods = {HEAD: rendered.spec.head, **{group.name: group for group in rendered.spec.groups}}
    found = (each for each in group_specs_of(rendered.cr) if each.name in pods)
    return {each.name: requirements_of(rendered.spec, pods[each.name], each) for each in found}


def stand_in(cluster: str, deferred: Deferred) -> object:
    if isinstance(deferred.value, ConfigSecret):
        return secret_ref(cluster, digest(deferred.value.config_secret))
    return secret_ref(cluster, UNKNOWN) if deferred.must_be_secret else UNKNOWN


def _slice_faults(groups: Sequence[Slices]) -> Iterator[Fault]:
    for slices in groups:
        own = (*slices.faults(), *domain_faults(slices))
        yield from (fault.under(slices.spec.path_of(slices.group)) for fault in own)
    if (total := sum(slices.service_count for slices in groups)) > MOST_SLICE_SERVICES:
        largest = max(groups, key=lambda slices: slices.service_count)
        problem = (
            f"needs {total} Services, one for each possible host, and the limit is {MOST_SLICE_SERVICES}"
        )
        fix = "lower max_replicas, or turn slice_dns off"
        yield Fault(f"{largest.spec.path_of(largest.group)}.slice_dns", NO_VALUE, problem, fix)


def _pools(groups: Sequence[Slices], cr: Json, kind: str) -> Iterator[Pool]:
    rendered = {group.name: group for group in worker_specs_of(cr)}
    for slices in groups:
        if (options := slices.group.node_pool_options) and slices.group.name in rendered:
            yield Pool(slices, rendered[slices.group.name], options, kind)


def _companions(spec: ClusterSpec, cr: Json, groups: Sequence[Slices]) -> Iterator[Json]:
    if spec.create_namespace:
        yield {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": spec.namespace}}
    templates = {group.name: group.template for group in worker_specs_of(cr)}
    for slices in groups:
        if slices.group.name in templates:
            for companion in slices.companions(templates[slices.group.name]):
                companion["metadata"] |= present(namespace=spec.namespace)
                yield companion
