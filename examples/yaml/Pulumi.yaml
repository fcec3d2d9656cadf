name: training
description: A Ray cluster with a TPU slice of four hosts.
runtime: yaml
packages:
  kuberay: ../../provider

config:
  namespace: {type: string, default: default}

resources:
  train:
    type: kuberay:index:RayCluster
    properties:
      namespace: ${namespace}
      rayVersion: "2.61.0"
      platform: gke
      head: {cpu: 2, memory: 8Gi}
      workerGroups:
        - {name: cpu, replicas: 2, cpu: 1, memory: 4Gi}
        - name: tpu
          accelerator: {kind: tpu, model: v6e, topology: 4x4}
          env: {EPOCHS: 3}

outputs:
  dashboard: ${train.dashboardAddress}
  tpuHosts: ${train.groups["tpu"].numOfHosts}
