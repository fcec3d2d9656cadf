# yaml-language-server: $schema=../../docs/stack.schema.json
name: training
description: Three environments on two accelerator types, each with its nodes, operator, queue and monitoring.
runtime: python
stackConfigDir: stacks

config:
  # The chart's version, and the one that the cluster is checked against. A stack can try a newer one first.
  operator_version: "1.8.0"
  # The ClusterQueue that holds the quota.
  cluster_queue: research

  base:
    value:
      name: train
      ray_version: "2.61.0"
      platform: gke
      queue: ray
      head:
        cpu: 2
        memory: 8Gi
        ray_resources: {CPU: 0} # Tasks go to the workers.
      worker_groups:
        data: {cpu: 4, memory: 16Gi}
        train: {node_pool: true} # GKE makes its nodes, whichever accelerator a stack gives it.

  # Accelerators
  h100:
    value:
      extends: base
      worker_groups:
        train:
          accelerator: {kind: nvidia, model: H100, count: 8}
  v6e:
    value:
      extends: base
      worker_groups:
        train:
          accelerator: {kind: tpu, model: v6e, topology: 4x4}

  # Environments
  dev:
    value:
      update: {allow: all}
      worker_groups:
        data: null
        train: {replicas: 1, capacity: spot}
  staging:
    value:
      update: {allow: all}
      worker_groups:
        train: {replicas: 2}
  prod:
    value:
      # To stop running pods all the same: PULUMI_KUBERAY_ALLOW=all pulumi up
      update: {allow: none}
      head: {cpu: 8, memory: 32Gi}
      worker_groups:
        data: {replicas: 8}
        train: {replicas: 4}
