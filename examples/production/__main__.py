"""One training cluster for each stack, in a namespace with its own nodes, operator, queue and monitoring.

Kueue, its ClusterQueue and the Prometheus Operator are shared, so they belong to another program.
"""

import pulumi
import pulumi_kubernetes as k8s

from pulumi_kuberay import ClusterSpec, RayCluster, node_requirements

config = pulumi.Config()
version = config.require("operator_version")
name = f"ray-{pulumi.get_stack()}"

namespace = k8s.core.v1.Namespace("ray", metadata={"name": name})

# A Release and not a helm.v4.Chart: destroying a Chart deletes the CRDs, and with them every RayCluster
# of every stack. But a Release never upgrades the CRDs, so apply the new ones before you raise the version.
operator = k8s.helm.v3.Release(
    "kuberay-operator",
    name="kuberay-operator",
    chart="kuberay-operator",
    version=version,
    repository_opts={"repo": "https://ray-project.github.io/kuberay-helm/"},
    namespace=namespace.metadata.name,
    # Stacks share a Kubernetes cluster, and two operators must not watch the same namespace.
    values={"singleNamespaceInstall": True, "watchNamespace": [name]},
)

queue = k8s.apiextensions.CustomResource(
    "queue",
    api_version="kueue.x-k8s.io/v1beta2",
    kind="LocalQueue",
    metadata={"name": "ray", "namespace": namespace.metadata.name},
    spec={"clusterQueue": config.require("cluster_queue")},
)

spec = ClusterSpec.from_config(overrides={"namespace": name, "kuberay": {"version": version}})

# The namespace may hold as many accelerators as the trainers need, and no more.
train = node_requirements(spec)["train"]
quota = k8s.core.v1.ResourceQuota(
    "accelerators",
    metadata={"name": "accelerators", "namespace": namespace.metadata.name},
    spec={"hard": {f"requests.{train.accelerator_resource}": str(train.max_nodes * train.accelerator_count)}},
)

# This also has `destroy` remove the cluster while its operator still runs.
cluster = RayCluster("train", spec, pulumi.ResourceOptions(depends_on=[operator, queue, quota]))

k8s.apiextensions.CustomResource(
    "metrics",
    api_version="monitoring.coreos.com/v1",
    kind="PodMonitor",
    # The label must match the podMonitorSelector of your Prometheus.
    metadata={"name": "ray", "namespace": cluster.namespace, "labels": {"release": "prometheus"}},
    spec={
        "selector": {"matchLabels": cluster.pod_selector},
        "podTargetLabels": ["ray.io/cluster", "ray.io/group"],
        "podMetricsEndpoints": [{"portNumber": cluster.ports["metrics"]}],
    },
)

for key, output in cluster.outputs.items():
    pulumi.export(key, output)
