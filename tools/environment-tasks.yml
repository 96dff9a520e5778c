# The Python that ./run installs when a recipe first needs Gymnasium: for gym:<id> environments,
# and for the model files of the MuJoCo tasks. requirements-tasks.txt is added from PyPI.
name: wick-tasks
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - uv=0.12
  - gymnasium=1.2
  - mujoco-python=3.12.0  # The version of libmujoco in environment.yml.
  - imageio=2
  - h5py=3  # For Minari.
  - scipy=1  # For mpe2.
  - box2d-py=2.3.8
  - pygame=2.6
  - mesa-llvmpipe=26  # Draws MuJoCo with no display or GPU.
  - libegl=1.7
