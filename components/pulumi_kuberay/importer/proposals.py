"""The typed keys that parts of a RayCluster seem to stand for.

A proposal may be wrong: the models drop what they refuse, and a merge patch makes up the difference.
"""

import re
import shlex
from collections.abc import Sequence

from ..manifest import drain, keys, kueue
from ..manifest.env import env_list
from ..manifest.params import declared_resources, encode_param, encode_params
from ..manifest.pod_values import shm
from ..manifest.raycluster import GroupSpec, group_specs_of, head_of
from ..manifest.revision import RESTART_TOKEN
from ..objects import Json, annotations_of, dig, present
from ..versions import Version
from .merge_patch import SECURE


def for_cluster(cr: Json) -> Json:
    metadata, values = cr["metadata"], keys.to_keys(keys.CLUSTER, cr["spec"])
    labels, annotations = dict(metadata.get("labels", {})), dict(annotations_of(cr))
    queue = _take_queue(cr, labels, annotations)
    return present(
        name=metadata.get("name"),
        namespace=metadata.get("namespace"),
        ray_version=values.get("ray_version"),
        labels=labels,
        annotations=annotations,
        queue=queue,
        suspend=values.get("suspend"),
        auth=_auth(values.get("auth", {})),
        autoscaler=_autoscaler(values.get("autoscaler.enabled"), values.get("autoscaler", {})),
        fault_tolerance=_fault_tolerance(values.get("fault_tolerance", {})),
    )


def for_head(cr: Json, release: Version) -> Json:
    head = head_of(cr)
    values = keys.to_keys(keys.HEAD, head.spec)
    service = present(
        type=values.pop("service.type", None),
        annotations=cr["spec"].get(keys.CLUSTER["head.service.annotations"]),
        ports=dig(head.spec, "headService", "spec", "ports"),
    )
    return for_pod(head, release) | values | present(service=service)


def for_group(group: GroupSpec, release: Version) -> Json:
    values = keys.to_keys(keys.GROUP, group.spec)
    replicas, minimum, maximum = (values.pop(key) for key in ("replicas", "min_replicas", "max_replicas"))
    # In this order, each count is valid without those after it.
    counts = {"max_replicas": maximum, "min_replicas": minimum}
    if replicas == minimum == maximum:
        counts = {"replicas": replicas}
    elif minimum < replicas <= maximum:  # Only `raw_spec` can hold a count that is out of bounds.
        counts["replicas"] = replicas
    if group.hosts == 1:
        del values["num_of_hosts"]
    return {"name": group.name} | counts | values | for_pod(group, release)


def with_env_order(holder: Json, container: Json) -> Json:
    """A pod's or the autoscaler's keys, with the shortest `env_order` that keeps the container's order."""
    env = holder.get("env", {})
    names = [entry["name"] for entry in container.get("env", ()) if entry.get("name") in env]
    sorted_from = max((place for place in range(1, len(names)) if names[place - 1] > names[place]), default=0)
    orders = (names[:length] for length in (0, sorted_from, len(names)))
    order = next(each for each in orders if [entry["name"] for entry in env_list(env, each)] == names)
    return holder | present(env_order=order)


def with_drain(group: Json) -> Json:
    """The group with `update.drain_seconds`, if its variable and its grace period are that key's."""
    env = dict(group.get("env", {}))
    seconds = _unquoted(str(env.pop(drain.TIMEOUT_VARIABLE, "")))
    grace = "termination_grace_period_seconds"
    if not isinstance(seconds, int) or group.get(grace) != drain.grace_period(seconds):
        return group
    return present(**group | {"env": env, grace: None, "update": {"drain_seconds": seconds}})


def with_shm_size(level: Json) -> Json:
    """The cluster's keys or a pod's, with `shm_size` if their lists end with the items that it adds."""
    size = dig(level, "volumes", -1, "emptyDir", "sizeLimit")
    items = shm(size)
    if size is None or any(dig(level, key, -1) != item for key, item in items.items()):
        return level
    return present(**level | {key: level[key][:-1] for key in items} | {"shm_size": size})


