# shellcheck shell=bash
# What WICK_PRESET=aarch64 needs. Sourced by ./run, after environments.sh.

# Later wheels for Arm bring CUDA with them.
ARM_TORCH=torch==2.10.0

install_arm_torch() {
  local target=$1 base=$2
  [[ ! -e $target/.complete ]] || return 0
  say "installing $ARM_TORCH for aarch64 into $target"
  rm -rf "$target"
  UV_CACHE_DIR=$WICK_CACHE/uv UV_SYSTEM_CERTS=true "$base/bin/uv" pip install --quiet --no-deps \
    --python "$base/bin/python" --python-platform aarch64-manylinux_2_28 --target "$target" "$ARM_TORCH" >&2
  touch "$target/.complete"
}

# Prints the folder of LibTorch for Arm. $1 is the checkout.
arm_libtorch() {
  local target=$WICK_CACHE/envs/aarch64-${ARM_TORCH/==/-} base
  base=$(environment "$1/tools/environment-python.yml")
  locked "$WICK_CACHE/lock" install_arm_torch "$target" "$base"
  echo "$target/torch"
}
