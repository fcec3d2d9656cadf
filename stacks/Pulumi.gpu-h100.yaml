# yaml-language-server: $schema=../docs/stack.schema.json
# Training on EKS with Karpenter: two slices of two 8-GPU hosts, each slice under one network node.
config:
  kuberay:cluster:
    name: gpu-h100
    ray_version: "2.61.0"
    platform: eks-karpenter
    worker_groups:
      - name: h100
        accelerator:
          kind: nvidia
          model: H100
          count: 8
          topology_key: topology.k8s.aws/network-node-layer-3
        extended_resources: {vpc.amazonaws.com/efa: 32}
        num_of_hosts: 2
        replicas: 2
