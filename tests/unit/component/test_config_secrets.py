"""Which key of the stack config a `config_secret` reads."""

import pulumi
import pytest

from pulumi_kuberay import ClusterSpec
from pulumi_kuberay.component.inputs import as_outputs


@pytest.mark.parametrize(("written", "read"), [("token", "mine:token"), ("hf:token", "hf:token")])
def test_a_key_is_the_projects_unless_it_has_a_namespace(monkeypatch, written, read):
    monkeypatch.setattr(pulumi.Config, "get_secret", pulumi.Config.full_key)
    spec = ClusterSpec(ray_version="2.61.0", env={"A": {"config_secret": written}})
    assert [key for _, key in as_outputs(spec, pulumi.Config("mine"))] == [read]
