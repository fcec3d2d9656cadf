name: kuberay
description: One RayCluster for each stack, as the stack's config describes it.
stackConfigDir: stacks
runtime:
  name: python
  options:
    toolchain: pip
    virtualenv: .venv
