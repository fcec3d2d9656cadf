"""What the operator accepts and then gets wrong, or finds out only when it makes a pod."""

import math
import re
from collections import Counter
from collections.abc import Iterator

from ...accelerators import tpu
from ...faults import NO_VALUE, Fault, suggest
from ...names import dns_label_problem, label_key_problem, label_value_problem
from ...objects import UNKNOWN, Json, dig
from ...quantity import parse_quantity, quantity_problem
from ..params import RESOURCE_FLAGS, declared_resources
from ..raycluster import CLUSTER, GROUP, HOST_INDEX, NODE_TYPE, REPLICA_INDEX, REPLICA_NAME, GroupSpec
from .context import Context

_LONGEST_STEM = 50
LONGEST_TPU_CLUSTER = 41
_OPERATOR_LABELS = (CLUSTER, NODE_TYPE, GROUP, REPLICA_NAME, REPLICA_INDEX, HOST_INDEX)
_SERVICE_SELECTOR = ("ray.io/identifier", "app.kubernetes.io/created-by")
_CHOICES = {
    "operator": ("Equal", "Exists", "Lt", "Gt"),
    "effect": ("NoSchedule", "PreferNoSchedule", "NoExecute"),
}


def check_cluster(context: Context) -> Iterator[Fault]:
    yield from _derived_names(context)
    yield from _service_ports(context)


def check(context: Context, group_spec: GroupSpec) -> Iterator[Fault]:
    for rule in (_containers, _volumes, _tolerations, _labels, _auth_mode, _ray_resources):
        yield from rule(context, group_spec)
    if not group_spec.is_head:
        for group_rule in (_counts, _declared_shape, _multi_host, _tpu):
            yield from group_rule(context, group_spec)


def _derived_names(context: Context) -> Iterator[Fault]:
    name = context.name
    if len(name) > _LONGEST_STEM:
        problem = "gets cut in the names of pods, roles and Secrets, which may then collide"
        yield Fault("name", name, problem, f"use at most {_LONGEST_STEM} characters")
        return
    for group in context.groups:
        if len(stem := f"{name}-{group.name}") > _LONGEST_STEM:
            fix = f"shorten the cluster's or the group's name by {len(stem) - _LONGEST_STEM} characters"
            problem = f"gets cut in its pods' names: {stem} is over {_LONGEST_STEM} characters"
            yield Fault(context.path(group, "name", "groupName"), group.name, problem, fix)
    account = context.head.pod.get("serviceAccountName", "")
    if context.autoscaled and (len(account) > _LONGEST_STEM or account[:1].isdigit()):
        path = context.path(context.head, "service_account", "serviceAccountName")
        fix = f"start it with a letter, and use at most {_LONGEST_STEM} characters"
        yield Fault(path, account, "gets cut or changed by the operator when autoscaling", fix)


def _service_ports(context: Context) -> Iterator[Fault]:
    own = [(port.get("name"), port.get("containerPort")) for port in context.head.container.get("ports", ())]
    taken = {part for pair in (*own, ("metrics", 8080)) for part in pair}
    for port in dig(context.head.spec, "headService", "spec", "ports") or ():
        if not port.get("name"):
            yield Fault(
                "head.service.ports",
                port,
                "has no name, which each port of the head Service needs",
                "add one",
            )
        elif port["name"] in taken or port.get("port") in taken:
            fix = "list only further ports, each with its own name and number"
            yield Fault(f"head.service.ports[{port['name']}]", port, "is exposed already", fix)
        taken |= {port.get("name"), port.get("port")}


def _containers(context: Context, group_spec: GroupSpec) -> Iterator[Fault]:
    containers = [*group_spec.pod.get("containers", ()), *group_spec.pod.get("initContainers", ())]
    uses = Counter(container.get("name", "") for container in containers)
    for container in containers:
        name, typed = container.get("name", ""), context.container_path(group_spec, container)
        if bad := dns_label_problem(name) or (
            ("names two containers", "rename one") if uses[name] > 1 else None
        ):
            yield Fault(typed or context.path(group_spec, "container_name", name), name, *bad)
        if typed and not container.get("image"):
            yield Fault(f"{typed}.image", NO_VALUE, "is required", "add it")
        elif container is not group_spec.container and not container.get("image"):
            fix = f"add one; to change the Ray container, call it {group_spec.container.get('name')}"
            path = context.path(group_spec, "pod_template", name)
            yield Fault(path, name, "is a new container with no image", fix)
        for resource, amount, problem, fix in _bad_amounts(container.get("resources") or {}):
            key = resource if resource in ("cpu", "memory") else f"extended_resources.{resource}"
            path = f"{typed}.resources.{resource}" if typed else context.path(group_spec, key, resource)
            yield Fault(path, amount, problem, fix)


