# The toolchain and libraries that ./run installs. Lint adds tools/environment-lint.yml.
name: wick
channels:
  - conda-forge
  - nodefaults
dependencies:
  - libtorch=2.14.1=cpu_mkl*
  - clangxx=22
  - clang-tools=22  # Here, because it must be the very build that precompiled the header.
  - cmake=4
  - ninja=1.13
  - ccache=4
  - mold=2
  - eigen=5.0
  - yaml-cpp=0.8
  - libhwy=1.4
  - cli11=2.7
  - nlohmann_json=3.12
  - indicators=2.3
  - libcrc32c=1.1
  - libonnx=1.22
  - libmujoco=3.12.0
  - openmpi=5.0
  - plutovg=1.3
  - libzip=1.12
  - ffmpeg=9
  - libegl-devel=1.7
  - mesa-llvmpipe=26  # Draws MuJoCo with no display or GPU.
  - gtest=1.17
  - gmock=1.17
  - rapidcheck=2023.4.13
  - benchmark=1.9
