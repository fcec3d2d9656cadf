"""A Ray job with a task for each kind of hardware. It prints where each one ran."""

import os
import socket

import ray
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy
from ray.util.tpu import slice_placement_group

ROW = "{:<16}{:<7}{:<12}{}"


@ray.remote
def locate(task: str) -> str:
    group = ray.get_runtime_context().get_node_labels()["ray.io/node-group"]
    place = (
        f"{os.environ['SLICE_INDEX']}/{os.environ['SLICE_HOST_INDEX']}"
        if "SLICE_INDEX" in os.environ
        else "-"
    )
    return ROW.format(task, group, place, socket.gethostname())


ray.init()
tasks = [
    # Accelerator hosts have CPUs too, so a task that should stay off them says so.
    locate.options(label_selector={"ray.io/node-group": "cpu"}).remote("CPU"),
    locate.options(num_gpus=1, accelerator_type="L4").remote("1 x L4"),
]

# One bundle on each host of one slice.
tpu = slice_placement_group(topology="2x2x2", accelerator_version="v5p")
for bundle in range(tpu.placement_group.bundle_count):
    on_host = PlacementGroupSchedulingStrategy(tpu.placement_group, bundle)
    tasks.append(locate.options(resources={"TPU": 4}, scheduling_strategy=on_host).remote("4 x TPU v5p"))

print(ROW.format("TASK", "GROUP", "SLICE/HOST", "POD"), *ray.get(tasks), sep="\n")
