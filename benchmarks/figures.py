"""Rows of a report."""

from collections.abc import Iterator, Sequence
from statistics import median
from typing import TypeVar

T = TypeVar("T")
Row = Sequence[str]


def alternating(first: T, second: T, rounds: int) -> Iterator[T]:
    """A B B A A B ..., so that a machine that speeds up or slows down favours neither."""
    for number in range(rounds):
        yield from (second, first) if number % 2 else (first, second)


def spread(samples: Sequence[float], unit: str, digits: int = 2) -> str:
    return f"{median(samples):.{digits}f} {unit} ({min(samples):.{digits}f} to {max(samples):.{digits}f})"


def verdict(figure: float, most: float, unit: str) -> Row:
    return [f"{figure:.2f} {unit}", f"{most:g}: {'met' if figure <= most else 'missed'}"]


def ratio(samples: Sequence[float], beside: Sequence[float], most: float) -> Row:
    return verdict(median(samples) / median(beside), most, "times")
