"""From a number of chips of one model to the hardware of a group."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

from ..faults import Fault, suggest
from ..versions import Version
from .chips import CHIPS, NEURON, Chip
from .hardware import Hardware, Platform, ray_labels, ray_resources
from .machines import Machine, default_size
from .names import either
from .platforms import GKE_MIG_LABEL, KARPENTER_PREFIXES, PLATFORMS, chip_placement, machines_on, model_labels

MIG_RESOURCE_PREFIX = "nvidia.com/mig-"
CLIQUE_LABEL = "nvidia.com/gpu.clique"


@dataclass(frozen=True)
class ChipRequest:
    """One pod's chips as the user asked for them. `hardware` holds only when `faults` finds none."""

    chip: Chip
    given_count: int | None = None
    mig: str | None = None
    topology_key: str | None = None

    @property
    def label(self) -> str:
        return f"{self.chip.name} {self.mig}" if self.mig else self.chip.name

    @property
    def count(self) -> int:
        """By default one, or the whole host where hosts come in one size."""
        if self.given_count is not None:
            return self.given_count
        sizes = {machine.chips for machine in self.chip.machines}
        return sizes.pop() if len(sizes) == 1 and not self.mig else 1

    def faults(self) -> Iterator[Fault]:
        """What is wrong in any context, with paths relative to the accelerator."""
        chip = self.chip
        profiles = chip.mig_profiles + chip.mig_profiles_off_gke
        if self.mig is not None and not profiles:
            fix = f"remove it, or use {either(other.name for other in CHIPS if other.mig_profiles)}"
            yield Fault("mig", self.mig, f"is set, but {chip.name} has no MIG profiles", fix)
        elif self.mig is not None and self.mig not in profiles:
            yield Fault(
                "mig", self.mig, f"is not a MIG profile of {chip.name}", f"use {either(sorted(profiles))}"
            )
        elif not self._fitting(chip.machines):
            yield self._count_fault(chip.machines, "")

    def hardware(self, *, platform: Platform, ray_version: Version | None, hosts: int | None) -> Hardware:
        chip, vendor, hosts = self.chip, self.chip.vendor, hosts or 1
        machines = self._fitting(machines_on(platform, chip))
        labels = model_labels(platform, chip, machines)
        faults = (
            *self._platform_faults(platform, machines, bool(labels)),
            *self._slice_faults(platform, hosts),
        )
        resource = vendor.resource
        if self.mig and platform == "gke":
            labels[GKE_MIG_LABEL] = (self.mig,)
        elif self.mig:
            resource = MIG_RESOURCE_PREFIX + self.mig
        cpu, memory = default_size(machines or chip.machines, self.count * self._device_size)
        return Hardware(
            label=self.label,
            resource=resource,
            count=self.count,
            machines=tuple(machines),
            devices_per_chip=int(1 / self._device_size),
            arm64=chip.arm64,
            max_hosts=chip.nvlink_hosts,
            placement=chip_placement(platform, chip, labels),
            ray_resources=ray_resources(vendor.ray_resource, self.count * chip.ray_units, chip.ray_type),
            ray_labels=ray_labels(chip.ray_type),
            cpu=cpu,
            memory=memory,
            image_suffix=image_suffix(chip, ray_version),
            domain_key=self.topology_key or (CLIQUE_LABEL if chip.nvlink_hosts else None),
            domain_hosts=chip.nvlink_hosts,
            compute_domain=chip.nvlink_hosts is not None and hosts > 1,
            faults=faults,
        )

    @property
    def _device_size(self) -> Fraction:
        """The part of a chip that one device is: `3g.40gb` is three of an H100's seven compute slices."""
        if not self.mig:
            return Fraction(1)
        return Fraction(_compute_slices(self.mig), max(map(_compute_slices, self.chip.mig_profiles)))

    def _counts(self, machine: Machine) -> list[int]:
        """What a pod may take of a machine. Whole chips must divide it evenly, or some are stranded."""
        if self.mig:
            return list(range(1, machine.chips * int(1 / self._device_size) + 1))
        return [count for count in range(1, machine.chips + 1) if machine.chips % count == 0]

    def _fitting(self, machines: Sequence[Machine]) -> list[Machine]:
        return [machine for machine in machines if self.count in self._counts(machine)]

    def _count_fault(self, machines: Sequence[Machine], where: str) -> Fault:
        counts = sorted({count for machine in machines for count in self._counts(machine)})
        fix = f"use at most {counts[-1]}" if self.mig else f"use {either(counts)}"
        if self.count > counts[-1]:
            fix += "; the count is per pod, and replicas or num_of_hosts add pods"
        return Fault(
            "count", self.count, f"is not a whole or an even share of any {self.label} host{where}", fix
        )

    def _platform_faults(
        self, platform: Platform, fitting: Sequence[Machine], labelled: bool
    ) -> Iterator[Fault]:
        chip = self.chip
        if not (offered := machines_on(platform, chip)):
            platforms = either(other for other in PLATFORMS if machines_on(other, chip))
            fix = f"choose another model, or platform {platforms}; kind: custom describes any other node"
            yield Fault("accelerator.model", chip.name, f"is not offered on {platform}", fix)
            return
        if not fitting:
            yield self._count_fault(offered, f" on {platform}").under("accelerator")
            return
        if not labelled:
            problem = (
                f"has no known node label on {platform}, so any node with {chip.vendor.resource} may be used"
            )
            fix = "if the cluster has several models, give the group a node_selector"
            yield Fault("accelerator.model", chip.name, problem, fix, warning=True)
        if self.mig and platform == "gke" and self.mig not in chip.mig_profiles:
            yield Fault(
                "accelerator.mig", self.mig, "is not offered on gke", suggest(self.mig, chip.mig_profiles)
            )
        if self.mig and platform in KARPENTER_PREFIXES:
            problem = f"is a resource that {platform} does not launch nodes for"
            yield Fault("accelerator.mig", self.mig, problem, "keep partitioned nodes running", warning=True)
        if chip.vendor is NEURON and self.count not in (1, *(machine.chips for machine in fitting)):
            problem = "is part of a host, whose chips must then be adjacent"
            fix = "install the Neuron scheduler extension, or take one chip or a whole host"
            yield Fault("accelerator.count", self.count, problem, fix, warning=True)

    def _slice_faults(self, platform: Platform, hosts: int) -> Iterator[Fault]:
        chip = self.chip
        yield from _idle_topology_key(self.topology_key, hosts)
        if hosts == 1 or chip.nvlink_hosts is None:
            return
        if hosts > chip.nvlink_hosts:
            fix = f"use at most {chip.nvlink_hosts}, and more replicas for more racks"
            yield Fault("num_of_hosts", hosts, f"is more than one {chip.name} NVLink domain holds", fix)
        # A node has one NVLink channel to give, so a second pod of a slice could not share it.
        whole, problem = (
            chip.machines[0].chips,
            f"is part of a {chip.name} host, and a slice takes whole ones",
        )
        if self.mig:
            yield Fault("accelerator.mig", self.mig, problem, "remove it, or num_of_hosts")
        elif self.count != whole:
            yield Fault("accelerator.count", self.count, problem, f"use {whole}")
        if platform in KARPENTER_PREFIXES:
            problem = (
                "needs dynamic resource allocation for NVLink, and by default Karpenter launches no node "
                "for a pod with a resource claim"
            )
            fix = "keep the rack's nodes running, or use a managed node group and platform: eks"
            yield Fault("num_of_hosts", hosts, problem, fix, warning=True)


