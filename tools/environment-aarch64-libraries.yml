# What WICK_PRESET=aarch64 links, installed for linux-aarch64.
name: wick-aarch64-libraries
channels:
  - conda-forge
  - nodefaults
dependencies:
  - libhwy>=1.3
  - yaml-cpp=0.8
  - libcrc32c=1.1
  - libzlib=1  # For LibTorch.
