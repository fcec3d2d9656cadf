"""Why a group changes, in the keys that its user edited.

One key can set many fields: an accelerator sets selectors, tolerations, sizes and the image. A RayCluster
does not record its keys, so they are recognised in it, and rendered again by themselves. A field that is
as they render it, both before and after, needs no reason of its own.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..accelerators.capacity import recognise_capacity
from ..accelerators.chip_request import CLIQUE_LABEL
from ..accelerators.recognition import recognise_vendor
from ..faults import SpecError
from ..importer.drafts import render_draft
from ..manifest import kueue
from ..manifest.drain import TIMEOUT_VARIABLE
from ..manifest.eviction import protection_of
from ..manifest.normalise import normalise
from ..manifest.params import declared_resources
from ..manifest.placement import REQUIRED
from ..manifest.pools import own_pool
from ..manifest.raycluster import GroupSpec, group_specs_of, head_of
from ..manifest.rules.accelerator import accelerator_of
from ..objects import Json, Object, dig, present
from ..versions import image_versions, parse_version
from . import field_diff


def restart_reasons(before: Object, old: GroupSpec, after: Object, new: GroupSpec) -> list[str]:
    """The edits that shape a group's pods."""
    if not (fields := field_diff.restart_reasons(before, old, after, new)):
        return []
    old_config, new_config = _config(before, old), _config(after, new)
    was, now = _comparable(old), _comparable(new)
    edits: list[str] = []
    if old_config != new_config:
        try:
            was = _followed(was, now, _implied(old_config), _implied(new_config))
        except SpecError:  # No keys say this, as when a value is not known yet.
            return fields
        has_image_followed = old.container.get("image") != GroupSpec(old.name, was).container.get("image")
        edits += _edits(old_config, new_config, with_versions=has_image_followed)
    rest = field_diff.restart_reasons(before, replace(old, spec=was), after, replace(new, spec=now))
    pools = own_pool(old.pod), own_pool(new.pod)
    # A pool's name follows all that shapes its nodes.
    if pools[0] != pools[1] and not (all(pools) and edits + rest):
        edits.append(f"node_pool: {'changed' if all(pools) else 'added' if pools[1] else 'removed'}")
    return list(dict.fromkeys(edits + rest)) or fields


def config_reasons(before: Object, old: GroupSpec, after: Object, new: GroupSpec) -> list[str]:
    """The edits that touch no pod, without those that follow from a reason to restart."""
    if _image_states_the_version(before) and _image_states_the_version(after):
        before = {**before, "spec": before["spec"] | {"rayVersion": after["spec"]["rayVersion"]}}
    reasons = field_diff.config_reasons(before, old, after, new)
    if all((protection_of(group.template) is None) == (group.hosts == 1) for group in (old, new)):
        return [reason for reason in reasons if not reason.startswith("evictable:")]
    return reasons


def _image_states_the_version(cr: Object) -> bool:
    stated = image_versions(head_of(cr).container.get("image", ""))[0]
    return stated is not None and stated == parse_version(cr["spec"].get("rayVersion"))


def _config(cr: Object, group: GroupSpec) -> Json:
    """A config of this group alone, with only the keys that set several fields."""
    found = accelerator_of(group, group.limits) or recognise_vendor(group.limits)
    accelerator, platform = found or ({}, None)
    capacity, platform = recognise_capacity(group.pod.get("nodeSelector") or {}, platform) or (None, platform)
    is_tpu, is_multislice = accelerator.get("kind") == "tpu", "MEGASCALE_NUM_SLICES" in group.env
    if accelerator:
        domain = None if is_tpu else dig(group.pod, "affinity", "podAffinity", REQUIRED, 0, "topologyKey")
        own_domain = None if domain == CLIQUE_LABEL else domain
        accelerator |= present(multislice=is_multislice or None, topology_key=own_domain)
    drain, topology = dig(group.env, TIMEOUT_VARIABLE, "value"), group.annotations.get(kueue.SLICE_TOPOLOGY)
    slices = present(
        name=group.name,
        capacity=capacity,
        num_of_hosts=None if is_tpu else group.hosts,
        replicas=group.replicas if is_multislice else None,
        slice_dns="SLICE_HOSTNAMES" in group.env or None,
        update={"drain_seconds": int(drain)} if str(drain).isdecimal() else None,
    )
    pod = present(accelerator=accelerator)
    return present(
        name=dig(cr, "metadata", "name"),
        platform=platform,
        ray_version=cr["spec"].get("rayVersion"),
        python_version=image_versions(head_of(cr).container.get("image", ""))[1],
        auth="disabled" if dig(cr, "spec", "authOptions", "mode") == "disabled" else None,
        queue={"name": "any", "topology": topology} if topology else None,
    ) | ({"head": pod} if group.is_head else {"workers": slices | pod})


