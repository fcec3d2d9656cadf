# The sandbox's node pools, with the labels, taints and sizes that each platform gives them.
# They are written from the platforms' side, not from the package's catalog, so that a wrong
# selector or toleration leaves a pod Pending or puts it on a decoy.
#
#   hosts     nodes in the pool, or in each of its domains
#   domains   how many slices, racks or network blocks; "{domain}" in a label names each one
#   taints    key[=value][:effect]; the effect is NoSchedule unless given
#
# A decoy has the right resource and the wrong model, shape or capacity type. Most are larger
# than the pool they imitate, which makes the scheduler prefer them.

pools:
  cpu:
    hosts: 12
    capacity: {cpu: 128, memory: 512Gi}

  # NVIDIA on GKE
  gke-l4: &gke-l4
    hosts: 8
    labels: &gke-l4-labels
      cloud.google.com/gke-nodepool: "{domain}"
      cloud.google.com/gke-accelerator: nvidia-l4
      cloud.google.com/gke-accelerator-count: 1
      node.kubernetes.io/instance-type: g2-standard-16
    taints: &gke-gpu [nvidia.com/gpu=present]
    capacity: {cpu: 16, memory: 64Gi, nvidia.com/gpu: 1}
  gke-l4-spot:
    <<: *gke-l4
    labels: {<<: *gke-l4-labels, cloud.google.com/gke-spot: "true"}
    taints: [nvidia.com/gpu=present, cloud.google.com/gke-spot=true]
  decoy-gke-t4: &gke-t4
    hosts: 2
    labels: &gke-t4-labels
      cloud.google.com/gke-nodepool: "{domain}"
      cloud.google.com/gke-accelerator: nvidia-tesla-t4
      cloud.google.com/gke-accelerator-count: 4
      node.kubernetes.io/instance-type: n1-standard-96
    taints: *gke-gpu
    capacity: {cpu: 96, memory: 360Gi, nvidia.com/gpu: 4}
  decoy-gke-t4-spot:
    <<: *gke-t4
    labels: {<<: *gke-t4-labels, cloud.google.com/gke-spot: "true"}
  gke-h100:
    hosts: 8
    labels:
      cloud.google.com/gke-nodepool: "{domain}"
      cloud.google.com/gke-accelerator: nvidia-h100-80gb
      cloud.google.com/gke-accelerator-count: 8
      node.kubernetes.io/instance-type: a3-highgpu-8g
    taints: *gke-gpu
    capacity: {cpu: 208, memory: 1872Gi, nvidia.com/gpu: 8}
  decoy-gke-h200:
    hosts: 2
    labels:
      cloud.google.com/gke-nodepool: "{domain}"
      cloud.google.com/gke-accelerator: nvidia-h200-141gb
      cloud.google.com/gke-accelerator-count: 8
      node.kubernetes.io/instance-type: a3-ultragpu-8g
    taints: *gke-gpu
    capacity: {cpu: 224, memory: 2952Gi, nvidia.com/gpu: 8}

  # MIG. GKE advertises each partition as a GPU; the device plugin's mixed strategy names the profile.
  gke-a100-mig:
    hosts: 3
    labels:
      cloud.google.com/gke-nodepool: "{domain}"
      cloud.google.com/gke-accelerator: nvidia-a100-80gb
      cloud.google.com/gke-gpu-partition-size: 1g.10gb
      node.kubernetes.io/instance-type: a2-ultragpu-1g
    taints: *gke-gpu
    capacity: {cpu: 12, memory: 170Gi, nvidia.com/gpu: 7}
  decoy-gke-a100-whole: &gke-a100
    hosts: 1
    labels: &gke-a100-labels
      cloud.google.com/gke-nodepool: "{domain}"
      cloud.google.com/gke-accelerator: nvidia-a100-80gb
      node.kubernetes.io/instance-type: a2-ultragpu-8g
    taints: *gke-gpu
    capacity: {cpu: 96, memory: 1360Gi, nvidia.com/gpu: 8}
  decoy-gke-a100-mig-3g:
    <<: *gke-a100
    labels: {<<: *gke-a100-labels, cloud.google.com/gke-gpu-partition-size: 3g.40gb}
    capacity: {cpu: 96, memory: 1360Gi, nvidia.com/gpu: 16}
  generic-a100-mig:
    hosts: 2
    labels: {nvidia.com/gpu.product: NVIDIA-A100-SXM4-80GB, nvidia.com/mig.strategy: mixed}
    taints: &gpu [nvidia.com/gpu]
    capacity: {cpu: 96, memory: 1024Gi, nvidia.com/mig-1g.10gb: 28}
  decoy-generic-h100-mig:
    hosts: 1
    labels: {nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3, nvidia.com/mig.strategy: mixed}
    taints: *gpu
    capacity: {cpu: 224, memory: 2048Gi, nvidia.com/mig-1g.10gb: 56}

  # NVLink racks
  gke-gb200:
    domains: 3
    hosts: 18
    labels: &gke-gb200-labels
      kubernetes.io/arch: arm64
      cloud.google.com/gke-nodepool: "{domain}"
      cloud.google.com/gce-topology-subblock: "{domain}"
      cloud.google.com/gke-accelerator: nvidia-gb200
      cloud.google.com/gke-accelerator-count: 4
      node.kubernetes.io/instance-type: a4x-highgpu-4g
      nvidia.com/gpu.clique: "{domain}.0"
    taints: &gke-grace [nvidia.com/gpu=present, kubernetes.io/arch=arm64]
    capacity: {cpu: 140, memory: 884Gi, nvidia.com/gpu: 4}
  decoy-gke-gb300:
    hosts: 2
    labels:
      <<: *gke-gb200-labels
      cloud.google.com/gke-accelerator: nvidia-gb300
      node.kubernetes.io/instance-type: a4x-maxgpu-4g-metal
    taints: *gke-grace
    capacity: {cpu: 144, memory: 960Gi, nvidia.com/gpu: 4}

  # NVIDIA on AWS
  karpenter-h100:
    domains: 4
    hosts: 2
    labels: &karpenter-p5
      karpenter.k8s.aws/instance-gpu-name: h100
      karpenter.k8s.aws/instance-gpu-count: 8
      karpenter.k8s.aws/instance-gpu-memory: 81920
      karpenter.sh/capacity-type: on-demand
      node.kubernetes.io/instance-type: p5.48xlarge
      topology.k8s.aws/network-node-layer-3: "nn-{domain}"
      topology.kubernetes.io/zone: "zone-{domain}"
    taints: *gpu
    capacity: &p5 {cpu: 192, memory: 2048Gi, nvidia.com/gpu: 8, vpc.amazonaws.com/efa: 32}
  decoy-karpenter-h200:
    hosts: 2
    labels:
      <<: *karpenter-p5
      karpenter.k8s.aws/instance-gpu-name: h200
      karpenter.k8s.aws/instance-gpu-memory: 144384
      node.kubernetes.io/instance-type: p5e.48xlarge
    taints: *gpu
    capacity: *p5
  eks-h100:
    hosts: 6
    labels: {eks.amazonaws.com/capacityType: ON_DEMAND, node.kubernetes.io/instance-type: p5.48xlarge}
    taints: *gpu
    capacity: *p5
  decoy-eks-h200:
    hosts: 2
    labels: {eks.amazonaws.com/capacityType: ON_DEMAND, node.kubernetes.io/instance-type: p5e.48xlarge}
    taints: *gpu
    capacity: *p5
  eks-auto-h100:
    hosts: 6
    labels: &auto-p5
      eks.amazonaws.com/compute-type: auto
      eks.amazonaws.com/instance-gpu-name: h100
      eks.amazonaws.com/instance-gpu-count: 8
      eks.amazonaws.com/instance-gpu-memory: 81920
      karpenter.sh/capacity-type: on-demand
      node.kubernetes.io/instance-type: p5.48xlarge
    taints: *gpu
    capacity: *p5
  decoy-eks-auto-h200:
    hosts: 2
    labels:
      <<: *auto-p5
      eks.amazonaws.com/instance-gpu-name: h200
      eks.amazonaws.com/instance-gpu-memory: 144384
      node.kubernetes.io/instance-type: p5e.48xlarge
    taints: *gpu
    capacity: *p5

  # NVIDIA on AKS, and anywhere with GPU Feature Discovery
  aks-h100: &aks-h100
    hosts: 6
    labels:
      kubernetes.azure.com/accelerator: nvidia
      node.kubernetes.io/instance-type: Standard_ND96isr_H100_v5
    taints: [sku=gpu]
    capacity: {cpu: 96, memory: 1900Gi, nvidia.com/gpu: 8}
  decoy-aks-h200:
    <<: *aks-h100
    hosts: 2
    labels:
      kubernetes.azure.com/accelerator: nvidia
      node.kubernetes.io/instance-type: Standard_ND96isr_H200_v5
  generic-h100:
    hosts: 6
    labels: {nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3, nvidia.com/gpu.count: 8}
    taints: *gpu
    capacity: {cpu: 224, memory: 2048Gi, nvidia.com/gpu: 8}
  decoy-generic-b200:
    hosts: 2
    labels: {nvidia.com/gpu.product: NVIDIA-B200, nvidia.com/gpu.count: 8}
    taints: *gpu
    capacity: {cpu: 224, memory: 4096Gi, nvidia.com/gpu: 8}

  # TPUs. Each slice is a GKE node pool of its own.
  tpu-v5p-2x2x2: &v5p
    domains: 4
    hosts: 2
    labels: &v5p-labels
      cloud.google.com/gke-nodepool: "{domain}"
      cloud.google.com/gke-tpu-accelerator: tpu-v5p-slice
      cloud.google.com/gke-tpu-topology: 2x2x2
      cloud.google.com/gke-accelerator-count: 4
      node.kubernetes.io/instance-type: ct5p-hightpu-4t
    taints: &tpu [google.com/tpu=present]
    capacity: {cpu: 208, memory: 448Gi, google.com/tpu: 4}
  tpu-v5p-2x2x4:
    <<: *v5p
    domains: 3
    hosts: 4
    labels: {<<: *v5p-labels, cloud.google.com/gke-tpu-topology: 2x2x4}
  decoy-tpu-7x-2x2x2:
    hosts: 2
    labels:
      <<: *v5p-labels
      cloud.google.com/gke-tpu-accelerator: tpu7x
      node.kubernetes.io/instance-type: tpu7x-standard-4t
    taints: *tpu
    capacity: {cpu: 224, memory: 960Gi, google.com/tpu: 4}
  tpu-v6e-4x4: &v6e
    domains: 3
    hosts: 4
    labels: &v6e-labels
      cloud.google.com/gke-nodepool: "{domain}"
      cloud.google.com/gke-tpu-accelerator: tpu-v6e-slice
      cloud.google.com/gke-tpu-topology: 4x4
      cloud.google.com/gke-accelerator-count: 4
      node.kubernetes.io/instance-type: ct6e-standard-4t
    taints: *tpu
    capacity: {cpu: 180, memory: 720Gi, google.com/tpu: 4}
  tpu-v6e-4x4-reserved:
    <<: *v6e
    labels:
      <<: *v6e-labels
      cloud.google.com/reservation-name: my-block
      cloud.google.com/reservation-affinity: specific
  tpu-v6e-2x4:
    <<: *v6e
    domains: 4
    hosts: 2
    labels: {<<: *v6e-labels, cloud.google.com/gke-tpu-topology: 2x4}
  tpu-v6e-2x4-single:
    <<: *v6e
    domains: 4
    hosts: 1
    labels:
      <<: *v6e-labels
      cloud.google.com/gke-tpu-topology: 2x4
      cloud.google.com/gke-accelerator-count: 8
      node.kubernetes.io/instance-type: ct6e-standard-8t
    capacity: {cpu: 180, memory: 1440Gi, google.com/tpu: 8}
  tpu-v6e-2x2:
    <<: *v6e
    domains: 4
    hosts: 1
    labels: {<<: *v6e-labels, cloud.google.com/gke-tpu-topology: 2x2}
  decoy-tpu-v6e-4x8:
    <<: *v6e
    domains: 1
    hosts: 8
    labels: {<<: *v6e-labels, cloud.google.com/gke-tpu-topology: 4x8}
  decoy-tpu-v6e-4x4-spot:
    <<: *v6e
    domains: 1
    labels: {<<: *v6e-labels, cloud.google.com/gke-spot: "true"}
    taints: [google.com/tpu=present, cloud.google.com/gke-spot=true]
  decoy-tpu-v5e-4x4:
    hosts: 4
    labels:
      <<: *v6e-labels
      cloud.google.com/gke-tpu-accelerator: tpu-v5-lite-podslice
      node.kubernetes.io/instance-type: ct5lp-hightpu-4t
    taints: *tpu
    capacity: {cpu: 112, memory: 192Gi, google.com/tpu: 4}

  # AMD, Neuron and Gaudi
  aks-mi300x:
    hosts: 6
    labels:
      amd.com/gpu.product-name: AMD_Instinct_MI300X_OAM
      amd.com/gpu.device-id: 74a1
      node.kubernetes.io/instance-type: Standard_ND96isr_MI300X_v5
    taints: [amd.com/gpu]
    capacity: {cpu: 96, memory: 1850Gi, amd.com/gpu: 8}
  decoy-mi325x:
    hosts: 2
    labels: {amd.com/gpu.product-name: AMD_Instinct_MI325X, amd.com/gpu.device-id: 74a5}
    taints: [amd.com/gpu]
    capacity: {cpu: 192, memory: 3072Gi, amd.com/gpu: 8}
  karpenter-trn1:
    domains: 3
    hosts: 2
    labels: &karpenter-trn1
      karpenter.k8s.aws/instance-accelerator-name: trainium
      karpenter.k8s.aws/instance-accelerator-count: 16
      karpenter.sh/capacity-type: on-demand
      node.kubernetes.io/instance-type: trn1.32xlarge
      topology.k8s.aws/network-node-layer-3: "nn-{domain}"
      topology.kubernetes.io/zone: "zone-{domain}"
    taints: [aws.amazon.com/neuron]
    capacity:
      {cpu: 128, memory: 512Gi, aws.amazon.com/neuron: 16, aws.amazon.com/neuroncore: 32, vpc.amazonaws.com/efa: 8}
  decoy-karpenter-trn2:
    hosts: 2
    labels:
      <<: *karpenter-trn1
      karpenter.k8s.aws/instance-accelerator-name: trainium2
      node.kubernetes.io/instance-type: trn2.48xlarge
    taints: [aws.amazon.com/neuron]
    capacity:
      {cpu: 192, memory: 2048Gi, aws.amazon.com/neuron: 16, aws.amazon.com/neuroncore: 64, vpc.amazonaws.com/efa: 16}
  generic-gaudi:
    hosts: 6
    labels: {habana.ai/device.count: 8}
    taints: ["habana.ai/gaudi:PreferNoSchedule"]  # Intel sets none; this one only steers CPU pods away
    capacity: {cpu: 160, memory: 1024Gi, habana.ai/gaudi: 8, hugepages-2Mi: 128Gi}
