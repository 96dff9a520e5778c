# The Python that ./run wheel builds for. It changes the version to the one that is asked for.
name: wick-wheel
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - uv=0.12
  - patchelf=0.19
