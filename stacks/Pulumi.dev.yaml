# yaml-language-server: $schema=../docs/stack.schema.json
config:
  kuberay:cluster:
    name: dev
    namespace: ray
    create_namespace: true
    ray_version: "2.61.0"
    platform: gke
    head: {cpu: 2, memory: 4Gi}
    worker_groups:
      - {name: cpu, replicas: 2, cpu: 2, memory: 4Gi}
      - name: gpu
        accelerator: {kind: nvidia, model: L4}
      - name: tpu
        accelerator: {kind: tpu, model: v6e, topology: 4x4}
        replicas: 2
