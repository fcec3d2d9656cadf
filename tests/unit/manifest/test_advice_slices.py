"""The warning that Ray's autoscaler adds no slice for demand on fewer hosts than a slice has."""

import pytest

from pulumi_kuberay.manifest import render


@pytest.mark.parametrize(
    ("hosts", "minimum", "warned"), [(2, 0, ["workers.min_replicas"]), (2, 1, []), (1, 0, [])]
)
def test_only_slices_that_scale_from_zero_are_warned_of(hosts, minimum, warned):
    workers = {"num_of_hosts": hosts, "min_replicas": minimum, "max_replicas": 2}
    rendered = render({"ray_version": "2.61.0", "autoscaler": True, "workers": workers}, "c")
    assert [fault.path for fault in rendered.warnings] == warned
