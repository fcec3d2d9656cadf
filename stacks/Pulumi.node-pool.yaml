# yaml-language-server: $schema=../docs/stack.schema.json
# H100s on EKS with a Karpenter NodePool of their own, which follows the group's hardware and its maximum.
config:
  kuberay:cluster:
    extends: [karpenter, h100]
    name: node-pool
    namespace: ray
    create_namespace: true
    autoscaler: true
    worker_groups:
      h100:
        min_replicas: 1
        max_replicas: 4
        node_pool: {node_class: default} # yours: an EC2NodeClass
