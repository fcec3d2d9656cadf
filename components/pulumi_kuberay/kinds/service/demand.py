"""Compares what a Serve config reserves with the cluster's pods. What the code reserves is not known."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from ...accelerators.hardware import RAY_TYPE_PREFIX
from ...faults import NO_VALUE, Fault
from ...objects import dig
from ..workload.capacity import A_SHARE, MORE_PODS, Bundle, Capacity, describe, total
from ..workload.check import walk
from ..workload.document import is_known, is_number
from .deployment import AutoscalingConfig, DeploymentOptions, RayActorOptions, ServeDeployment
from .llm import LLMConfig, LLMDeploymentConfig, PlacementGroupConfig
from .serve_config import ServeConfig

_PARALLEL_SIZES = ("tensor_parallel_size", "pipeline_parallel_size")


@dataclass(frozen=True)
class _Replica:
    """What one replica reserves."""

    bundles: list[tuple[Bundle, int]]
    path: str
    """The key that says so."""
    value: object = NO_VALUE
    strategy: object = "PACK"
    keys: Mapping[str, tuple[str, object]] = field(default_factory=dict)
    """For a resource that has a key of its own, that key and its value."""


def demand_faults(config: ServeConfig, capacity: Capacity) -> Iterator[Fault]:
    running: list[tuple[Bundle, int]] = []
    faults: list[Fault] = []
    for path, part in walk(config):
        options: object
        if isinstance(part, ServeDeployment):
            replica, options, options_path = _replica_of_deployment(part), part, path
        elif isinstance(part, LLMConfig):
            replica, options = _replica_of_model(part), part.deployment_config
            options_path = f"{path}.deployment_config"
        else:
            continue
        if replica is None:
            continue
        if lack := capacity.group_shortfall(replica.bundles, replica.strategy):
            key, value = replica.keys.get(lack.resource or "", (replica.path, replica.value))
            faults.append(lack.at(key, value).under(path))
        # Under a target capacity Serve runs only a part of the replicas.
        elif config.target_capacity in (None, 100):
            least = _fewest_replicas(options)
            running.append((total(replica.bundles), least[1] if least else 1))
            if least and isinstance(options, DeploymentOptions):
                faults += (f.under(options_path) for f in _count_faults(replica, options, *least, capacity))
    yield from faults
    if not faults and (lack := capacity.total_shortfall(total(running))):
        yield Fault(
            "applications", NO_VALUE, f"together {lack.problem.replace('needs', 'need')}", lack.fix, True
        )


def _fewest_replicas(options: object) -> tuple[str, int] | None:
    if not isinstance(options, DeploymentOptions):
        return None
    if isinstance(options.autoscaling_config, AutoscalingConfig):
        least = options.autoscaling_config.min_replicas
        return ("autoscaling_config.min_replicas", least) if is_known(least, int) else None
    return ("num_replicas", options.num_replicas) if is_known(options.num_replicas, int) else None


def _count_faults(
    replica: _Replica, options: DeploymentOptions, key: str, replicas: int, capacity: Capacity
) -> Iterator[Fault]:
    in_a_pod = options.max_replicas_per_node if is_number(options.max_replicas_per_node) else math.inf
    room = min(capacity.room_for(bundle, in_a_pod) / times for bundle, times in replica.bundles if times)
    if room < replicas:
        each = describe(total(replica.bundles))
        problem = f"replicas of {each} each do not fit, since the groups hold at most {math.floor(room)}"
        # An `autoscaling_config` in the code outranks the config's `num_replicas`.
        is_up_to_code = key == "num_replicas" and not isinstance(options, LLMDeploymentConfig)
        yield Fault(key, replicas, problem, MORE_PODS, warning=is_up_to_code)


def _replica_of_deployment(deployment: ServeDeployment) -> _Replica | None:
    actor = _actor(deployment.ray_actor_options, "ray_actor_options")
    if not isinstance(deployment.placement_group_bundles, list | tuple):
        return actor
    bundles = [(_known(each), 1) for each in deployment.placement_group_bundles]
    chip = {name: A_SHARE for name in (actor.keys if actor else ()) if name.startswith(RAY_TYPE_PREFIX)}
    bundles[0] = ({**bundles[0][0], **chip}, 1)
    keys = {name: actor.keys[name] for name in chip} if actor else {}
    return _Replica(
        bundles, "placement_group_bundles", strategy=deployment.placement_group_strategy, keys=keys
    )


def _actor(options: object, path: str) -> _Replica | None:
    if not isinstance(options, RayActorOptions):
        return None
    reserved = options.reserved()
    bundle = {name: amount for name, (_, amount) in reserved.items()}
    keys: dict[str, tuple[str, object]] = {
        name: (f"{path}.{key}", NO_VALUE) for name, (key, _) in reserved.items()
    }
    if is_known(chip := options.accelerator_type, str):
        bundle[RAY_TYPE_PREFIX + chip] = A_SHARE
        keys[RAY_TYPE_PREFIX + chip] = f"{path}.accelerator_type", chip
    return _Replica([(bundle, 1)], path, keys=keys)


def _replica_of_model(model: LLMConfig) -> _Replica | None:
    """The engine has a worker for each shard, and each worker a bundle."""
    sizes = {name: dig(model.engine_kwargs, name) for name in _PARALLEL_SIZES}
    sizes = {name: size for name, size in sizes.items() if is_known(size, int) and size > 1}
    workers, own = math.prod(sizes.values()), model.placement_group_config
    name = max(sizes, key=sizes.__getitem__, default=None)
    replica = _Replica([], f"engine_kwargs.{name}", sizes[name]) if name else _Replica([], "")
    bundles: list[tuple[Bundle, int]]
    # Another server, or a key of an earlier Ray, may reserve anything.
    if model.server_cls is not None or model.model_extra:
        return None
    if isinstance(own, PlacementGroupConfig):
        listed = own.bundles if isinstance(own.bundles, list | tuple) else ()
        bundles = [(_known(each), 1) for each in listed] or [(_known(own.bundle_per_worker), workers)]
        replica = _Replica([], "placement_group_config", strategy=own.strategy)
    elif own is None and (resource := _device_of(model)):
        bundles = [({resource: 1}, workers)]
    else:
        return None
    if not is_known(chip := model.accelerator_type, str):
        return replace(replica, bundles=bundles)
    needed = RAY_TYPE_PREFIX + ("A10G" if chip == "A10" else chip)  # Ray's LLM library reads it so.
    bundles = [({**bundle, needed: A_SHARE}, times) for bundle, times in bundles]
    return replace(replica, bundles=bundles, keys={needed: ("accelerator_type", chip)})


def _device_of(model: LLMConfig) -> str | None:
    if model.accelerator_config is not None:
        return {"cpu": "CPU", "gpu": "GPU", "tpu": "TPU"}.get(str(dig(model.accelerator_config, "kind")))
    if model.accelerator_type is None:
        return "GPU"
    if not is_known(model.accelerator_type, str):
        return None
    return "TPU" if model.accelerator_type.startswith("TPU") else "GPU"


def _known(bundle: object) -> Bundle:
    amounts = bundle.items() if isinstance(bundle, Mapping) else ()
    return {name: amount for name, amount in amounts if is_number(amount) and amount}
