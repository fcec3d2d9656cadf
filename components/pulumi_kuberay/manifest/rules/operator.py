"""What the operator rejects after the API server has accepted the write. It says so only in an event."""

from collections import Counter
from collections.abc import Iterator

from ...faults import NO_VALUE, Fault
from ...names import label_key_problem, label_value_problem
from ...objects import UNKNOWN, annotations_of, dig
from ...spec.rules import check_cluster_name, check_group_name, names_a_ray
from ...versions import dotted
from ..raycluster import AUTOSCALER_V2, GroupSpec, is_fault_tolerant
from .context import Context

_MANAGERS = ("ray.io/kuberay-operator", "kueue.x-k8s.io/multikueue")
_NEEDS_V2 = "write autoscaler: {version: v2}, or remove it"


def check(context: Context) -> Iterator[Fault]:
    yield from _object(context)
    for group_spec in context.group_specs:
        yield from _section(context, group_spec)
    for group in context.groups:
        yield from _group(context, group)
    yield from _fault_tolerance(context)
    yield from _autoscaler(context)
    yield from _auth(context)


def _object(context: Context) -> Iterator[Fault]:
    cr, spec = context.cr, context.cr["spec"]
    yield from check_cluster_name(context.name)
    if spec.get("managedBy", _MANAGERS[0]) not in _MANAGERS:
        yield Fault(
            "raw_spec.managedBy", spec["managedBy"], "is no known manager", f"use {' or '.join(_MANAGERS)}"
        )
    maker = dig(cr, "metadata", "labels", "ray.io/originated-from-crd")
    if (strategy := dig(spec, "upgradeStrategy", "type")) and maker in ("RayJob", "RayService"):
        yield Fault(
            "raw_spec.upgradeStrategy.type", strategy, f"is refused on a {maker}'s cluster", "remove it"
        )
    for name, uses in Counter(group.name for group in context.groups).items():
        if uses > 1 and context.spec.raw_spec:
            yield Fault(f"worker_groups[{name}].name", name, "is a duplicate", "give each group its own name")


def _section(context: Context, group_spec: GroupSpec) -> Iterator[Fault]:
    if not group_spec.container:
        yield Fault(
            context.path(group_spec, "pod_template", "containers"), NO_VALUE, "has no container", "add Ray's"
        )
    elif not group_spec.container.get("image") and names_a_ray(context.spec):
        fix = "give an image, here or for the cluster"
        if context.ray_version:
            problem = f"is required, since Ray {context.ray_version} publishes none for this accelerator"
        else:
            problem, fix = "is required", f"{fix}, or set ray_version"
        yield Fault(context.path(group_spec, "image", "image"), NO_VALUE, problem, fix)
    if context.release < (1, 5, 0):
        return
    if "labels" in group_spec.params:
        path = context.flag_path(group_spec, "labels")
        yield Fault(path, group_spec.params["labels"], "is refused from KubeRay 1.5", "use ray_labels")
    for flag in ("num-cpus", "num-gpus", "memory", "resources") if group_spec.spec.get("resources") else ():
        if group_spec.params.get(flag):
            problem = (
                f"cannot be given beside the start param {flag}, which ray_resources and accelerators set"
            )
            yield Fault(
                context.path(group_spec, "", "resources"),
                group_spec.spec["resources"],
                problem,
                "use ray_resources",
            )
    for key, value in (group_spec.spec.get("labels") or {}).items():
        if value != UNKNOWN and (bad := label_key_problem(key) or label_value_problem(value)):
            yield Fault(context.path(group_spec, f"ray_labels.{key}", key), value, *bad)


def _group(context: Context, group: GroupSpec) -> Iterator[Fault]:
    def fault(key: str, field: str, problem: str, fix: str, *, warning: bool = False) -> Fault:
        return Fault(context.path(group, key, field), group.spec.get(field), problem, fix, warning)

    # Two of these rules came with KubeRay 1.6, so a cluster imported from an older one may run without them.
    tolerated = context.release < (1, 6, 0) and not context.has_defaults(group)
    for bad in check_group_name(group.name):
        yield fault("name", "groupName", bad.problem, bad.fix)
    for field in ("replicas", "minReplicas", "maxReplicas", "idleTimeoutSeconds"):
        if _is_negative(group.spec.get(field)):
            yield fault(field, field, "is negative", "use 0 or more")
    if group.minimum > group.maximum:
        problem = f"is above maxReplicas ({group.maximum})"
        yield fault("min_replicas", "minReplicas", problem, "swap or change them", warning=tolerated)
    if group.hosts < 1:
        yield fault("num_of_hosts", "numOfHosts", "gives no pods", "use 1 or more, and replicas: 0 for none")
    if group.spec.get("suspend") and context.autoscaled:
        yield fault("", "suspend", "is refused with the autoscaler", "set max_replicas: 0 instead")
    elif group.spec.get("suspend") and context.release < (1, 6, 0):
        yield fault(
            "", "suspend", "needs the RayJobDeletionPolicy gate, off before 1.6", "set replicas: 0 instead"
        )
    if "idleTimeoutSeconds" in group.spec and context.autoscaler_version != "v2":
        yield fault(
            "idle_timeout_seconds", "idleTimeoutSeconds", "needs autoscaler v2", _NEEDS_V2, warning=tolerated
        )
    if group.spec.get("priority") and (
        context.autoscaler_version != "v2" or context.ray_is_before((2, 56, 0))
    ):
        yield fault("", "priority", "needs autoscaler v2 and Ray 2.56.0", "use both, or remove it")


