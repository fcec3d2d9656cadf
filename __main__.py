"""The stack's config, as a RayCluster."""

import pulumi

from pulumi_kuberay import RayCluster

cluster = RayCluster.from_config(pulumi.get_stack())

for name, output in cluster.outputs.items():
    pulumi.export(name, output)
