import pytest

from pulumi_kuberay.manifest import render
from pulumi_kuberay.manifest.raycluster import head_of
from pulumi_kuberay.manifest.revision import REVISION

LOCKED = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}


def rendered(**keys):
    return render({"ray_version": "2.61.0", "autoscaler": True, "security_context": LOCKED} | keys, "a").cr


@pytest.mark.parametrize(
    ("keys", "context"),
    [
        ({}, LOCKED),
        ({"head": {"security_context": {"runAsUser": 7}}}, LOCKED | {"runAsUser": 7}),
        ({"autoscaler": {"security_context": {"runAsUser": 7}}}, {"runAsUser": 7}),
        ({"security_context": {"privileged": True, "capabilities": {"add": ["IPC_LOCK"]}}}, None),
        ({"defaults": False, "autoscaler": {"version": "v2"}}, None),
    ],
)
def test_the_autoscaler_gets_the_heads_restrictions_and_no_privilege(keys, context):
    assert rendered(**keys)["spec"]["autoscalerOptions"].get("securityContext") == context


def test_the_head_restarts_for_what_the_user_edits():
    crs = [
        rendered(),
        rendered(security_context={"runAsUser": 7}),
        rendered(autoscaler={"security_context": LOCKED}),
    ]
    assert len({head_of(cr).annotations[REVISION] for cr in crs}) == 3
