"""A Kubernetes client: kubeconfig, credentials, transport, informer and port-forward."""
