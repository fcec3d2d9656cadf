"""Google's TPUs: the generations, the shapes that their slices come in, and what follows from a shape."""

import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from ..faults import Fault
from ..versions import Version, dotted
from .hardware import Hardware, Placement, Platform, ray_labels, ray_resources, toleration
from .machines import Machine, default_size
from .names import either

RESOURCE = "google.com/tpu"
MODEL_LABEL = "cloud.google.com/gke-tpu-accelerator"
TOPOLOGY_LABEL = "cloud.google.com/gke-tpu-topology"
POLICY_LABEL = "cloud.google.com/placement-policy-name"
_CHIPS_LABEL = "cloud.google.com/gke-accelerator-count"
POOL_LABEL = "cloud.google.com/gke-nodepool"

Shape = tuple[int, ...]

_FLAT = ((1, 1), (2, 2), (2, 4), (4, 4), (4, 8), (8, 8), (8, 16), (16, 16))
_BELOW_A_CUBE = ((2, 2, 1), (2, 2, 2), (2, 2, 4), (2, 4, 4))
_SIDES = range(4, 257, 4)
_CHIPS_PER_HOST = 4


@dataclass(frozen=True)
class Cubes:
    """Large slices are built from cubes of 4x4x4 chips."""

    max_chips: int
    ray_limit: Shape
    """The longest sides that Ray's own table of topologies has."""
    any_order: bool = False

    def __contains__(self, shape: Shape) -> bool:
        return (
            len(shape) == 3
            and all(side in _SIDES for side in shape)
            and math.prod(shape) <= self.max_chips
            and (self.any_order or list(shape) == sorted(shape))
        )

    def __iter__(self) -> Iterator[Shape]:
        """Every size once, with its sides in ascending order."""
        return (shape for shape in itertools.combinations_with_replacement(_SIDES, 3) if shape in self)


@dataclass(frozen=True, kw_only=True)
class Generation:
    name: str
    aliases: tuple[str, ...]
    gke_label: str
    ray_type: str
    pod_type: str
    """How Google names a slice, before the number of its cores."""
    cores_per_chip: int
    machines: tuple[Machine, ...]
    shapes: tuple[Shape, ...]
    cubes: Cubes | None = None
    autoscales_from: Version | None = None
    """The first Ray whose autoscaler reads this generation's label correctly."""

    def has(self, shape: Shape) -> bool:
        return shape in self.shapes or shape in (self.cubes or ())

    def host_sizes(self, shape: Shape) -> tuple[int, ...]:
        """The chips per host that a shape comes with, the default first."""
        chips = math.prod(shape)
        one_host = [machine.chips for machine in self.machines if machine.chips == chips]
        return (*one_host, _CHIPS_PER_HOST) if chips > _CHIPS_PER_HOST else (chips,)

    def nearest(self, shape: Shape) -> list[Shape]:
        """The valid shapes that are closest in size, and then in form."""

        def distance(other: Shape) -> tuple[int, int]:
            sides = zip(sorted(shape), sorted(other), strict=False)
            return abs(math.prod(shape) - math.prod(other)), sum(abs(a - b) for a, b in sides)

        return sorted((*self.shapes, *(self.cubes or ())), key=distance)[:3]


def _machine(chips: int, cpus: int, memory_gib: int, series: str) -> Machine:
    return Machine("gcp", chips, cpus, memory_gib, (f"{series}-{chips}t",))


GENERATIONS = (
    Generation(
        name="v4",
        aliases=("v4-podslice",),
        gke_label="tpu-v4-podslice",
        ray_type="TPU-V4",
        pod_type="v4",
        cores_per_chip=2,
        machines=(_machine(4, 240, 407, "ct4p-hightpu"),),
        shapes=_BELOW_A_CUBE,
        cubes=Cubes(4096, ray_limit=(12, 12, 16), any_order=True),
    ),
    Generation(
        name="v5e",
        aliases=("v5litepod", "v5lite", "v5-lite-podslice"),
        gke_label="tpu-v5-lite-podslice",
        ray_type="TPU-V5LITEPOD",
        pod_type="v5litepod",
        cores_per_chip=1,
        machines=(
            _machine(1, 24, 48, "ct5lp-hightpu"),
            _machine(4, 112, 192, "ct5lp-hightpu"),
            _machine(8, 224, 384, "ct5lp-hightpu"),
        ),
        shapes=_FLAT,
        autoscales_from=(2, 56, 1),
    ),
    Generation(
        name="v5p",
        aliases=("v5p-slice",),
        gke_label="tpu-v5p-slice",
        ray_type="TPU-V5P",
        pod_type="v5p",
        cores_per_chip=2,
        machines=(_machine(4, 208, 448, "ct5p-hightpu"),),
        shapes=_BELOW_A_CUBE,
        cubes=Cubes(8960, ray_limit=(16, 16, 24)),
    ),
    Generation(
        name="v6e",
        aliases=("trillium", "v6e-slice"),
        gke_label="tpu-v6e-slice",
        ray_type="TPU-V6E",
        pod_type="v6e",
        cores_per_chip=1,
        machines=(
            _machine(1, 44, 176, "ct6e-standard"),
            _machine(4, 180, 720, "ct6e-standard"),
            _machine(8, 180, 1440, "ct6e-standard"),
        ),
        shapes=_FLAT,
    ),
    Generation(
        name="7x",
        aliases=("v7x", "ironwood"),
        gke_label="tpu7x",
        ray_type="TPU-V7X",
        pod_type="tpu7x",
        cores_per_chip=2,
        machines=(_machine(1, 56, 248, "tpu7x-standard"), _machine(4, 224, 960, "tpu7x-standard")),
        shapes=((1, 1, 1), *_BELOW_A_CUBE),
        cubes=Cubes(9216, ray_limit=(16, 24, 24)),
        autoscales_from=(2, 56, 1),
    ),
)


