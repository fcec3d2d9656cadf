"""The provider of the Pulumi package. See docs/languages.md."""

from pulumi_kuberay.package.server import main

main()
