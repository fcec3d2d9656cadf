name: platform
description: A training cluster among other resources, on an explicit provider.
runtime: python
