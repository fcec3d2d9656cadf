name: training
description: A Ray cluster with a TPU slice of four hosts.
runtime: nodejs
packages:
  kuberay: ../../provider
