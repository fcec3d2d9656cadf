"""Moving a running cluster in."""

import copy
import json

import pytest
import yaml

from pulumi_kuberay import get_cluster
from tests.e2e.harness import IMAGE, NEW_IMAGE, REVISION, cluster, eventually, group, planned

MANIFEST = yaml.safe_load(f"""
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: c
  labels: {{team: ml}}
spec:
  rayVersion: 2.61.0
  enableInTreeAutoscaling: true
  headGroupSpec:
    rayStartParams: {{num-cpus: "0", include-dashboard: "true", disable-usage-stats: "true"}}
    template:
      spec:
        containers:
          - name: ray-head
            image: {IMAGE}
            ports: [{{name: gcs, containerPort: 6379}}]
            resources: {{limits: {{cpu: "0.5", memory: 2048Mi}}}}
  workerGroupSpecs:
    - groupName: cpu
      replicas: 1
      maxReplicas: 4
      rayStartParams: {{}}
      template:
        spec:
          containers:
            - name: ray-worker
              image: {IMAGE}
              env: [{{name: Z, value: z}}, {{name: A, valueFrom: {{fieldRef: {{fieldPath: status.hostIP}}}}}}]
              resources: {{limits: {{cpu: 1, memory: 1Gi}}}}
            - {{name: sidecar, image: example.com/logs:1}}
    - groupName: tpu
      replicas: 2
      minReplicas: 2
      maxReplicas: 2
      numOfHosts: 2
      rayStartParams: {{resources: "'{{\\"fast\\": 1}}'"}}
      template:
        spec:
          nodeSelector:
            cloud.google.com/gke-tpu-accelerator: tpu-v5p-slice
            cloud.google.com/gke-tpu-topology: 2x2x2
          tolerations: [{{key: google.com/tpu, operator: Exists}}]
          containers:
            - name: ray-worker
              image: {IMAGE}
              resources: {{limits: {{cpu: 1, memory: 1Gi, google.com/tpu: 4}}}}
""")


def apply(stack, manifest, *flags):
    stack.run("kubectl", "apply", "-n", stack.namespace, "-f", "-", *flags, text=json.dumps(manifest))


def imported(stack):
    document = yaml.safe_load(stack.cli("import", "--live", f"{stack.namespace}/c"))
    return document["config"]["kuberay:cluster"] | {"adopt": True, "wait": {"timeout_seconds": 60}}


def running(stack, manifest=MANIFEST, *flags):
    apply(stack, manifest, *flags)
    eventually(lambda: [pod.ready for pod in stack.pods()] == [True] * 6)


@pytest.mark.ci
def test_kubectl_then_import_then_adopt_restarts_nothing(stack):
    running(stack)
    config = imported(stack)
    assert config["worker_groups"][1]["accelerator"] == {"kind": "tpu", "model": "v5p", "topology": "2x2x2"}
    stack.autoscale("cpu", 3)
    stack.await_pods("cpu", 3)
    uids = stack.uids()

    assert "no pod is touched" in stack.preview(config | {"update": {"allow": "none"}})
    assert not any(REVISION in pod["metadata"].get("annotations", {}) for pod in stack.pods())
    stack.up()
    assert stack.uids() == uids
    assert stack.groups()["cpu"]["replicas"] == 3
    stack.assert_converged()
    stack.assert_settled()

    untouched = stack.uids("head", "cpu")
    config["worker_groups"][1]["image"] = NEW_IMAGE
    assert planned(stack.up(config)) == {"restart": 4, "stop": 0, "start": 0}
    assert stack.uids() & uids == untouched

    live = get_cluster("c", stack.namespace, kubeconfig=stack.env["KUBECONFIG"])
    assert [each.image for each in live.spec.worker_groups if each.name == "tpu"] == [NEW_IMAGE]
    assert (live.groups["tpu"].ready, live.groups["tpu"].chips_per_host, live.status.state) == (2, 4, "ready")


def test_what_another_manager_wrote_can_be_taken_away(stack):
    running(stack, MANIFEST, "--server-side", "--field-manager=helm")
    config = imported(stack)
    stack.up(config)
    cpu, _ = config["worker_groups"]
    removed = ("env", "env_order", "sidecars")
    stack.up(config | {"worker_groups": [{k: v for k, v in cpu.items() if k not in removed}]})
    assert list(stack.groups()) == ["cpu"]
    assert [len(pod["spec"]["containers"]) for pod in stack.pods("cpu")] == [1]
    assert "Z" not in stack.pods("cpu")[0].env


def test_pods_that_do_not_match_and_orphans_go_through_plan_and_guard(stack):
    running(stack)
    drifted = copy.deepcopy(MANIFEST)
    cpu, _ = drifted["spec"]["workerGroupSpecs"]
    cpu["rayStartParams"] = {"num-cpus": "2"}
    drifted["spec"]["workerGroupSpecs"] = [cpu]
    apply(stack, drifted)
    config, before = imported(stack), (stack.uids(), stack.cr()["metadata"]["annotations"])

    output = stack.up(config | {"update": {"allow": "none"}}, fails=True)
    assert planned(output) == {"restart": 1, "stop": 4, "start": 0}
    assert "ray_start_params.num-cpus" in output
    assert (stack.uids(), stack.cr()["metadata"]["annotations"]) == before

    head = stack.uids("head")
    stack.up(config)
    assert stack.uids() & before[0] == head
    stack.assert_converged()


def test_the_recreate_strategy_is_guarded_and_can_be_dropped_on_the_way_in(stack):
    running(stack, MANIFEST | {"spec": MANIFEST["spec"] | {"upgradeStrategy": {"type": "Recreate"}}})
    config, uids = imported(stack), stack.uids()
    assert "Remove raw_spec.upgradeStrategy" in stack.up(config, fails=True)

    del config["raw_spec"]["upgradeStrategy"]
    stack.up(config)
    stack.assert_settled()
    assert "upgradeStrategy" not in stack.cr()["spec"]
    assert stack.uids() == uids


def test_adopting_nothing_creates_it(stack):
    stack.up(cluster(group("g"), adopt=True))
    stack.assert_converged()
    stack.assert_settled()