def _fault_tolerance(context: Context) -> Iterator[Fault]:
    head, annotations = context.head, annotations_of(context.cr)
    options = context.cr["spec"].get("gcsFaultToleranceOptions")
    # The values stay out of these messages, since they may be credentials.
    refused_env = {"REDIS_USERNAME": "redis_username"}
    refused_params = {"redis-username": "redis_username"}
    if options is not None or not is_fault_tolerant(context.cr):
        refused_env["RAY_REDIS_ADDRESS"] = "redis_address"
    if options is not None:
        refused_env["REDIS_PASSWORD"] = refused_params["redis-password"] = "redis_password"
        for key in ("ray.io/ft-enabled", "ray.io/external-storage-namespace"):
            if annotations.get(key):
                fix = "remove the annotation, and use the keys of fault_tolerance"
                yield Fault(f"annotations.{key}", annotations[key], "is refused beside fault_tolerance", fix)
        if options.get("backend", "redis") == "redis" and not options.get("redisAddress"):
            yield Fault("fault_tolerance.redis_address", NO_VALUE, "is required", "add it")
    for key, given, refused in (
        ("env", head.env, refused_env),
        ("ray_start_params", head.params, refused_params),
    ):
        for name in refused.keys() & given.keys():
            path = context.path(head, f"env.{name}", name) if key == "env" else context.flag_path(head, name)
            yield Fault(path, NO_VALUE, "is refused by the operator", f"use fault_tolerance.{refused[name]}")


def _autoscaler(context: Context) -> Iterator[Fault]:
    options, head = context.field("autoscalerOptions"), context.head
    if AUTOSCALER_V2 in head.env:
        path, value = (
            context.path(head, f"env.{AUTOSCALER_V2}", AUTOSCALER_V2),
            head.env[AUTOSCALER_V2].get("value"),
        )
        if context.autoscaled and "version" in options:
            yield Fault(
                path, value, "is refused beside the autoscaler's version", "use autoscaler.version alone"
            )
        elif not context.autoscaled and value in ("1", "true") and context.release >= (1, 5, 0):
            yield Fault(
                path, value, "is refused without the autoscaler", "remove it, or add autoscaler: true"
            )
    any_policy_works = context.release >= (1, 8, 0) and not context.ray_is_before((2, 56, 0))
    if context.autoscaled and options.get("version") == "v2" and not any_policy_works:
        for group_spec in context.group_specs:
            if (policy := group_spec.pod.get("restartPolicy")) not in (None, "", "Never"):
                path = context.path(group_spec, "restart_policy", "restartPolicy")
                yield Fault(path, policy, "is refused under autoscaler v2", "remove it, or write Never")
    if _is_negative(timeout := options.get("idleTimeoutSeconds")):
        yield Fault("raw_spec.autoscalerOptions.idleTimeoutSeconds", timeout, "is negative", "use 0 or more")
    managed = "KUBERAY_GEN_AUTOSCALER_START_CMD"
    if context.release >= (1, 7, 0) and any(entry.get("name") == managed for entry in options.get("env", ())):
        yield Fault(f"autoscaler.env.{managed}", NO_VALUE, "is set by the operator", "remove it")
    if (idle := context.cr["spec"].get("idleTerminationOptions")) is not None:
        path = "raw_spec.idleTerminationOptions"
        if not context.autoscaled or context.autoscaler_version != "v2" or context.ray_is_before((2, 60, 0)):
            yield Fault(path, idle, "needs autoscaler v2 and Ray 2.60.0", "use both, or remove it")
        if _is_negative(idle.get("timeoutSeconds")):
            yield Fault(f"{path}.timeoutSeconds", idle["timeoutSeconds"], "is negative", "use 0 or more")


def _auth(context: Context) -> Iterator[Fault]:
    auth = context.field("authOptions")
    by_kubernetes = auth.get("enableK8sTokenAuth")
    oldest = (2, 55, 0) if by_kubernetes else (2, 52, 0)
    if auth.get("mode") == "token" and context.ray_is_before(oldest) and names_a_ray(context.spec):
        problem = f"needs a ray_version of {dotted(oldest)} or later, and has {context.ray_version or 'none'}"
        yield Fault(
            "auth", "token", problem, "set ray_version to the one in the image, or write auth: disabled"
        )
    if by_kubernetes and (auth.get("mode") != "token" or auth.get("secretName")):
        fix = "write auth: token, without secret_name"
        yield Fault("raw_spec.authOptions.enableK8sTokenAuth", True, "needs token auth and no Secret", fix)


def _is_negative(value: object) -> bool:
    return isinstance(value, int) and value < 0
