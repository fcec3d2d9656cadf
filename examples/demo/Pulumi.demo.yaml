# yaml-language-server: $schema=../../docs/stack.schema.json
# What `make demo` deploys. The sandbox's nodes declare these chips, and have none.
config:
  kuberay:cluster:
    name: demo
    namespace: ray
    create_namespace: true
    ray_version: "2.61.0"
    platform: gke
    head: {cpu: 1, memory: 2Gi, ray_resources: {CPU: 0}} # tasks go to the workers
    worker_groups:
      - {name: cpu, cpu: 2, memory: 2Gi}
      - name: gpu
        accelerator: {kind: nvidia, model: L4}
      - name: tpu
        accelerator: {kind: tpu, model: v5p, topology: 2x2x2} # 8 chips on 2 hosts
        slice_dns: true
