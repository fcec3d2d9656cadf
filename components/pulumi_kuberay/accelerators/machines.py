"""The machines that carry accelerators, and how much of one a pod gets by default."""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import Literal

Cloud = Literal["gcp", "aws", "azure", "other"]

# The rest is for the kubelet's reserve, DaemonSets and sidecars, which weigh most on a small machine.
_USABLE = Fraction(4, 5)
_SYSTEM_GIB = 2


@dataclass(frozen=True)
class Machine:
    """The hosts of one cloud with one number of chips. The sizes are those of the smallest."""

    cloud: Cloud
    chips: int
    cpus: int
    memory_gib: int
    instance_types: tuple[str, ...] = ()


def default_size(machines: Iterable[Machine], chips: int | Fraction) -> tuple[str, str]:
    """CPU and memory for a pod with so many chips, such that every chip of each machine can be in use.

    These figures are part of users' pod revisions: to change one is to restart their pods.
    """
    return _default_size(tuple(machines), chips)


@lru_cache  # Fractions are slow, and each group is sized several times.
def _default_size(machines: tuple[Machine, ...], chips: int | Fraction) -> tuple[str, str]:
    shares = [(machine, Fraction(chips, machine.chips)) for machine in machines]
    cpus = min(machine.cpus * _USABLE * share for machine, share in shares)
    memory_gib = min((machine.memory_gib * _USABLE - _SYSTEM_GIB) * share for machine, share in shares)
    return str(max(int(cpus), 1)), f"{max(int(memory_gib), 1)}Gi"
