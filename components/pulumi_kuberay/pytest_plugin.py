"""Gives pytest the `kuberay` fixture wherever this package is installed."""

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from .testing import KubeRayMocks


@pytest.fixture
def kuberay() -> "KubeRayMocks":
    """Pulumi mocks that run a program and keep the RayClusters that it declares."""
    from .testing import KubeRayMocks  # Late, so that test runs which do not use it do not load Pulumi.

    return KubeRayMocks()
