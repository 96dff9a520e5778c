#!/usr/bin/env bash
# Generates the API reference in build/docs, and prints the path of its first page.
set -euo pipefail
shopt -s inherit_errexit

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck source=tools/environments.sh
source "$root/tools/environments.sh"
tools=$(environment "$root/tools/environment-docs.yml")
python=$(environment "$root/tools/environment-python.yml")
export PATH=$tools/bin:$python/bin:$PATH

# Doxygen reads a copy of the public headers, which lie in it as they are included: under wick/.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/wick"
cd "$root"
for header in */*.h; do
  case ${header%%/*} in
    benchmarks | build | examples | kernels | tests | tools) ;;
    *) cp --parents "$header" "$scratch/wick" ;;
  esac
done
cp tools/doxygen_filter.py "$scratch"
WICK_VERSION=$(sed -n 's/^project(wick VERSION \([0-9.]*\).*/\1/p' CMakeLists.txt)
export WICK_VERSION

cat >"$scratch/wick/main.dox" <<'EOF'
/// @mainpage
/// Everything here is in namespace @ref wick, and comes with <tt>\<wick/wick.h\></tt>.
/// Start from the <a href="files.html">headers by folder</a> or the
/// <a href="annotated.html">classes</a>. The manual is in the checkout, under docs/.
///
/// An options struct with a <tt>fields()</tt> gives each option's range and meaning there.

/// @namespace wick
/// The whole library.
EOF

(cd "$scratch" && doxygen "$root/tools/Doxyfile" >&2)
mkdir -p build
rm -rf build/docs
mv "$scratch/html" build/docs
echo "$root/build/docs/index.html"
