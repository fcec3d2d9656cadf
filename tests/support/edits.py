"""Random edits of a cluster, and what each must do to the pods, worked out from the configs alone."""

import copy

KINDS = ("add", "remove", "rename", "reorder", "scale", "hosts", "image", "env", "head")
_SHAPING = ("image", "env", "num_of_hosts", "accelerator", "tolerations")


def first_config(autoscaler):
    config = {"name": "c", "ray_version": "2.61.0", "autoscaler": autoscaler, "update": {"allow": "all"}}
    groups = [_new_group(name, hosts, autoscaler) for name, hosts in (("a", 1), ("b", 2), ("c", 1))]
    return config | {"head": {"cpu": "500m", "memory": "2Gi"}, "worker_groups": groups}


def _new_group(name, hosts, elastic):
    counts = {"min_replicas": 1, "max_replicas": 3} if elastic else {"replicas": 2}
    return {"name": name, "cpu": "100m", "memory": "256Mi", "num_of_hosts": hosts, **counts}


def edit(config, kind, rng):
    config = copy.deepcopy(config)
    groups = config["worker_groups"]
    group, fresh = rng.choice(groups), f"{rng.getrandbits(24):06x}"
    if kind == "add" or (kind == "remove" and len(groups) == 1):
        new = _new_group(f"g{fresh}", rng.choice((1, 1, 2, 3)), config["autoscaler"] and rng.random() < 0.7)
        groups.insert(rng.randint(0, len(groups)), new)
    elif kind == "remove":
        groups.remove(group)
    elif kind == "rename":
        group["name"] = f"g{fresh}"
    elif kind == "reorder":
        rng.shuffle(groups)
    elif kind == "scale" and "replicas" in group:
        group["replicas"] = rng.choice([n for n in range(4) if n != group["replicas"]])
    elif kind == "scale":
        group["min_replicas"], group["max_replicas"] = sorted(rng.sample(range(4), 2))
    elif kind == "hosts":
        group["num_of_hosts"] = rng.choice([n for n in range(1, 5) if n != group["num_of_hosts"]])
    elif kind == "image":
        group["image"] = f"example.com/trainer:{fresh}"
    elif kind == "env":
        group["env"] = {"VERSION": f"v{fresh}"}
    else:
        config["head"]["env"] = {"VERSION": f"v{fresh}"}
    return config


def expected_counts(config, live_counts):
    def count(group):
        if "replicas" in group:
            return group["replicas"]
        return min(max(live_counts.get(group["name"], 0), group["min_replicas"]), group["max_replicas"])

    return {group["name"]: count(group) for group in config["worker_groups"]}


def survivors(old, new, counts, pods):
    """Of (uid, group, index) triples, the uids that the edit gives no reason to stop."""
    is_head_new = old["head"] != new["head"]
    if is_head_new and "fault_tolerance" not in new:
        return set()
    before, after = ({group["name"]: group for group in config["worker_groups"]} for config in (old, new))
    kept = {uid for uid, group, _ in pods if group == "head" and not is_head_new}
    for name in before.keys() & after.keys():
        # The hosts of a multislice group are told how many slices it has.
        shaping = (*_SHAPING, "replicas") if "accelerator" in after[name] else _SHAPING
        if all(before[name].get(key) == after[name].get(key) for key in shaping):
            lowest = sorted({index for _, group, index in pods if group == name})[: counts[name]]
            kept |= {uid for uid, group, index in pods if group == name and index in lowest}
    return kept