def parse_topology(text: str) -> Shape | None:
    """The sides of `4x4` or `2x2x4`, in the order written: GKE compares the label as text."""
    sides = [side.strip() for side in re.split("[xX\N{MULTIPLICATION SIGN}]", text)]
    readable = len(sides) <= 4 and all(re.fullmatch("[0-9]{1,6}", side) for side in sides)
    return tuple(map(int, sides)) if readable else None


def topology_of(shape: Shape) -> str:
    return "x".join(map(str, shape))


@dataclass(frozen=True)
class TpuRequest:
    """A slice as the user asked for it. The other members hold only when `faults` finds none."""

    generation: Generation
    shape: Shape
    chips_per_host: int | None = None
    multislice: bool = False
    placement_policy: str | None = None

    @property
    def topology(self) -> str:
        return topology_of(self.shape)

    @property
    def label(self) -> str:
        return f"TPU {self.generation.name} {self.topology}"

    @property
    def count(self) -> int:
        return self.chips_per_host or self.generation.host_sizes(self.shape)[0]

    @property
    def hosts(self) -> int:
        return math.prod(self.shape) // self.count

    def faults(self) -> Iterator[Fault]:
        """What is wrong in any context, with paths relative to the accelerator."""
        generation = self.generation
        if not generation.has(self.shape):
            nearest = either(map(topology_of, generation.nearest(self.shape)))
            yield Fault("topology", self.topology, f"is not a TPU {generation.name} shape", f"use {nearest}")
        elif self.count not in (sizes := generation.host_sizes(self.shape)):
            yield Fault(
                "chips_per_host", self.count, f"is not a host of {self.label}", f"use {either(sizes)}"
            )
        elif self.multislice and self.hosts == 1:
            problem = f"joins multi-host slices, and {self.label} is one host"
            yield Fault("multislice", True, problem, "remove it, or choose a larger topology")

    def hardware(
        self, *, platform: Platform, ray_version: Version | None, hosts: int | None, autoscaled: bool
    ) -> Hardware:
        generation = self.generation
        machines = tuple(machine for machine in generation.machines if machine.chips == self.count)
        cpu, memory = default_size(machines, self.count)
        cores = math.prod(self.shape) * generation.cores_per_chip
        return Hardware(
            label=self.label,
            resource=RESOURCE,
            count=self.count,
            hosts=self.hosts,
            machines=machines,
            placement=Placement(self._selector(), tolerations=(toleration(RESOURCE),)),
            ray_resources=ray_resources("TPU", self.count, generation.ray_type),
            ray_labels=ray_labels(generation.ray_type),
            cpu=cpu,
            memory=memory,
            env={"TPU_ACCELERATOR_TYPE": f"{generation.pod_type}-{cores}", "TPU_TOPOLOGY": self.topology},
            image_suffix="",
            domain_key=POOL_LABEL,
            domain_hosts=self.hosts,
            tpu=generation.name,
            multislice=self.multislice,
            faults=(*self._cluster_faults(platform, hosts), *self._ray_faults(ray_version, autoscaled)),
        )

    def _selector(self) -> dict[str, str]:
        selector = {MODEL_LABEL: self.generation.gke_label, TOPOLOGY_LABEL: self.topology}
        if len(self.generation.host_sizes(self.shape)) > 1:
            # Both kinds of 2x4 pool carry the two labels above, and a 4-chip pod fits an 8-chip host.
            selector[_CHIPS_LABEL] = str(self.count)
        if self.placement_policy:
            selector[POLICY_LABEL] = self.placement_policy
        return selector

    def _cluster_faults(self, platform: Platform, hosts: int | None) -> Iterator[Fault]:
        if platform == "generic":
            problem = "selects nodes by GKE's labels, also on platform generic"
            fix = f"label the nodes with {MODEL_LABEL}, {TOPOLOGY_LABEL} and {POOL_LABEL}"
            yield Fault("accelerator.kind", "tpu", problem, fix, warning=True)
        elif platform != "gke":
            yield Fault("accelerator.kind", "tpu", f"is not offered on {platform}", "use platform: gke")
        if hosts not in (None, self.hosts):
            fix = f"use {self.hosts}, or leave it out"
            for size in self.generation.host_sizes(self.shape):
                if size * (hosts or 0) == math.prod(self.shape):
                    fix += f"; for {hosts}, set accelerator.chips_per_host: {size}"
            yield Fault(
                "num_of_hosts", hosts, f"contradicts {self.label} with {self.count} chips per host", fix
            )

    def _ray_faults(self, ray_version: Version | None, autoscaled: bool) -> Iterator[Fault]:
        first, cubes = self.generation.autoscales_from, self.generation.cubes
        if autoscaled and ray_version and first and ray_version < first:
            problem = f"is misread by the autoscaler of Ray {dotted(ray_version)}"
            fix = f"use Ray {dotted(first)} or later, or turn the autoscaler off"
            yield Fault("accelerator.model", self.generation.name, problem, fix)
        if cubes and (
            self.count == 1 or any(a > b for a, b in zip(self.shape, cubes.ray_limit, strict=True))
        ):
            problem = "is a shape that GKE offers and Ray's slice_placement_group refuses"
            fix = f"reserve its hosts yourself, or choose one from 2x2x1 to {topology_of(cubes.ray_limit)}"
            yield Fault("accelerator.topology", self.topology, problem, fix, warning=True)