def _implied(config: Json) -> Json:
    """The group's part of the spec that such a config renders."""
    implied = _comparable(group_specs_of(render_draft(config))[-1])
    if "num_of_hosts" in _pod(config):  # It is a field too, and gives its own reason.
        implied.pop("numOfHosts", None)
    return implied


def _comparable(group: GroupSpec) -> Json:
    """A group's part of the spec in one spelling, with its Ray resources one by one, and without its pool."""
    spec: Json = normalise(group.spec)
    if resources := declared_resources(group.params):
        spec["rayStartParams"]["resources"] = resources
    if pool := own_pool(group.pod):
        pod = spec["template"]["spec"]
        pod["nodeSelector"] = {key: value for key, value in pod["nodeSelector"].items() if value != pool}
        pod["tolerations"] = [each for each in pod["tolerations"] if each.get("value") != pool]
    return spec


def _followed(was: Any, now: Any, implied_was: Any, implied_now: Any, field: str = "") -> Any:
    """`was`, with each part taken from `now` that is the implied one both before and after."""
    if was == implied_was and now == implied_now:
        return now
    values = (was, now, implied_was, implied_now)
    if all(isinstance(value, dict | None) for value in values):
        was, now, implied_was, implied_now = (value or {} for value in values)
        parts = {
            key: _followed(was.get(key), now.get(key), implied_was.get(key), implied_now.get(key), key)
            for key in was | now
        }
        return {key: part for key, part in parts.items() if part is not None}
    if not all(isinstance(value, list | None) for value in values):
        return was
    was, now, implied_was, implied_now = (value or [] for value in values)
    if field == "containers":
        return [_followed(was[0], now[0], implied_was[0], implied_now[0]), *was[1:]]
    own = [item for item in was if item not in implied_was]
    if own == [item for item in now if item not in implied_now]:
        return now
    return [item for item in now if item in implied_now] + own


def _edits(old: Json, new: Json, *, with_versions: bool) -> Iterator[str]:
    """The versions are the cluster's, and are a group's reason only if its image has followed them."""
    was, now = _pod(old), _pod(new)
    pairs: Json = {
        key: (old.get(key), new.get(key)) for key in ("ray_version", "python_version") if with_versions
    }
    chips = was.get("accelerator", {}), now.get("accelerator", {})
    if chips[0] and all(chips[0].get(key) == chips[1].get(key) for key in ("kind", "model")):
        pairs |= {f"accelerator.{key}": (chips[0].get(key), chips[1].get(key)) for key in chips[0] | chips[1]}
        if was.get("capacity") == now.get("capacity"):  # Otherwise its labels may be what tells the platform.
            pairs["platform"] = old.get("platform"), new.get("platform")
    else:
        is_counted = chips[0].get("count") != chips[1].get("count")
        pairs["accelerator"] = _hardware(chips[0], is_counted), _hardware(chips[1], is_counted)
    pairs["capacity"] = tuple(" ".join(pod.get("capacity", {}).values()) or None for pod in (was, now))
    pairs["slice_dns"] = was.get("slice_dns", False), now.get("slice_dns", False)
    pairs["update.drain_seconds"] = dig(was, "update", "drain_seconds"), dig(now, "update", "drain_seconds")
    pairs["queue.topology"] = dig(old, "queue", "topology"), dig(new, "queue", "topology")
    if "replicas" in was and "replicas" in now:
        pairs["replicas"] = was["replicas"], now["replicas"]
    return (f"{key}: {_word(a)} -> {_word(b)}" for key, (a, b) in pairs.items() if a != b)


def _pod(config: Json) -> Json:
    return config.get("workers") or config.get("head") or {}


def _hardware(accelerator: Json, is_counted: bool) -> str | None:
    """Such as `H100`, `8 x H100`, `A100 1g.5gb` or `v6e 4x4`."""
    if not accelerator:
        return None
    name = accelerator.get("model") or f"any {accelerator['kind']}"
    count = f"{accelerator['count']} x" if is_counted and "count" in accelerator else None
    return " ".join(filter(None, [count, name, accelerator.get("mig"), accelerator.get("topology")]))


def _word(value: object) -> str:
    return "unset" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
