# yaml-language-server: $schema=../docs/stack.schema.json
# One job across two TPU v6e slices of 4 hosts, each host with a stable DNS name.
config:
  kuberay:cluster:
    name: tpu-v6e
    ray_version: "2.61.0"
    platform: gke
    worker_groups:
      - name: tpu
        accelerator: {kind: tpu, model: v6e, topology: 4x4, multislice: true}
        slice_dns: true
        replicas: 2
