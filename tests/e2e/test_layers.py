"""Layers through the real Pulumi CLI, judged by what reaches the API server."""

import pytest
import yaml

from tests.e2e.harness import IMAGE, REVISION, cluster, group

PROJECT = f"""\
name: kuberay
runtime: python
config:
  base:
    value:
      name: c
      image: {IMAGE}
      head: {{cpu: 500m, memory: 2Gi}}
      env: {{KEPT: "yes", DROPPED: a}}
      worker_groups:
        - {{name: z, cpu: 100m, memory: 256Mi}}
        - {{name: gone}}
  more:
    value:
      extends: base
      env: {{DROPPED: null}}
      worker_groups:
        b: {{cpu: 100m, memory: 256Mi, pod_template: {{spec: {{containers: [{{name: ray, ports: null}}]}}}}}}
        a: {{cpu: 100m, memory: 256Mi}}
"""


@pytest.mark.ci
def test_up_deploys_what_render_prints(stack):
    project = stack.directory / "Pulumi.yaml"
    project.write_text(PROJECT)
    stack.configure({"name": "c", "extends": ["base"], "worker_groups": {"gone": None}})
    stack.pulumi("config", "set", "--path", "cluster.extends[1]", "more")
    stack.pulumi("config", "set", "--path", "cluster.worker_groups.z.replicas", "2")
    stack.pulumi("up", "--yes", "--skip-preview")

    live = stack.api.get(f"/apis/ray.io/v1/namespaces/{stack.namespace}/rayclusters/c")
    printed = yaml.safe_load(stack.cli("render", str(stack.file)))
    assert live["metadata"]["annotations"][REVISION] == printed["metadata"]["annotations"][REVISION]
    groups = [
        (each["groupName"], len(stack.pods(each["groupName"]))) for each in live["spec"]["workerGroupSpecs"]
    ]
    assert groups == [("z", 2), ("a", 1), ("b", 1)]
    assert [(pod.env["KEPT"], "DROPPED" in pod.env) for pod in stack.pods("a")] == [("yes", False)]

    project.write_text(PROJECT.replace('"yes"', "007"))
    process = stack.start("preview")
    output, _ = process.communicate()
    assert process.returncode != 0
    assert "Pulumi.yaml line 9, layer base" in output


def test_setting_one_value_of_a_projects_layer_drops_none_of_the_others(stack):
    (stack.directory / "Pulumi.yaml").write_text(PROJECT)
    stack.up({"name": "c", "extends": ["base", "more"], "worker_groups": {"gone": None}})
    uids = stack.uids()

    stack.pulumi("config", "set", "--path", "more.worker_groups.a.replicas", "2")
    assert "would drop extends, env, worker_groups.b" in stack.up(fails=True)
    assert stack.uids() == uids

    stack.pulumi("config", "rm", "more")
    stack.pulumi("config", "set", "--path", "cluster.worker_groups.a.replicas", "2")
    stack.up()
    assert [len(stack.pods(name)) for name in "ab"] == [2, 1]


def test_a_misspelt_key_deletes_nothing_and_does_not_hinder_destroy(stack):
    stack.up(cluster(group("g")))
    uids, document = stack.uids(), yaml.safe_load(stack.file.read_text())
    config = document["config"]
    config["kuberay:clusters"] = config.pop("kuberay:cluster")
    job = {"namespace": stack.namespace, "entrypoint": "true", "cluster": {"image": IMAGE}, "wait": False}
    config["kuberay:job"] = job | {"raw_spec": {"suspend": True}}
    stack.file.write_text(yaml.safe_dump(document))

    for flags in ([], ["--continue-on-error"]):
        output = stack.up(None, *flags, fails=True)
        assert "clusters: holds a cluster that nothing reads" in output
        assert "Traceback" not in output
        assert stack.uids() == uids

    stack.destroy()
    assert stack.list("rayclusters") == []
