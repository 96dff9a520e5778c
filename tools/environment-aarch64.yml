# What WICK_PRESET=aarch64 runs on this machine: the compiler, libraries of headers alone, and qemu.
name: wick-aarch64
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clangxx=22
  - cmake=4
  - ninja=1.13
  - ccache=4
  - mold=2
  - gxx_impl_linux-aarch64=14  # For its libstdc++.
  - sysroot_linux-aarch64=2.28
  - qemu-execve-aarch64=10
  - eigen=5.0
  - cli11=2.7
  - nlohmann_json=3.12
  - indicators=2.3
