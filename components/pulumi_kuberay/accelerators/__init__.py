"""The accelerator catalog: data and rules, with no rendering and no dependency."""

from .capacity import CapacityType, capacity_placement
from .hardware import Hardware, Placement, Platform
from .images import image_problem
from .recognition import chip_name, count_chips, model_name, recognise
from .table import catalog_table

__all__ = [
    "CapacityType",
    "Hardware",
    "Placement",
    "Platform",
    "capacity_placement",
    "catalog_table",
    "chip_name",
    "count_chips",
    "image_problem",
    "model_name",
    "recognise",
]
