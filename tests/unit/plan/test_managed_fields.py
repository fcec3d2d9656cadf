"""The dry run of a first update, when the fields still belong to whoever created the RayCluster."""

from pulumi_kuberay.plan.managed_fields import write_as_patch


def test_the_patch_removes_what_the_provider_created_and_keeps_what_others_added():
    created = {"f:labels": {"f:dropped": {}, "f:edited": {}}, "f:annotations": {"f:pulumi-kuberay/owner": {}}}
    live = {
        "metadata": {
            "labels": {"dropped": "a", "edited": "old", "foreign": "b"},
            "annotations": {"pulumi-kuberay/owner": "urn"},
            "managedFields": [{"manager": "pulumi-kubernetes", "fieldsV1": {"f:metadata": created}}],
        },
        "spec": {"suspend": True, "authOptions": {}, "rayVersion": "2.60.0"},
    }
    desired = {"metadata": {"labels": {"edited": "new"}}, "spec": {"rayVersion": "2.61.0"}}

    assert {each["path"]: each["value"] for each in write_as_patch(live, desired)} == {
        "/spec": {"suspend": True, "rayVersion": "2.61.0"},
        "/metadata/labels": {"edited": "new", "foreign": "b"},
        "/metadata/annotations": {"pulumi-kuberay/owner": "urn"},
    }
