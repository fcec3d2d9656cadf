"""What runs Pulumi programs in YAML, TypeScript and Go on a sandbox. It is built only on request."""
