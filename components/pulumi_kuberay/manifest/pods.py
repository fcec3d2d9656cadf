"""Renders the head's spec and each group's: derived values, then the cluster's, then the pod's own."""

from collections.abc import Iterator, Mapping, Sequence

from ..accelerators import Hardware
from ..faults import NO_VALUE, Fault
from ..objects import Json, dig, present
from ..spec import ClusterSpec, Size
from ..spec.groups import RayPod
from . import derived, keys
from .derived import Derived
from .env import env_list, order_warnings
from .fields import FieldCheck, type_at
from .merge import merge
from .params import RESOURCE_FLAGS, encode_param, encode_params
from .placement import keep_placement, node_affinity, union
from .pod_values import POD_SPEC, TEMPLATE, combine, read_values
from .revision import RESTART_TOKEN


class PodRenderer:
    """Renders the pods of one spec. Faults gather in `check`."""

    def __init__(self, spec: ClusterSpec, check: FieldCheck) -> None:
        self._spec = spec
        self._check = check
        self._shared = read_values(spec, "", check)
        check.faults += order_warnings(spec.env_order, spec.env, "env_order")

    def group_spec(self, pod: RayPod, extra: Derived, hardware: Hardware | None) -> Json:
        """The fields that `headGroupSpec` and a worker group have in common."""
        path = self._spec.path_of(pod)
        template = self._template(pod, path, extra, hardware)
        params = self._params(pod, path, extra)
        labels = dict(sorted({**extra.ray_labels, **pod.ray_labels}.items()))
        # From 1.5 there is a field, and the flag is refused.
        if labels and self._spec.kuberay.release < (1, 5, 0):
            params["labels"] = self._labels_flag(pod, path, labels)
            labels = {}
        # Ray's autoscaler expects the start params, even empty.
        fields = {"rayStartParams": params} | keys.to_fields(keys.RAY, {"ray_labels": labels})
        return fields | {"template": template}

    def _template(self, pod: RayPod, path: str, extra: Derived, hardware: Hardware | None) -> Json:
        patch = self._check.read(pod.pod_template, type_at(*TEMPLATE), f"{path}.pod_template", patch=True)
        values = combine(self._shared, read_values(pod, f"{path}.", self._check))
        values["resource_claims"] = _with_derived(extra.claims, values.get("resource_claims", []), "name")
        container = self._container(pod, path, values, extra, hardware, patch)
        # A custom accelerator's tolerations are the user's own writing.
        tolerations = self._check.read(
            extra.tolerations, type_at(*POD_SPEC, "tolerations"), f"{path}.accelerator.tolerations"
        )
        selector = values.get("node_selector", {})
        affinity = extra.pod_affinity | node_affinity(list(self._node_expressions(pod, selector, extra)))
        own_affinity = keep_placement({"spec": {"affinity": values.get("affinity", {})}}, affinity, ())
        values.setdefault("termination_grace_period_seconds", extra.grace_period)
        values |= {
            "sidecars": [container, *values.get("sidecars", ())],
            "image_pull_secrets": [
                {"name": name} for name in dict.fromkeys(values.get("image_pull_secrets", ()))
            ],
            "node_selector": self._node_selector(pod, selector, extra),
            "tolerations": union(tolerations, values.get("tolerations", [])),
            "affinity": merge(affinity, own_affinity["spec"]["affinity"]),
            "pod_labels": dict(values.get("pod_labels", {})),
            "pod_annotations": {**extra.annotations, **values.get("pod_annotations", {}), **self._token(pod)},
        }
        template = present(
            metadata=keys.to_fields(keys.POD_METADATA, values), spec=keys.to_fields(keys.POD, values)
        )
        patched: Json = merge(template, keep_placement(patch, affinity, tolerations))
        return patched

    def _container(
        self, pod: RayPod, path: str, values: Json, extra: Derived, hardware: Hardware | None, patch: Json
    ) -> Json:
        env = {**extra.env, **values.get("env", {})}
        self._check.faults += order_warnings(pod.env_order, env, f"{path}.env_order")
        extended = {**self._chips(pod, path, hardware, patch), **pod.extended_resources}
        claims = [{"name": claim.get("name")} for claim in values["resource_claims"]]
        rendered = {
            "image": values.get("image") or derived.image(self._spec, pod, hardware),
            "ports": _with_derived(extra.ports, values.get("ports", []), "name", "containerPort"),
            "env": env_list(env, [*self._spec.env_order, *pod.env_order]),
            "resources": resources(pod.cpu or extra.cpu, pod.memory or extra.memory, extended)
            | present(claims=claims),
        }
        return keys.to_fields(keys.CONTAINER, values | rendered)

    def _token(self, pod: RayPod) -> dict[str, str]:
        tokens = [token for token in (self._spec.restart_token, pod.restart_token) if token is not None]
        return {RESTART_TOKEN: "/".join(tokens)} if tokens else {}

    def _chips(self, pod: RayPod, path: str, hardware: Hardware | None, patch: Json) -> dict[str, int]:
        if hardware is None:
            return {}
        name = hardware.resource
        containers = dig(patch, "spec", "containers") or ()
        patched = next((c for c in containers if c.get("name") == pod.container_name), None)
        size = pod.extended_resources.get(name)
        given = {
            f"extended_resources.{name}": (size.limit or size.request) if isinstance(size, Size) else size,
            "pod_template": dig(patched, "resources", "limits", name),
        }
        for key, amount in given.items():
            if amount not in (None, str(hardware.count)):
                problem = f"contradicts the accelerator's {hardware.count} of {name}"
                fix = "set the count on the accelerator, and remove this or make it the same"
                self._check.faults.append(Fault(f"{path}.{key}", amount, problem, fix))
        # An imported pod may give only the limit, and must stay as it is.
        return {} if given["pod_template"] and not self._spec.defaults_of(pod) else {name: hardware.count}

    def _node_selector(self, pod: RayPod, selector: Mapping[str, str], extra: Derived) -> dict[str, str]:
        for key, value in selector.items():
            if extra.node_selector.get(key, value) != value:
                self._warn_of_override(pod, key, value, extra.node_selector[key])
        return {**extra.node_selector, **selector}

    def _node_expressions(self, pod: RayPod, selector: Mapping[str, str], extra: Derived) -> Iterator[Json]:
        """The derived expressions, except those that no node could meet together with the selector."""
        for expression in extra.node_affinity:
            key, values = expression["key"], expression.get("values", ())
            if expression["operator"] == "In" and selector.get(key) not in (None, *values):
                self._warn_of_override(pod, key, selector[key], " or ".join(values))
            else:
                yield expression

    def _warn_of_override(self, pod: RayPod, key: str, value: str, selected: str) -> None:
        path = self._spec.path_of(pod)
        if key in pod.node_selector:
            where, whose = f"{path}.node_selector.{key}", ""
        else:
            where, whose = f"node_selector.{key}", f" of {path}"
        problem = f"overrides {selected}, which the accelerator or capacity{whose} selects"
        self._check.faults.append(Fault(where, value, problem, "remove it if unintended", warning=True))

    def _labels_flag(self, pod: RayPod, path: str, labels: Mapping[str, str]) -> str:
        """The labels, and then those of the pod's own flag, since in Ray the later ones win."""
        pairs = [f"{key}={value}" for key, value in labels.items()]
        own = pod.ray_start_params.get("labels")
        if verbatim := pod.ray_start_params_verbatim.get("labels"):
            pairs.append(verbatim)
        elif isinstance(own, str) and "=" in own and "{" not in own:
            pairs.append(encode_param(own))
        elif own:
            problem = f"is not key=value pairs, and so cannot join {pairs[0]}"
            fault = Fault(f"{path}.ray_start_params.labels", own, problem, "use ray_labels")
            self._check.faults.append(fault)
        return ",".join(pairs)

    def _params(self, pod: RayPod, path: str, extra: Derived) -> dict[str, str]:
        params = dict(pod.ray_start_params)
        by_flag = params.pop("resources", {})
        for name, amount in pod.ray_resources.items():
            if name in by_flag or RESOURCE_FLAGS.get(name) in params:
                fault = Fault(
                    f"{path}.ray_resources.{name}", amount, "is in ray_start_params too", "keep one"
                )
                self._check.faults.append(fault)
        encoded = encode_params(params, {**extra.ray_resources, **by_flag, **pod.ray_resources})
        written = {*pod.ray_start_params, *(RESOURCE_FLAGS.get(name) for name in pod.ray_resources)}
        for flag in pod.ray_start_params_verbatim:
            # A flag may replace a derived count of GPUs, but Ray resources would be lost with `resources`.
            if flag in written or (flag == "resources" and flag in encoded):
                problem = "is set by ray_start_params, ray_resources or the accelerator too"
                fault = Fault(f"{path}.ray_start_params_verbatim.{flag}", NO_VALUE, problem, "keep one")
                self._check.faults.append(fault)
        return dict(sorted({**encoded, **pod.ray_start_params_verbatim}.items()))


def resources(cpu: object, memory: object, extended: Mapping[str, object]) -> Json:
    requests: Json = {}
    limits: Json = {}
    for name, size in {"cpu": cpu, "memory": memory, **extended}.items():
        amounts = (size.request, size.limit) if isinstance(size, Size) else (size, size)
        for side, amount in zip((requests, limits), amounts, strict=True):
            if amount is not None:
                side[name] = str(amount)
    return present(requests=requests, limits=limits)


def _with_derived(items: Sequence[Json], own: list[Json], *identities: str) -> list[Json]:
    """Derived items and then the pod's own, each of which replaces one that shares an identity with it."""
    taken = {(key, item.get(key)) for item in own for key in identities}
    return [item for item in items if not any((key, item[key]) in taken for key in identities)] + own