def _bad_amounts(resources: Json) -> Iterator[tuple[str, object, str, str]]:
    """Each resource that Kubernetes would refuse, with the amount, the problem and the fix."""
    requests, limits = resources.get("requests") or {}, resources.get("limits") or {}
    for name in {**requests, **limits}:
        given = [amount for amount in (requests.get(name), limits.get(name)) if amount is not None]
        request, limit = parse_quantity(requests.get(name)), parse_quantity(limits.get(name))
        if UNKNOWN in given:
            continue
        found = [(amount, *bad) for amount in given if (bad := quantity_problem(name, amount))]
        if request is not None and limit is not None and request > limit:
            found.append((requests[name], f"is a request above its limit of {limits[name]}", "lower it"))
        elif "/" in name and request not in (None, limit):
            found.append((requests[name], "is a request without an equal limit", "make the two the same"))
        if found:
            yield name, *found[0]


def _volumes(context: Context, group_spec: GroupSpec) -> Iterator[Fault]:
    volumes = Counter(volume.get("name", "") for volume in group_spec.pod.get("volumes", ()))
    for name, uses in volumes.items():
        if bad := dns_label_problem(name) or (("names two volumes", "rename one") if uses > 1 else None):
            yield Fault(context.path(group_spec, "volumes", name), name, *bad)
    known = {*volumes, *_operator_volumes(context, group_spec)}

    def bad_mounts(container: Json) -> Iterator[tuple[str, str, str]]:
        mounts = container.get("volumeMounts", ())
        for place, uses in Counter(mount.get("mountPath", "") for mount in mounts).items():
            if uses > 1:
                yield place, "is mounted twice", "keep one"
        for name in (mount.get("name", "") for mount in mounts):
            if name not in known:
                yield (
                    name,
                    "is no volume of the pod",
                    suggest(name, volumes) if volumes else "add it to volumes",
                )

    for field in ("containers", "initContainers"):
        for container in group_spec.pod.get(field, ()):
            typed = context.container_path(group_spec, container)
            # A webhook may add the volume, and a stack that relies on that must keep working.
            may_work = field == "initContainers" and not typed
            for value, problem, fix in bad_mounts(container):
                path = f"{typed}.volumeMounts" if typed else context.path(group_spec, "volume_mounts", value)
                yield Fault(path, value, problem, fix, warning=may_work)
    if group_spec.is_head and context.autoscaled:
        for value, problem, fix in bad_mounts(context.field("autoscalerOptions")):
            yield Fault("autoscaler.volume_mounts", value, problem, fix, warning=True)


def _operator_volumes(context: Context, group_spec: GroupSpec) -> Iterator[str]:
    """The volumes that the operator adds to this pod."""
    mounted = [mount.get("mountPath") for mount in group_spec.container.get("volumeMounts", ())]
    has_own_store = context.release >= (1, 6, 0) and "plasma-directory" in group_spec.params
    if "/dev/shm" not in mounted and not has_own_store:
        yield "shared-mem"
    if (group_spec.is_head and context.autoscaled) or "historyServerOptions" in context.cr["spec"]:
        yield "ray-logs"


def _tolerations(context: Context, group_spec: GroupSpec) -> Iterator[Fault]:
    for toleration in group_spec.pod.get("tolerations", ()):
        found = [
            (toleration[field], f"is not a valid {field}", suggest(toleration[field], choices))
            for field, choices in _CHOICES.items()
            if toleration.get(field, "") not in ("", UNKNOWN, *choices)
        ]
        if toleration.get("operator") == "Exists" and toleration.get("value"):
            found.append((toleration, "has a value beside operator Exists", "remove one of them"))
        elif not toleration.get("key") and toleration.get("operator") != "Exists":
            found.append((toleration, "has no key", "add one, or operator: Exists to tolerate everything"))
        yield from (
            Fault(context.path(group_spec, "tolerations", "tolerations", toleration), *fault)
            for fault in found
        )


def _labels(context: Context, group_spec: GroupSpec) -> Iterator[Fault]:
    labels = dig(group_spec.template, "metadata", "labels") or {}
    reserved = _OPERATOR_LABELS + (_SERVICE_SELECTOR if group_spec.is_head else ())
    maps = {
        "pod_labels": labels,
        "ray_labels": group_spec.spec.get("labels"),
        "node_selector": group_spec.pod.get("nodeSelector"),
    }
    for field, given in maps.items():
        for key, value in (given or {}).items():
            bad = None if value == UNKNOWN else label_key_problem(key) or label_value_problem(value)
            if key in reserved and field != "node_selector":
                bad = ("is a label that KubeRay sets and selects by", "remove it")
            if bad:
                yield Fault(context.path(group_spec, f"{field}.{key}", key), value, *bad)


def _auth_mode(context: Context, group_spec: GroupSpec) -> Iterator[Fault]:
    mode = dig(group_spec.env, "RAY_AUTH_MODE", "value")
    if mode not in (None, UNKNOWN, declared := context.field("authOptions").get("mode", mode)):
        path = context.path(group_spec, "env.RAY_AUTH_MODE", "RAY_AUTH_MODE")
        yield Fault(path, mode, f"contradicts auth: {declared}", "set the mode through auth alone")


