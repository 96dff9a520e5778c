# What ./run docs installs on first use.
name: wick-docs
channels:
  - conda-forge
  - nodefaults
dependencies:
  - doxygen=1.13
