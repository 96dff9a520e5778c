#!/usr/bin/env bash
# Packs the programs, and all that they need but PyTorch, into one archive, and prints its path.
# ./run gpu-bundle starts it at the root, with the toolchain on PATH.
set -euo pipefail

build_dir=$1 toolchain=$2 python_base=$3
bundle=$build_dir/wick-gpu
rm -rf "$bundle"
mkdir -p "$bundle"/{bin,lib,configs}

for program in "$build_dir/wick" "$build_dir/tests/wick_tests"; do
  strip -o "$bundle/bin/$(basename "$program")" "$program"
  ldd "$program" | awk -v from="$toolchain/" 'index($3, from) == 1 {print $3}' |
    while read -r library; do strip -o "$bundle/lib/$(basename "$library")" "$library"; done
done
cp examples/configs/*.yaml benchmarks/configs/*.yaml "$bundle/configs"
cp benchmarks/bundle/check.py benchmarks/harness/torchrl_peer.py "$bundle"
grep -rlZ 'test::devices()' tests --include='*.cc' | xargs -0 sed -n 's/^TEST(\([A-Za-z0-9]*\),.*/\1/p' |
  sort -u >"$bundle/device_suites.txt"
"$python_base/bin/uv" pip install --quiet --no-deps --python "$python_base/bin/python" \
  --target "$bundle/site" --requirements benchmarks/bundle/requirements.txt >&2

tar -czf "$bundle.tar.gz" -C "$build_dir" wick-gpu
echo "$bundle.tar.gz"
