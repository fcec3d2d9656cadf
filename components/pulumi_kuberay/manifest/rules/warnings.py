"""Settings that will probably cause trouble, but may be intended."""

from collections.abc import Iterator

from ...faults import NO_VALUE, Fault
from ...objects import dig
from ...quantity import GIBIBYTE, parse_quantity
from ..env import env_source
from ..params import RESOURCE_FLAGS, declared_resources
from ..raycluster import GroupSpec
from ..slices import GPU_DOMAIN, Slices
from .context import Context

_SMALLEST_HEAD = {"memory": (2 * GIBIBYTE, "2Gi"), "cpu": (0.5, "500m")}


def check(context: Context) -> Iterator[Fault]:
    yield from _head_size(context)
    yield from _exposure(context)
    yield from _resource_names(context)
    yield from _slices_from_zero(context)
    yield from _idle_workers_restart(context)
    for group in context.groups:
        yield from _istio(context, group)
        if context.has_defaults(group) and (slices := context.slices(group)):
            yield from _slice_env(context, group, slices)
        name = dig(group.template, "metadata", "labels", key := "app.kubernetes.io/name")
        if "google.com/tpu" in group.limits and name not in (None, "kuberay"):
            path = context.path(group, f"pod_labels.{key}", key)
            yield Fault(path, name, "hides these pods from GKE's TPU webhook", "remove the label")


def _head_size(context: Context) -> Iterator[Fault]:
    for resource, (smallest, spelt) in _SMALLEST_HEAD.items():
        # Without a limit the head may use more than its request, but it cannot count on that.
        given = context.head.limits.get(resource) or dig(
            context.head.container, "resources", "requests", resource
        )
        if (amount := parse_quantity(given)) and amount < smallest:
            path = context.path(context.head, resource, resource)
            yield Fault(
                path, given, "is probably too small for the head to start", f"give it {spelt} or more"
            )


def _istio(context: Context, group: GroupSpec) -> Iterator[Fault]:
    key = "sidecar.istio.io/inject"
    problem = (
        "starts Istio's proxy after KubeRay's init container, which under strict mTLS never reaches the head"
    )
    fix = "run the operator with ENABLE_INIT_CONTAINER_INJECTION=false, or use Istio's native sidecars"
    for part in ("labels", "annotations"):
        if dig(group.template, "metadata", part, key) == "true":
            yield Fault(context.path(group, f"pod_{part}.{key}", key), NO_VALUE, problem, fix)


def _slice_env(context: Context, group: GroupSpec, slices: Slices) -> Iterator[Fault]:
    env = group.env
    for name, value in slices.env().items():
        if name not in env or env[name] == {"name": name, **env_source(value)}:
            continue
        given = env[name].get("value", NO_VALUE)
        problem, fix = "overrides what is derived for each host of a slice", "remove it if unintended"
        if name == "RAY_OVERRIDE_LABELS":
            if GPU_DOMAIN in str(given):
                continue
            problem, fix = f"drops the slice's label {GPU_DOMAIN}", "use ray_labels"
        yield Fault(context.path(group, f"env.{name}", name), given, problem, fix)


def _slices_from_zero(context: Context) -> Iterator[Fault]:
    """Autoscaler v2 counts the hosts that it needs, and rounds down to whole slices."""
    if not context.autoscaled or context.autoscaler_version == "v1":
        return
    for group in context.groups:
        if group.hosts > 1 and group.minimum == 0 < group.maximum:
            problem = f"can leave jobs waiting: Ray adds a slice only for demand on all {group.hosts} hosts"
            if "google.com/tpu" in group.limits:
                problem += ", which slice_placement_group never makes"
            fix = "use 1 or more, or start jobs with a placement group that has a bundle for each host"
            yield Fault(context.path(group, "min_replicas", "minReplicas"), 0, problem, fix)


def _idle_workers_restart(context: Context) -> Iterator[Fault]:
    """KubeRay sets `restartPolicy: Never` only for v2. Here a default would restart the pods that run."""
    if not context.autoscaled or context.autoscaler_version != "v1":
        return
    for group in filter(context.has_defaults, context.groups):
        if group.minimum < group.maximum and "restartPolicy" not in group.pod:
            problem = "is unset under autoscaler v1, so an idle worker can restart in place and keep its node"
            path = context.path(group, "restart_policy", "restartPolicy")
            yield Fault(path, NO_VALUE, problem, "write Never, or use autoscaler v2")


def _resource_names(context: Context) -> Iterator[Fault]:
    built_in = {name.lower(): name for name in RESOURCE_FLAGS}
    for group_spec in context.group_specs:
        for name in declared_resources(group_spec.params) or ():
            if (meant := built_in.get(name.lower(), name)) != name:
                path = context.path(group_spec, f"ray_resources.{name}", "resources")
                problem = (
                    f"declares a custom resource named {name}, which tasks that ask for {meant} cannot use"
                )
                yield Fault(path, NO_VALUE, problem, f"write {meant}")


def _exposure(context: Context) -> Iterator[Fault]:
    head = context.head
    if "token" in (context.field("authOptions").get("mode"), dig(head.env, "RAY_AUTH_MODE", "value")):
        return
    problem = "exposes the head outside the cluster without auth, so anyone who reaches it can run code"
    kind = dig(head.spec, "headService", "spec", "type") or head.spec.get("serviceType")
    if kind in ("NodePort", "LoadBalancer"):
        yield Fault("head.service.type", kind, problem, "write auth: token")
    if head.spec.get("enableIngress"):
        yield Fault(context.path(head, "enable_ingress", "enableIngress"), True, problem, "write auth: token")
