# yaml-language-server: $schema=../docs/stack.schema.json
# Two TPU v5p slices of 16 chips on 4 hosts.
config:
  kuberay:cluster:
    name: tpu-v5p
    ray_version: "2.61.0"
    platform: gke
    worker_groups:
      - name: tpu
        accelerator: {kind: tpu, model: v5p, topology: 2x2x4}
        replicas: 2
