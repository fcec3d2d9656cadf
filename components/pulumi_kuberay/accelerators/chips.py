"""The catalog of chips that are asked for by count: every kind but TPUs. A new chip is one entry."""

from dataclasses import dataclass

from ..versions import Version
from .machines import Machine


@dataclass(frozen=True)
class Vendor:
    kind: str
    noun: str
    """What to call a chip whose model is unknown."""
    resource: str
    """The Kubernetes resource, and by convention the key of its nodes' taint."""
    ray_resource: str
    product_label: str | None = None
    """The node label in which the vendor's own labeller names the model."""
    karpenter_label: str | None = None
    """The node label in which Karpenter names the model, without its prefix."""


NVIDIA = Vendor("nvidia", "GPU", "nvidia.com/gpu", "GPU", "nvidia.com/gpu.product", "instance-gpu-name")
AMD = Vendor("amd", "GPU", "amd.com/gpu", "GPU", "amd.com/gpu.device-id")
NEURON = Vendor(
    "neuron", "Neuron", "aws.amazon.com/neuron", "neuron_cores", None, "instance-accelerator-name"
)
GAUDI = Vendor("gaudi", "Gaudi", "habana.ai/gaudi", "HPU")


@dataclass(frozen=True)
class Image:
    """A flavour of `rayproject/ray`, and the first Ray for which we rely on it."""

    suffix: str
    since: Version = (0, 0, 0)


_ANY_CUDA = (Image("-cu128", (2, 46, 0)), Image("-cu121"))
_BLACKWELL = _ANY_CUDA[:1]
_BLACKWELL_ULTRA = (Image("-cu130", (2, 56, 0)),)


@dataclass(frozen=True, kw_only=True)
class Chip:
    vendor: Vendor
    name: str
    aliases: tuple[str, ...] = ()
    ray_type: str
    machines: tuple[Machine, ...]
    gke_label: str | None = None
    karpenter_name: str | None = None
    karpenter_memory_mib: int | None = None
    """Tells apart the models that Karpenter gives one name."""
    products: tuple[str, ...] = ()
    """The values of the vendor's product label."""
    images: tuple[Image, ...] = ()
    """The images that can drive it, the best first."""
    oldest_cuda: tuple[int, int] = (0, 0)
    dropped_by_cuda: int | None = None
    """The first major version of CUDA that cannot drive it."""
    ray_units: int = 1
    """How much of the Ray resource one chip is."""
    mig_profiles: tuple[str, ...] = ()
    mig_profiles_off_gke: tuple[str, ...] = ()
    arm64: bool = False
    nvlink_hosts: int | None = None
    """The hosts in one NVLink domain, where that spans hosts."""


def _gcp(chips: int, cpus: int, memory_gib: int, name: str) -> Machine:
    return Machine("gcp", chips, cpus, memory_gib, (name.format(chips=chips, cpus=cpus),))


def _gcp_series(counts: tuple[int, ...], cpus_each: int, gib_each: int, name: str) -> tuple[Machine, ...]:
    return tuple(_gcp(chips, chips * cpus_each, chips * gib_each, name) for chips in counts)


def _aws(chips: int, cpus: int, memory_gib: int, *instance_types: str) -> Machine:
    return Machine("aws", chips, cpus, memory_gib, instance_types)


def _one_gpu(family: str) -> tuple[str, ...]:
    return tuple(f"{family}.{size}xlarge" for size in ("", 2, 4, 8, 16))


def _azure(chips: int, cpus: int, memory_gib: int, *sizes: str) -> Machine:
    return Machine("azure", chips, cpus, memory_gib, tuple(f"Standard_{size}" for size in sizes))


# Servers that no cloud of ours sells vary, so this is a modest one.
_EIGHT_WAY_SERVER = Machine("other", 8, 96, 768)

