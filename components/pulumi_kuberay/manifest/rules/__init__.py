"""Rules on the finished RayCluster, so that they hold for whatever came in through an escape hatch too."""

from collections.abc import Iterable, Iterator, Sequence

from ...faults import MOST_FAULTS, NO_VALUE, Fault
from ...objects import Json
from ...spec import ClusterSpec
from ...spec.limits import MAX_FINDINGS
from ..fields import FieldCheck, type_at
from . import (
    accelerator,
    annotations,
    container,
    environment,
    feature_gates,
    flags,
    images,
    node_resources,
    operator,
    pod_spec,
    ports,
    queue,
    size,
    warnings,
)
from .context import Context
from .start import RayStart


def check(spec: ClusterSpec, cr: Json, earlier: Sequence[Fault]) -> list[Fault]:
    """The faults of a RayCluster, each once, except those at a path where an earlier check found an error."""
    refused = {fault.path for fault in earlier if not fault.warning}
    # A value of the cluster's is checked for each group. If it is an error for any, it stays one.
    found: dict[str, Fault] = {}
    errors: set[str] = set()
    for number, fault in enumerate(_faults(Context(spec, cr), bool(refused))):
        if number == MAX_FINDINGS:
            problem = f"there are more than {MAX_FINDINGS} faults and warnings"
            return [
                *found.values(),
                Fault("", NO_VALUE, problem, "check it with fewer groups, and fix those"),
            ]
        if fault.path not in refused and found.setdefault(str(fault), fault).warning:
            found[str(fault)] = fault
        if not fault.warning and fault.path not in refused:
            errors.add(str(fault))
        if len(errors) > MOST_FAULTS:
            break
    return list(found.values())


def _faults(context: Context, has_errors: bool) -> Iterator[Fault]:
    # The parts have been checked under their own paths; only the whole shows what a patch left incomplete.
    if not has_errors and context.has_patches:
        whole = FieldCheck(context.release)
        whole.read(context.cr["spec"], type_at(), "spec")
        yield from whole.faults
    for rules in (operator, size, annotations, accelerator, feature_gates, queue):
        yield from rules.check(context)
    # An imported cluster runs already, however odd it is, and must be able to stay as it is.
    yield from _refused_if(context.spec.defaults, pod_spec.check_cluster(context))
    head = RayStart(context, context.head)
    for start in (head, *(RayStart(context, group) for group in context.groups)):
        yield from _refused_if(
            context.has_defaults(start.group_spec), pod_spec.check(context, start.group_spec)
        )
        for rules in (flags, ports, container, node_resources):
            yield from _refused_if(_is_predictable(start), rules.check(start))
        yield from environment.check(start, head)
    yield from map(Fault.as_warning, (*images.check(context), *warnings.check(context)))


def _is_predictable(start: RayStart) -> bool:
    """Whether pods are about to run a `ray start` whose source we have read. If not, the stack may work."""
    context, group_spec = start.context, start.group_spec
    is_known = start.is_rays_image and flags.is_in_table(start.ray) and "ray" not in start.command.lower()
    is_suspended = context.cr["spec"].get("suspend") or group_spec.spec.get("suspend")
    has_pods = (group_spec.is_head or group_spec.replicas > 0) and not is_suspended
    return is_known and has_pods and context.has_defaults(group_spec)


def _refused_if(condition: bool, faults: Iterable[Fault]) -> Iterable[Fault]:
    return faults if condition else map(Fault.as_warning, faults)
