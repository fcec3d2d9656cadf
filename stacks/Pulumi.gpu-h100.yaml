# yaml-language-server: $schema=../docs/stack.schema.json
# Training on EKS with Karpenter: two slices of two 8-GPU hosts, each slice in one zone, as EFA needs.
# To bring a slice's hosts closer still, give the pool's EC2NodeClass a cluster placement group.
config:
  kuberay:cluster:
    extends: [karpenter, h100]
    name: gpu-h100
    worker_groups:
      h100:
        accelerator: {topology_key: topology.kubernetes.io/zone}
        extended_resources: {vpc.amazonaws.com/efa: 32}
        num_of_hosts: 2
        replicas: 2
