# The machines that the sandbox's Karpenter can launch, with the labels that AWS's provider gives them.
# A label's key is without its prefix, karpenter.k8s.aws/instance-.
m6i.4xlarge: {price: 0.8, resources: {cpu: 16, memory: 64Gi}}
m6i.32xlarge: {price: 6.1, resources: {cpu: 128, memory: 512Gi}}
g6.xlarge:
  price: 0.8
  resources: {cpu: 4, memory: 16Gi, nvidia.com/gpu: 1}
  labels: {gpu-name: l4, gpu-count: 1}
g6.12xlarge:
  price: 4.6
  resources: {cpu: 48, memory: 192Gi, nvidia.com/gpu: 4}
  labels: {gpu-name: l4, gpu-count: 4}
p5.48xlarge:
  price: 55
  resources: {cpu: 192, memory: 2048Gi, nvidia.com/gpu: 8, vpc.amazonaws.com/efa: 32}
  labels: {gpu-name: h100, gpu-count: 8}
p5e.48xlarge:
  price: 63
  resources: {cpu: 192, memory: 2048Gi, nvidia.com/gpu: 8, vpc.amazonaws.com/efa: 32}
  labels: {gpu-name: h200, gpu-count: 8}
trn1.32xlarge:
  price: 21.5
  resources: {cpu: 128, memory: 512Gi, aws.amazon.com/neuron: 16, vpc.amazonaws.com/efa: 8}
  labels: {accelerator-name: trainium, accelerator-count: 16}
