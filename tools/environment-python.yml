# The Python that scripted tests and benchmarks run on. Its PyPI packages are in the
# requirements.txt beside each use.
name: wick-python
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - uv=0.12
