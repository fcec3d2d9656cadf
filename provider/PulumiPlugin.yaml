runtime:
  name: python
  options:
    toolchain: pip
    virtualenv: venv
