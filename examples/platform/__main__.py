"""A training cluster among other resources: an explicit provider, Outputs going in, Outputs coming out."""

import pulumi
import pulumi_kubernetes as k8s

from pulumi_kuberay import ClusterSpec, Head, NvidiaGpu, RayCluster, Tpu, WorkerGroup

config = pulumi.Config()
provider = k8s.Provider("gke", kubeconfig=config.require("kubeconfig"))
on_gke = pulumi.ResourceOptions(provider=provider)

namespace = k8s.core.v1.Namespace("training", opts=on_gke)

cluster = RayCluster(
    "train",
    ClusterSpec(
        namespace=namespace.id,
        ray_version="2.61.0",
        platform="gke",
        autoscaler=True,
        env={"HF_TOKEN": config.require_secret("hf_token")},  # Reaches the pods through a Secret.
        head=Head(cpu=2, memory="8Gi"),
        worker_groups=[
            WorkerGroup(name="gpu", accelerator=NvidiaGpu(model="L4"), min_replicas=1, max_replicas=8),
            WorkerGroup(
                name="tpu", accelerator=Tpu(model="v6e", topology="4x4"), min_replicas=0, max_replicas=4
            ),
        ],
    ),
    opts=on_gke,
)

# This is created only once the cluster's pods are ready.
k8s.core.v1.ConfigMap(
    "job-settings",
    metadata={"namespace": cluster.namespace},
    data={"RAY_ADDRESS": cluster.dashboard_address},
    opts=on_gke,
)

pulumi.export("namespace", cluster.namespace)
pulumi.export("dashboard", cluster.dashboard_address)
