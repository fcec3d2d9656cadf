"""The Pulumi package `kuberay`: a provider that gives the Python components to every other language."""
