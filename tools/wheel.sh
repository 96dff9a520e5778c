#!/usr/bin/env bash
# Builds the wheel for a version of Python, and prints its path. ./run wheel starts it at the root,
# with the toolchain on PATH.
set -euo pipefail
shopt -s inherit_errexit
# shellcheck source=tools/environments.sh
source tools/environments.sh

toolchain=$1 libtorch=$2 version=${3:-}
[[ $version =~ ^3\.[0-9]+$ && ${version#3.} -ge 11 ]] ||
  die "a wheel is for Python 3.11 or later. Name a version, as in: ./run wheel 3.12"
# One wheel serves 3.12 and all that follow.
[[ $version == 3.11 ]] || version=3.12

build_dir=$PWD/build/wheel-$version
mkdir -p "$build_dir"
sed "s/python=3.12/python=$version/" tools/environment-wheel.yml >"$build_dir/environment-wheel.yml"
base=$(environment "$build_dir/environment-wheel.yml")
python=$(virtualenv "$base" tools/requirements-wheel.txt python)

rm -rf "$build_dir/dist"
PATH=$PATH:$base/bin CXX=clang++ LDFLAGS=-fuse-ld=mold CMAKE_CXX_COMPILER_LAUNCHER=ccache \
  CMAKE_BUILD_PARALLEL_LEVEL=${WICK_JOBS:-$(nproc)} UV_CACHE_DIR=$WICK_CACHE/uv \
  "$base/bin/uv" build --wheel --no-build-isolation --python "$python" --out-dir "$build_dir/dist" \
  -C "build-dir=$build_dir/$(basename "$toolchain")" -C "cmake.define.CMAKE_PREFIX_PATH=$toolchain" \
  -C "cmake.define.WICK_LIBTORCH_DIR=$libtorch" >&2
ls "$build_dir"/dist/*.whl