@dataclass(frozen=True)
class AnyModelRequest:
    """One pod's chips, of whichever model the vendor's device plugin offers."""

    chip: Chip
    count: int
    mig: str | None = None
    topology_key: str | None = None

    def faults(self) -> Iterator[Fault]:
        if self.mig is not None:
            yield Fault("mig", self.mig, "needs a model, since each has its own profiles", "add model")

    def hardware(self, *, platform: Platform, ray_version: Version | None, hosts: int | None) -> Hardware:
        return Hardware(
            label=self.chip.name,
            resource=self.chip.vendor.resource,
            count=self.count,
            placement=chip_placement(platform, self.chip, {}),
            ray_resources=ray_resources(self.chip.vendor.ray_resource, self.count, None),
            ray_labels={},
            image_suffix=image_suffix(self.chip, ray_version),
            domain_key=self.topology_key,
            faults=tuple(_idle_topology_key(self.topology_key, hosts or 1)),
        )


def _idle_topology_key(key: str | None, hosts: int) -> Iterator[Fault]:
    if hosts == 1 and key:
        problem = "keeps the hosts of a slice together, and this group's slices have one host"
        yield Fault("accelerator.topology_key", key, problem, "set num_of_hosts, or remove it", warning=True)


def image_suffix(chip: Chip, ray_version: Version | None) -> str | None:
    """The end of the tag of this Ray's best image for a chip; with no version, of the newest Ray's."""
    for image in chip.images:
        if ray_version is None or ray_version >= image.since:
            # Only some releases have a multi-architecture index under the plain tag.
            return image.suffix + ("-aarch64" if chip.arm64 else "")
    return None


def _compute_slices(mig_profile: str) -> int:
    return int(mig_profile.partition("g")[0])
