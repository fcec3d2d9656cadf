"""pulumi-kubernetes's Args classes and dicts give what the same piece gives as in a manifest."""

import subprocess
import sys

import pulumi
import pytest
from pulumi import _types
from pulumi_kubernetes.core import v1

from pulumi_kuberay import ClusterSpec, RayCluster, SpecError
from pulumi_kuberay.manifest import fields, render
from pulumi_kuberay.spec.kubernetes import FREE_MAPS, as_in_manifest

IMAGE = "rayproject/ray:2.61.0"
AS_IN_MANIFEST = {
    "tolerations": [{"key": "a_b", "effect": "NoExecute", "tolerationSeconds": 5}],
    "volumes": [{"name": "v", "csi": {"driver": "d", "readOnly": True, "volumeAttributes": {"my_key": "x"}}}],
    "volume_mounts": [{"name": "v", "mountPath": "/v"}],
    "lifecycle": {"postStart": {"exec": {"command": ["true"]}}},
    "head": {"pod_template": {"metadata": {"labels": {"my_label": "x"}}, "spec": {"hostIPC": True}}},
}
AS_DICTS = {
    "tolerations": [{"key": "a_b", "effect": "NoExecute", "toleration_seconds": 5}],
    "volumes": [
        {"name": "v", "csi": {"driver": "d", "read_only": True, "volume_attributes": {"my_key": "x"}}}
    ],
    "volume_mounts": [{"name": "v", "mount_path": "/v"}],
    "lifecycle": {"post_start": {"exec_": {"command": ["true"]}}},
    "head": {"pod_template": {"metadata": {"labels": {"my_label": "x"}}, "spec": {"host_ipc": True}}},
}
AS_ARGS = {
    "tolerations": [v1.TolerationArgs(**AS_DICTS["tolerations"][0])],
    "volumes": [v1.VolumeArgs(**AS_DICTS["volumes"][0])],
    "volume_mounts": [v1.VolumeMountArgs(name="v", mount_path="/v")],
    "lifecycle": {"post_start": v1.LifecycleHandlerArgs(exec_=v1.ExecActionArgs(command=["true"]))},
    "head": {"pod_template": v1.PodTemplateSpecPatchArgs(**AS_DICTS["head"]["pod_template"])},
}


@pytest.mark.parametrize("keys", [AS_DICTS, AS_ARGS])
def test_each_form_renders_the_same(keys):
    expected = render({"image": IMAGE, **AS_IN_MANIFEST}, "c").cr
    assert render(ClusterSpec(image=IMAGE, **keys), "c").cr == expected
    assert '"my_key"' in str(expected).replace("'", '"')


def test_a_layer_merges_them_by_kubernetes_names():
    base = ClusterSpec(
        image=IMAGE,
        volume_mounts=[{"name": "old", "mountPath": "/v"}],
        security_context={"runAsUser": 1, "runAsGroup": 1},
    )
    over = {
        "volume_mounts": [{"name": "new", "mount_path": "/v"}],
        "security_context": v1.SecurityContextArgs(run_as_user=2),
    }
    merged = base.merged(over)
    assert list(merged.volume_mounts) == [{"name": "new", "mountPath": "/v"}]
    assert merged.security_context == {"runAsUser": 2, "runAsGroup": 1}


def test_a_field_in_both_spellings_is_refused():
    with pytest.raises(SpecError, match=r"security_context\.run_as_user: unknown field"):
        render({"image": IMAGE, "security_context": {"run_as_user": 1, "runAsUser": 2}}, "c")


def test_an_output_inside_reaches_the_pod(kuberay):
    def program():
        claim = v1.PersistentVolumeClaimVolumeSourceArgs(claim_name=pulumi.Output.from_input("data"))
        volume = v1.VolumeArgs(name="v", persistent_volume_claim=claim)
        RayCluster("c", ClusterSpec(image=IMAGE, volumes=[volume]))

    kuberay.run(program)
    volumes = kuberay.cluster().head["template"]["spec"]["volumes"]
    assert {"name": "v", "persistentVolumeClaim": {"claimName": "data"}} in volumes


def fields_of_a_pod_template():
    types, reached = fields._types(), [fields.type_at("headGroupSpec", "template")]
    for name in reached:
        inner = {field.type.strip("[]{}") for field in types[name].values()}
        reached += (inner & types.keys()) - set(reached)
    return [(key, field.type) for name in reached for key, field in types[name].items()]


def test_the_free_maps_are_those_of_the_crd():
    assert {key for key, kind in fields_of_a_pod_template() if kind.startswith("{")} == FREE_MAPS


def test_every_python_name_of_a_field_becomes_the_crds():
    in_the_crd = {key for key, _ in fields_of_a_pod_template()}
    classes = [each for each in vars(v1).values() if isinstance(each, type) and _types.is_input_type(each)]
    names = {pair for each in classes for pair in _types.input_type_py_to_pulumi_names(each).items()}
    wanted = {python: name for python, name in names if name in in_the_crd}
    assert len(wanted) > 200
    assert {python: next(iter(as_in_manifest({python: 0}))) for python in wanted} == wanted


def test_the_models_import_no_pulumi():
    program = "import sys, pulumi_kuberay as k; k.Head(tolerations=[{}]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"pulumi", "pulumi_kubernetes"} & set(modules)
