"""Recovers typed accelerators, and the keys that render the objects beside a RayCluster."""

from collections.abc import Iterator, Sequence

from ..accelerators.recognition import count_chips, recognise_vendor
from ..manifest.raycluster import GroupSpec
from ..manifest.rules.accelerator import accelerator_of
from ..manifest.slices import MOST_SLICE_SERVICES
from ..objects import Json, dig, present
from ..spec import ClusterSpec
from .drafts import UNNAMED, is_valid, render_draft, slices_of, spec_of


def with_accelerator(cluster: Json, key: str, pod: Json, source: GroupSpec) -> tuple[Json, Json]:
    """The cluster's keys and the pod's, with the platform and the accelerator if those change no pod.

    `key` is where the pod goes in the config: `head` or `workers`.
    """
    found = accelerator_of(source, source.limits) or recognise_vendor(source.limits)
    if found is None:
        return cluster, pod
    accelerator, platform = found
    placed = present(platform=platform) | cluster
    # The accelerator renders a request and a limit. A limit alone has to stay as it is written.
    chips, _ = count_chips(source.limits)
    sizes = pod.get("extended_resources", {})
    kept = {name: size for name, size in sizes.items() if name != chips or isinstance(size, dict)}
    typed = present(**pod | {"accelerator": accelerator, "extended_resources": kept})
    before, after = cluster | {key: pod}, placed | {key: typed}
    return (
        (placed, typed) if is_valid(after) and render_draft(after) == render_draft(before) else (cluster, pod)
    )


def with_slice_dns(cluster: Json, group: Json, source: GroupSpec, others: Sequence[object]) -> Json:
    """The group, with `slice_dns` if its Services are in the input, or its pods' variables name them."""
    first_host = f"{cluster.get('name', UNNAMED)}-{source.name}".lower() + "-{}-0"
    peers = dig(source.env, "SLICE_HOSTNAMES", "value") or ""
    is_used = peers.partition(",")[0] == first_host.replace("{}", "$(SLICE_INDEX)")
    is_given = any(identity(other) == ("Service", first_host.replace("{}", "0")) for other in others)
    if not (is_used or is_given) or source.maximum * source.hosts > MOST_SLICE_SERVICES:
        return group
    typed = group | {"slice_dns": True}
    (slices,) = slices_of(spec_of(cluster | {"workers": typed}))
    return typed if is_used or all(is_among(service, others) for service in slices.companions({})) else group


def companions(spec: ClusterSpec, groups: Sequence[GroupSpec]) -> Iterator[Json]:
    if spec.create_namespace:
        yield bare_namespace(spec.namespace)
    templates = {group.name: group.template for group in groups}
    for slices in slices_of(spec):
        yield from slices.companions(templates[slices.group.name])


def bare_namespace(name: object) -> Json:
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}


def identity(resource: object) -> tuple[str, str]:
    return str(dig(resource, "kind")), str(dig(resource, "metadata", "name"))


def is_among(companion: Json, others: Sequence[object]) -> bool:
    """Whether some object is this one, apart from what the API server adds."""
    return any(
        identity(other) == identity(companion)
        and all(dig(other, "spec", key) == value for key, value in companion.get("spec", {}).items())
        for other in others
    )