CHIPS = (
    Chip(
        vendor=NVIDIA,
        name="V100",
        ray_type="V100",
        machines=(
            *_gcp_series((1, 2, 4, 8), 8, 30, "n1-standard-{cpus}"),
            _aws(1, 8, 61, "p3.2xlarge"),
            _aws(4, 32, 244, "p3.8xlarge"),
            _aws(8, 64, 488, "p3.16xlarge", "p3dn.24xlarge"),
            _azure(1, 6, 112, "NC6s_v3"),
            _azure(2, 12, 224, "NC12s_v3"),
            _azure(4, 24, 448, "NC24s_v3"),
        ),
        gke_label="nvidia-tesla-v100",
        karpenter_name="v100",
        products=("Tesla-V100-SXM2-16GB", "Tesla-V100-SXM2-32GB", "Tesla-V100-PCIE-16GB"),
        images=_ANY_CUDA,
        dropped_by_cuda=13,
    ),
    Chip(
        vendor=NVIDIA,
        name="T4",
        ray_type="T4",
        machines=(
            *_gcp_series((1, 2, 4), 4, 15, "n1-standard-{cpus}"),  # Any N1 machine takes T4s.
            _aws(1, 4, 16, *_one_gpu("g4dn")),
            _aws(4, 48, 192, "g4dn.12xlarge"),
            _aws(8, 96, 384, "g4dn.metal"),
            _azure(1, 4, 28, "NC4as_T4_v3", "NC8as_T4_v3", "NC16as_T4_v3"),
            _azure(4, 64, 440, "NC64as_T4_v3"),
        ),
        gke_label="nvidia-tesla-t4",
        karpenter_name="t4",
        products=("Tesla-T4",),
        images=_ANY_CUDA,
    ),
    Chip(
        vendor=NVIDIA,
        name="L4",
        ray_type="L4",
        machines=(
            _gcp(1, 4, 16, "g2-standard-4"),
            *_gcp_series((2, 4, 8), 12, 48, "g2-standard-{cpus}"),
            _aws(1, 4, 16, *_one_gpu("g6")),
            _aws(4, 48, 192, "g6.12xlarge", "g6.24xlarge"),
            _aws(8, 192, 768, "g6.48xlarge"),
        ),
        gke_label="nvidia-l4",
        karpenter_name="l4",
        products=("NVIDIA-L4",),
        images=_ANY_CUDA,
    ),
    Chip(
        vendor=NVIDIA,
        name="A10",
        ray_type="A10",
        machines=(
            _azure(1, 36, 440, "NV36ads_A10_v5", "NV36adms_A10_v5"),
            _azure(2, 72, 880, "NV72ads_A10_v5"),
            Machine("other", 1, 12, 96),
        ),
        products=("NVIDIA-A10", "NVIDIA-A10-24Q"),
        images=_ANY_CUDA,
    ),
    Chip(
        vendor=NVIDIA,
        name="A10G",
        ray_type="A10G",
        machines=(
            _aws(1, 4, 16, *_one_gpu("g5")),
            _aws(4, 48, 192, "g5.12xlarge", "g5.24xlarge"),
            _aws(8, 192, 768, "g5.48xlarge"),
        ),
        karpenter_name="a10g",
        products=("NVIDIA-A10G",),
        images=_ANY_CUDA,
    ),
    Chip(
        vendor=NVIDIA,
        name="L40S",
        ray_type="L40S",
        machines=(
            _aws(1, 4, 32, *_one_gpu("g6e")),
            _aws(4, 48, 384, "g6e.12xlarge", "g6e.24xlarge"),
            _aws(8, 192, 1536, "g6e.48xlarge"),
        ),
        karpenter_name="l40s",
        products=("NVIDIA-L40S",),
        images=_ANY_CUDA,
    ),
    Chip(
        vendor=NVIDIA,
        name="A100",
        aliases=("A100-40GB", "A100-40G"),
        ray_type="A100",
        machines=(
            *_gcp_series((1, 2, 4, 8), 12, 85, "a2-highgpu-{chips}g"),
            _gcp(16, 96, 1360, "a2-megagpu-16g"),
            _aws(8, 96, 1152, "p4d.24xlarge"),
            _azure(8, 96, 900, "ND96asr_v4", "ND96asr_A100_v4"),
        ),
        gke_label="nvidia-tesla-a100",
        karpenter_name="a100",
        karpenter_memory_mib=40960,
        products=("NVIDIA-A100-SXM4-40GB", "A100-SXM4-40GB", "NVIDIA-A100-PCIE-40GB"),
        images=_ANY_CUDA,
        mig_profiles=("1g.5gb", "2g.10gb", "3g.20gb", "7g.40gb"),
        mig_profiles_off_gke=("1g.10gb", "4g.20gb"),
    ),
    Chip(
        vendor=NVIDIA,
        name="A100-80GB",
        aliases=("A100-80G",),
        ray_type="A100",
        machines=(
            *_gcp_series((1, 2, 4, 8), 12, 170, "a2-ultragpu-{chips}g"),
            _aws(8, 96, 1152, "p4de.24xlarge"),
            _azure(1, 24, 220, "NC24ads_A100_v4"),
            _azure(2, 48, 440, "NC48ads_A100_v4"),
            _azure(4, 96, 880, "NC96ads_A100_v4"),
            _azure(8, 96, 1900, "ND96amsr_A100_v4"),
        ),
        gke_label="nvidia-a100-80gb",
        karpenter_name="a100",
        karpenter_memory_mib=81920,
        products=("NVIDIA-A100-SXM4-80GB", "NVIDIA-A100-80GB-PCIe"),
        images=_ANY_CUDA,
        mig_profiles=("1g.10gb", "2g.20gb", "3g.40gb", "7g.80gb"),
        mig_profiles_off_gke=("1g.20gb", "4g.40gb"),
    ),
    Chip(
        vendor=NVIDIA,
        name="H100",
        aliases=("H100-80GB",),
        ray_type="H100",
        machines=(
            *_gcp_series((1, 2, 4, 8), 26, 234, "a3-highgpu-{chips}g"),
            _aws(1, 16, 256, "p5.4xlarge"),
            _aws(8, 192, 2048, "p5.48xlarge"),
            _azure(1, 40, 320, "NC40ads_H100_v5"),
            _azure(2, 80, 640, "NC80adis_H100_v5"),
            _azure(8, 96, 1900, "ND96isr_H100_v5"),
        ),
        gke_label="nvidia-h100-80gb",
        karpenter_name="h100",
        products=("NVIDIA-H100-80GB-HBM3", "NVIDIA-H100-NVL", "NVIDIA-H100-PCIe"),
        images=_ANY_CUDA,
        mig_profiles=("1g.10gb", "1g.20gb", "2g.20gb", "3g.40gb", "7g.80gb"),
        mig_profiles_off_gke=("4g.40gb",),
    ),
    # GKE gives the H100s of its A3 Mega machines a label of their own.
    Chip(
        vendor=NVIDIA,
        name="H100-MEGA",
        aliases=("H100-MEGA-80GB",),
        ray_type="H100",
        machines=(_gcp(8, 208, 1872, "a3-megagpu-8g"),),
        gke_label="nvidia-h100-mega-80gb",
        products=("NVIDIA-H100-80GB-HBM3",),
        images=_ANY_CUDA,
        mig_profiles=("1g.10gb", "1g.20gb", "2g.20gb", "3g.40gb", "7g.80gb"),
    ),
    Chip(
        vendor=NVIDIA,
        name="H20",
        ray_type="H20",
        machines=(_EIGHT_WAY_SERVER,),
        products=("NVIDIA-H20",),
        images=_ANY_CUDA,
    ),
    Chip(
        vendor=NVIDIA,
        name="H200",
        aliases=("H200-141GB",),
        ray_type="H200",
        machines=(
            _gcp(8, 224, 2952, "a3-ultragpu-8g"),
            _aws(8, 192, 2048, "p5e.48xlarge", "p5en.48xlarge"),
            _azure(8, 96, 1850, "ND96isr_H200_v5"),
        ),
        gke_label="nvidia-h200-141gb",
        karpenter_name="h200",
        products=("NVIDIA-H200",),
        images=_ANY_CUDA,
        mig_profiles=("1g.18gb", "1g.35gb", "2g.35gb", "3g.71gb", "7g.141gb"),
        mig_profiles_off_gke=("4g.71gb",),
    ),
    Chip(
        vendor=NVIDIA,
        name="RTX-PRO-6000",
        aliases=("RTX-PRO-SERVER-6000",),
        ray_type="RTX-PRO-6000",
        machines=(
            *_gcp_series((1, 2, 4, 8), 48, 180, "g4-standard-{cpus}"),
            _aws(1, 8, 64, "g7e.2xlarge", "g7e.4xlarge", "g7e.8xlarge"),
            _aws(2, 48, 512, "g7e.12xlarge"),
            _aws(4, 96, 1024, "g7e.24xlarge"),
            _aws(8, 192, 2048, "g7e.48xlarge"),
            _azure(1, 128, 256),
            _azure(2, 256, 512),
        ),
        gke_label="nvidia-rtx-pro-6000",
        karpenter_name="rtx-pro-server-6000",
        products=("NVIDIA-RTX-PRO-6000-Blackwell-Server-Edition",),
        images=_BLACKWELL,
        oldest_cuda=(12, 8),
        mig_profiles=("1g.24gb", "2g.48gb", "4g.96gb"),
    ),
    Chip(
        vendor=NVIDIA,
        name="B200",
        ray_type="B200",
        machines=(_gcp(8, 224, 3968, "a4-highgpu-8g"), _aws(8, 192, 2048, "p6-b200.48xlarge")),
        gke_label="nvidia-b200",
        karpenter_name="b200",
        products=("NVIDIA-B200",),
        images=_BLACKWELL,
        oldest_cuda=(12, 8),
        mig_profiles=("1g.23gb", "1g.45gb", "2g.45gb", "3g.90gb", "7g.180gb"),
        mig_profiles_off_gke=("4g.90gb",),
    ),
    Chip(
        vendor=NVIDIA,
        name="B300",
        ray_type="B300",
        machines=(_aws(8, 192, 4096, "p6-b300.48xlarge"),),
        karpenter_name="b300",
        products=("NVIDIA-B300-SXM6-AC",),
        images=_BLACKWELL_ULTRA,
        oldest_cuda=(12, 9),
    ),
    Chip(
        vendor=NVIDIA,
        name="GB200",
        aliases=("GB200-NVL72",),
        ray_type="GB200",
        machines=(
            _gcp(4, 140, 884, "a4x-highgpu-4g"),
            _aws(4, 144, 960, "p6e-gb200.36xlarge"),
            _azure(4, 128, 900, "ND128isr_NDR_GB200_v6"),
        ),
        gke_label="nvidia-gb200",
        products=("NVIDIA-GB200",),
        images=_BLACKWELL,
        oldest_cuda=(12, 8),
        mig_profiles=("1g.23gb", "1g.47gb", "2g.47gb", "3g.93gb", "7g.186gb"),
        mig_profiles_off_gke=("4g.93gb",),
        arm64=True,
        nvlink_hosts=18,
    ),
    Chip(
        vendor=NVIDIA,
        name="GB300",
        aliases=("GB300-NVL72",),
        ray_type="GB300",
        machines=(
            _gcp(4, 144, 960, "a4x-maxgpu-4g-metal"),
            _aws(4, 144, 960),
            _azure(4, 128, 864, "ND128isr_GB300_v6"),
        ),
        gke_label="nvidia-gb300",
        products=("NVIDIA-GB300",),
        images=_BLACKWELL_ULTRA,
        oldest_cuda=(12, 9),
        arm64=True,
        nvlink_hosts=18,
    ),
    Chip(
        vendor=AMD,
        name="MI210",
        ray_type="AMD-Instinct-MI210",
        machines=(Machine("other", 1, 12, 96), _EIGHT_WAY_SERVER),
        products=("740f",),
    ),
    Chip(
        vendor=AMD,
        name="MI250",
        aliases=("MI250X-MI250",),
        ray_type="AMD-Instinct-MI250X-MI250",
        machines=(_EIGHT_WAY_SERVER,),
        products=("740c",),
    ),
    Chip(
        vendor=AMD,
        name="MI250X",
        ray_type="AMD-Instinct-MI250X",
        machines=(_EIGHT_WAY_SERVER,),
        products=("7408",),
    ),
    Chip(
        vendor=AMD,
        name="MI300X",
        aliases=("MI300X-OAM",),
        ray_type="AMD-Instinct-MI300X-OAM",
        machines=(_azure(8, 96, 1850, "ND96isr_MI300X_v5"), _EIGHT_WAY_SERVER),
        products=("74a1",),
    ),
    Chip(
        vendor=AMD,
        name="MI325X",
        aliases=("MI325X-OAM",),
        ray_type="AMD-Instinct-MI325X-OAM",
        machines=(_EIGHT_WAY_SERVER,),
        products=("74a5",),
    ),
    Chip(
        vendor=AMD,
        name="MI350X",
        aliases=("MI350X-OAM",),
        ray_type="AMD-Instinct-MI350X-OAM",
        machines=(_EIGHT_WAY_SERVER,),
        products=("75a0",),
    ),
    Chip(
        vendor=AMD,
        name="MI355X",
        aliases=("MI355X-OAM",),
        ray_type="AMD-Instinct-MI355X-OAM",
        machines=(_EIGHT_WAY_SERVER,),
        products=("75a3",),
    ),
    Chip(
        vendor=NEURON,
        name="Inferentia",
        aliases=("inf1", "inferentia1"),
        ray_type="aws-neuron-core",
        machines=(
            _aws(1, 4, 8, "inf1.xlarge", "inf1.2xlarge"),
            _aws(4, 24, 48, "inf1.6xlarge"),
            _aws(16, 96, 192, "inf1.24xlarge"),
        ),
        karpenter_name="inferentia",
        ray_units=4,
    ),
    Chip(
        vendor=NEURON,
        name="Inferentia2",
        aliases=("inf2",),
        ray_type="aws-neuron-core",
        machines=(
            _aws(1, 4, 16, "inf2.xlarge", "inf2.8xlarge"),
            _aws(6, 96, 384, "inf2.24xlarge"),
            _aws(12, 192, 768, "inf2.48xlarge"),
        ),
        karpenter_name="inferentia2",
        ray_units=2,
    ),
    Chip(
        vendor=NEURON,
        name="Trainium",
        aliases=("trn1", "trn1n", "trainium1"),
        ray_type="aws-neuron-core",
        machines=(_aws(1, 8, 32, "trn1.2xlarge"), _aws(16, 128, 512, "trn1.32xlarge", "trn1n.32xlarge")),
        karpenter_name="trainium",
        ray_units=2,
    ),
    Chip(
        vendor=NEURON,
        name="Trainium2",
        aliases=("trn2",),
        ray_type="aws-neuron-core",
        machines=(_aws(16, 192, 2048, "trn2.48xlarge"),),
        karpenter_name="trainium2",
        ray_units=4,  # The runtime pairs the eight physical cores.
    ),
    # A model of its own, since a second instance type would change the selector of Trainium2's pods.
    Chip(
        vendor=NEURON,
        name="Trainium2-Ultra",
        aliases=("trn2u",),
        ray_type="aws-neuron-core",
        machines=(_aws(16, 192, 2048, "trn2u.48xlarge"),),
        ray_units=4,
    ),
    Chip(
        vendor=NEURON,
        name="Trainium3",
        aliases=("trn3",),
        ray_type="aws-neuron-core",
        machines=(_aws(16, 192, 2048, "trn3.48xlarge"),),
        ray_units=4,
    ),
    Chip(vendor=GAUDI, name="Gaudi2", ray_type="Intel-GAUDI", machines=(_EIGHT_WAY_SERVER,)),
    Chip(vendor=GAUDI, name="Gaudi3", ray_type="Intel-GAUDI", machines=(_EIGHT_WAY_SERVER,)),
)


ANY_MODEL = {
    NVIDIA: Chip(vendor=NVIDIA, name="NVIDIA GPU", ray_type="", machines=(), images=_ANY_CUDA),
    AMD: Chip(vendor=AMD, name="AMD GPU", ray_type="", machines=()),
}
"""What a pod gets that names only the vendor. It has no Ray type, and no machines to derive a size from."""


def chips_of(vendor: Vendor) -> tuple[Chip, ...]:
    return tuple(chip for chip in CHIPS if chip.vendor is vendor)
