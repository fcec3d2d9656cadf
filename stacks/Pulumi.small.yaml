# yaml-language-server: $schema=../docs/stack.schema.json
config:
  kuberay:cluster:
    name: heterogeneous
    namespace: multi-group-test
    create_namespace: true
    image: rayproject/ray:2.55.1
    head:
      cpu: {request: 500m, limit: 1}
      memory: {request: 1Gi, limit: 2Gi}
    worker_groups:
      - name: cpu-workers
        replicas: 1
        cpu: {request: 250m, limit: 500m}
        memory: {request: 512Mi, limit: 1Gi}
      - name: gpu-workers
        replicas: 1
        cpu: {request: 500m, limit: 1}
        memory: {request: 1Gi, limit: 2Gi}
