# yaml-language-server: $schema=docs/stack.schema.json
name: kuberay
description: One RayCluster for each stack, as the stack's config describes it.
stackConfigDir: stacks
runtime:
  name: python
  options:
    toolchain: pip
    virtualenv: .venv

# The layers that the stacks extend: see docs/concepts/layers.md.
config:
  base:
    value: {ray_version: "2.61.0"}

  # Platforms
  gke:
    value: {extends: base, platform: gke}
  karpenter:
    value: {extends: base, platform: eks-karpenter}

  # Worker groups. A stack gives their counts.
  cpu:
    value:
      worker_groups:
        cpu: {cpu: 2, memory: 4Gi}
  l4:
    value:
      worker_groups:
        gpu:
          accelerator: {kind: nvidia, model: L4}
  serve:
    value:
      worker_groups:
        serve:
          accelerator: {kind: nvidia, model: L4}
          capacity: spot
  h100:
    value:
      worker_groups:
        h100:
          accelerator: {kind: nvidia, model: H100, count: 8}
  v5p:
    value:
      worker_groups:
        tpu:
          accelerator: {kind: tpu, model: v5p, topology: 2x2x2}
  v6e:
    value:
      worker_groups:
        tpu:
          accelerator: {kind: tpu, model: v6e, topology: 4x4}
