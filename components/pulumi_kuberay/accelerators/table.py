"""The catalog as Markdown, for the docs and for a terminal."""

from collections.abc import Iterable, Sequence

from .chip_request import ChipRequest, image_suffix
from .chips import CHIPS, Chip
from .platforms import KARPENTER_PREFIXES, PLATFORMS, machines_on
from .tpu import GENERATIONS, Generation, topology_of


def catalog_table() -> str:
    """Three tables: TPUs, the chips that are asked for by count, and MIG profiles."""
    tables = (
        _table(("kind", "model", "topology", "Ray type"), map(_tpu_row, GENERATIONS)),
        _table(
            ("kind", "model", "per host", "default", "clouds", "Ray type", "image"),
            map(_chip_row, CHIPS),
        ),
        _table(
            ("model", "mig", "also, except on gke"), (_mig_row(chip) for chip in CHIPS if chip.mig_profiles)
        ),
    )
    return "\n\n".join(tables)


def _tpu_row(generation: Generation) -> Sequence[str]:
    shapes = ", ".join(map(topology_of, generation.shapes))
    if cubes := generation.cubes:
        shapes += f", {'any' if cubes.any_order else 'ascending'} multiples of 4 to {cubes.max_chips} chips"
    return "tpu", generation.name, shapes, generation.ray_type


def _chip_row(chip: Chip) -> Sequence[str]:
    clouds = [p for p in PLATFORMS if p not in ("generic", *KARPENTER_PREFIXES) and machines_on(p, chip)]
    return (
        chip.vendor.kind,
        chip.name,
        ", ".join(map(str, sorted({machine.chips for machine in chip.machines}))),
        str(ChipRequest(chip).count),
        ", ".join(clouds) or "none",
        chip.ray_type,
        (image_suffix(chip, None) or "your own").removeprefix("-"),
    )


def _mig_row(chip: Chip) -> Sequence[str]:
    return chip.name, ", ".join(chip.mig_profiles), ", ".join(chip.mig_profiles_off_gke)


def _table(header: Sequence[str], body: Iterable[Sequence[str]]) -> str:
    rows = [header, *body]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)
