"""Version numbers of Ray and KubeRay, as tuples that compare the obvious way."""

import re
from functools import lru_cache

Version = tuple[int, int, int]


def parse_version(text: str | None) -> Version | None:
    """Read the leading `2.61` or `v2.61.0` of a text, as the operator does."""
    match = re.match(r"v?(\d{1,9})\.(\d{1,9})(?:\.(\d{1,9}))?", text or "")
    return (int(match[1]), int(match[2]), int(match[3] or 0)) if match else None


def dotted(version: Version) -> str:
    return ".".join(map(str, version))


@lru_cache
def image_versions(image: str) -> tuple[Version | None, str | None]:
    """The Ray and Python versions that an image's tag names, such as `2.61.0-py312-cu128`."""
    repository, _, tag = image.partition("@")[0].rpartition("/")[2].partition(":")
    # A team's own image is often tagged with the team's version, which says nothing about Ray's.
    if repository not in ("ray", "ray-ml", "ray-llm") or not re.match(r"2\.\d+\.\d+", tag):
        return None, None
    python = re.search(r"-py3(\d+)", tag)
    return parse_version(tag), f"3.{python[1]}" if python else None