def for_pod(group: GroupSpec, release: Version) -> Json:
    values = (
        keys.to_keys(keys.CONTAINER, group.container)
        | keys.to_keys(keys.POD, group.pod)
        | keys.to_keys(keys.POD_METADATA, group.template.get("metadata", {}))
        | keys.to_keys(keys.RAY, group.spec)
    )
    sizes, annotations = _sizes(values.pop("resources", {})), dict(group.annotations)
    values |= {
        "cpu": sizes.pop("cpu", None),
        "memory": sizes.pop("memory", None),
        "extended_resources": sizes,
        "env": _env(values.get("env", ())),
        "sidecars": values.get("sidecars", [])[1:],
        "image_pull_secrets": [secret.get("name") for secret in values.get("image_pull_secrets", ())],
        # `queue.elastic` adds Kueue's own.
        "scheduling_gates": [g for g in values.get("scheduling_gates", ()) if g != {"name": kueue.ELASTIC}],
        "restart_token": annotations.pop(RESTART_TOKEN, None),
        "pod_annotations": annotations,
        **_params(group.params),
    }
    if values.get("container_name") == "ray":
        del values["container_name"]
    if release < (1, 5, 0):  # There the key renders as a flag.
        values.pop("ray_labels", None)
    return present(**values)


def _sizes(resources: Json) -> Json:
    requests, limits = resources.get("requests", {}), resources.get("limits", {})
    sizes = {}
    for name in requests | limits:
        request, limit = _unquoted(requests.get(name)), _unquoted(limits.get(name))
        sizes[name] = limit if request == limit else present(request=request, limit=limit)
    return sizes


def _unquoted(text: str | None) -> object:
    """Text as the whole number that renders to it, where there is one."""
    return int(text) if text and re.fullmatch(r"0|[1-9][0-9]{0,14}", text) else text


def _env(entries: Sequence[Json]) -> Json:
    env = {entry.get("name"): _env_value(entry) for entry in entries}
    if len(env) < len(entries):
        return {}  # A repeated name counts by its position, which only a list can hold.
    # Taking out another variable could leave `secure` alone in its mapping.
    return {name: value for name, value in env.items() if name and name != SECURE and value is not None}


def _env_value(entry: Json) -> object:
    match {key: value for key, value in entry.items() if key != "name"}:
        case {"value": text, **rest} if not rest:
            return text
        case {"valueFrom": {"secretKeyRef": {"name": name, "key": key, **options}}, **rest} if (
            not rest | options
        ):
            return {"secret": name, "key": key}
        case {"valueFrom": source, **rest} if not rest:
            return {"value_from": source}
    return None


def _params(params: Json) -> Json:
    """The flags as plain values where those render the same, and otherwise verbatim, as `$POD_IP` is."""
    plain, resources = {}, _ray_resources(params)
    for flag, word in params.items():
        readings = [{"true": True, "false": False}.get(word, _unquoted(word)), *_shell_words(word)]
        if flag != "resources" and (exact := [value for value in readings if encode_param(value) == word]):
            plain[flag] = exact[0]
    taken = {*plain, *(["resources"] if resources else ())}
    verbatim = {flag: word for flag, word in params.items() if flag not in taken}
    return {"ray_start_params": plain, "ray_start_params_verbatim": verbatim, "ray_resources": resources}


def _shell_words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError:
        return []


def _ray_resources(params: Json) -> Json:
    resources: Json = declared_resources(params) or {}
    return resources if encode_params({}, resources) == present(resources=params.get("resources")) else {}


def _take_queue(cr: Json, labels: Json, annotations: Json) -> object:
    """The queue, whose labels and annotation are taken out of those given."""
    if not kueue.queue_of(cr):
        return None
    name = labels.pop(kueue.QUEUE_NAME)
    options = present(priority_class=labels.pop(kueue.PRIORITY_CLASS, None))
    gated = all(
        {"name": kueue.ELASTIC} in group_spec.pod.get("schedulingGates", ())
        for group_spec in group_specs_of(cr)
    )
    if kueue.is_elastic(cr) and gated:
        options["elastic"] = bool(annotations.pop(kueue.ELASTIC))
    return {"name": name, **options} if options else name


def _auth(options: Json) -> object:
    values = keys.to_keys(keys.AUTH, options)
    return values if values.get("mode") == "token" and values.get("secret_name") else values.get("mode")


def _autoscaler(enabled: bool | None, options: Json) -> object:
    if enabled is None:
        return None
    values = keys.to_keys(keys.AUTOSCALER, options)
    sizes = _sizes(values.pop("resources", {}))
    values |= {"cpu": sizes.get("cpu"), "memory": sizes.get("memory"), "env": _env(values.get("env", ()))}
    typed = with_env_order(present(**values), options)
    return (typed or True) if enabled else {"enabled": False} | typed


def _fault_tolerance(options: Json) -> Json:
    values = keys.to_keys(keys.FAULT_TOLERANCE, options)
    credentials = {key: _env_value(values.get(key, {})) for key in ("redis_username", "redis_password")}
    return present(**values | credentials)
