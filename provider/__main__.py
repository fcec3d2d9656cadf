"""The provider of the Pulumi package. See docs/reference/languages.md."""

from pulumi_kuberay.package.server import main

main()