def _ray_resources(context: Context, group_spec: GroupSpec) -> Iterator[Fault]:
    for name, amount in (group_spec.spec.get("resources") or {}).items():
        if amount != UNKNOWN and parse_quantity(amount) is None:
            yield Fault(
                context.path(group_spec, "", name),
                amount,
                "is not a quantity, so KubeRay skips it",
                "write one",
            )
    resources = declared_resources(group_spec.params)
    if resources is None:
        fix = "use ray_resources, which quotes it for you"
        yield Fault(
            context.flag_path(group_spec, "resources"),
            group_spec.params["resources"],
            "is not quoted JSON",
            fix,
        )
    for name, amount in (resources or {}).items():
        if name == "object_store_memory":
            path = context.path(group_spec, f"ray_resources.{name}", "resources")
            fix = "use ray_start_params.object-store-memory"
            yield Fault(path, amount, "is refused by Ray as a custom resource", fix)
        if re.fullmatch(r"TPU-.+-head", name) and group_spec.hosts > 1:
            problem = "would be on every host, but Ray gives it to host 0 of a slice alone"
            yield Fault(
                context.path(group_spec, f"ray_resources.{name}", "resources"), amount, problem, "remove it"
            )
        if context.autoscaled and not isinstance(amount, int):
            path = context.path(group_spec, f"ray_resources.{name}", "resources")
            yield Fault(path, amount, "is not a whole number, which the autoscaler needs", "round it")
    for flag in (*RESOURCE_FLAGS.values(), "object-store-memory"):
        value = group_spec.params.get(flag, "0")
        autoscaler_reads_it = context.autoscaled and flag in RESOURCE_FLAGS.values()
        is_for_the_shell = "$" in value and not autoscaler_reads_it
        if not (value.isdecimal() or value == UNKNOWN or is_for_the_shell):
            path = context.flag_path(group_spec, flag)
            yield Fault(path, value, "is not a whole number, which Ray needs", "write it in digits")


def _counts(context: Context, group: GroupSpec) -> Iterator[Fault]:
    replicas = group.spec.get("replicas", 0)
    if group.minimum <= group.maximum and group.clamp(replicas) != replicas:
        problem = (
            f"is outside minReplicas..maxReplicas ({group.minimum}..{group.maximum}), so KubeRay clamps it"
        )
        yield Fault(
            context.path(group, "replicas", "replicas"), replicas, problem, "choose a count within them"
        )


def _declared_shape(context: Context, group: GroupSpec) -> Iterator[Fault]:
    """Variables, Services and limits derive from the typed keys, before `raw_spec` is merged."""
    if not context.spec.raw_spec or group.hosts < 1 or (slices := context.slices(group)) is None:
        return
    counts, multislice = slices.group.counts, slices.hardware and slices.hardware.multislice
    shape = [("numOfHosts", "num_of_hosts", group.hosts, slices.hosts)]
    if multislice or slices.group.slice_dns:
        shape.append(
            ("maxReplicas", "replicas" if multislice else "max_replicas", group.maximum, counts.maximum)
        )
    if multislice:
        shape.append(("minReplicas", "replicas", group.minimum, counts.minimum))
    for field, key, given, declared in shape:
        if given != declared:
            problem = f"differs from the {declared} that the group's variables and host names are made for"
            yield Fault(context.path(group, key, field), given, problem, f"set the group's {key} instead")


def _multi_host(context: Context, group: GroupSpec) -> Iterator[Fault]:
    if group.hosts < 2 or not context.autoscaled:
        return
    path = context.path(group, "num_of_hosts", "numOfHosts")
    if context.autoscaler_version == "v1":
        problem = "hosts cannot run under autoscaler v1, which counts each host as a slice"
        yield Fault(path, group.hosts, problem, "use autoscaler v2")
    elif context.ray_version[:1].isdigit() and context.ray_is_before((2, 51, 0)):
        problem = f"hosts cannot be autoscaled as slices by Ray {context.ray_version}"
        yield Fault(path, group.hosts, problem, "use Ray 2.51.0 or later")


def _tpu(context: Context, group: GroupSpec) -> Iterator[Fault]:
    """What GKE's TPU webhook refuses, or turns into host names that do not resolve."""
    if tpu.RESOURCE not in group.limits:
        return
    topology = dig(group.pod, "nodeSelector", tpu.TOPOLOGY_LABEL) or ""
    chips = parse_quantity(group.limits[tpu.RESOURCE])
    if chips and re.fullmatch(r"\d{1,4}(x\d{1,4})+", topology):
        hosts = max(int(math.prod(map(int, topology.split("x"))) // chips), 1)
        if hosts != group.hosts:
            problem = f"contradicts the TPU topology {topology}"
            yield Fault(
                context.path(group, "num_of_hosts", "numOfHosts"), group.hosts, problem, f"use {hosts}"
            )
    if group.hosts == 1:
        return
    if len(context.name) > LONGEST_TPU_CLUSTER:
        problem = "breaks the DNS names of TPU hosts, whose subdomain gets cut"
        yield Fault("name", context.name, problem, f"use at most {LONGEST_TPU_CLUSTER} characters")
    if bad := dns_label_problem(f"{group.name}-{max(group.maximum - 1, 0)}-{group.hosts - 1}"):
        problem = f"gives TPU host names of which the longest {bad[0]}"
        yield Fault(context.path(group, "name", "groupName"), group.name, problem, bad[1])
