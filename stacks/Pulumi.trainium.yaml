# yaml-language-server: $schema=../docs/stack.schema.json
# AWS Trainium on EKS with Karpenter: two slices of two hosts, each slice in one zone, as EFA needs.
config:
  kuberay:cluster:
    extends: karpenter
    name: trainium
    worker_groups:
      - name: trn1
        accelerator:
          kind: neuron
          model: Trainium
          count: 16
          topology_key: topology.kubernetes.io/zone
        image: example.com/ray-neuron:2.61.0 # yours: Ray publishes none with the Neuron SDK
        extended_resources: {vpc.amazonaws.com/efa: 8}
        num_of_hosts: 2
        replicas: 2
