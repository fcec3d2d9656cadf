# yaml-language-server: $schema=../docs/stack.schema.json
# CPUs, GPUs and TPUs in one autoscaled cluster, guarded against restarts of training jobs.
config:
  kuberay:cluster:
    name: prod
    ray_version: "2.61.0"
    namespace: ray-prod
    create_namespace: true
    platform: gke
    autoscaler: {idle_timeout_seconds: 300}
    head: {cpu: 4, memory: 16Gi}
    # To stop pods of any other group, or the head: PULUMI_KUBERAY_ALLOW=tpu pulumi up
    update: {allow: [cpu, serve]}
    worker_groups:
      - {name: cpu, cpu: 8, memory: 32Gi, min_replicas: 2, max_replicas: 20}
      - name: serve
        accelerator: {kind: nvidia, model: L4}
        capacity: spot
        min_replicas: 2
        max_replicas: 6
      - name: h100
        accelerator: {kind: nvidia, model: H100, count: 8}
        min_replicas: 0
        max_replicas: 4
      - name: tpu
        accelerator: {kind: tpu, model: v5p, topology: 2x2x2}
        min_replicas: 2
        max_replicas: 4
