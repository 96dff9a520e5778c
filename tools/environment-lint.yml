# What ./run lint installs on first use.
name: wick-lint
channels:
  - conda-forge
  - nodefaults
dependencies:
  - shellcheck=0.11
  - ruff=0.16
  - mypy=2.3
