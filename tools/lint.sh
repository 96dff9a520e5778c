#!/usr/bin/env bash
# Checks format, style, types and layers. ./run lint starts it at the root, with the tools on PATH.
set -euo pipefail

if (($# < 1 || $# > 2)) || [[ ${2:---fix} != --fix ]]; then
  echo "usage: tools/lint.sh BUILD_DIR [--fix]" >&2
  exit 2
fi
build_dir=$1
fix=${2:-}
failed=()

# Prints the project's files whose path matches the regular expression $1, each ended by a NUL.
# The copies of released files stay as they are.
sources() {
  local file
  if [[ -e .git ]]; then
    git ls-files -z --cached --others --exclude-standard
  else
    find . \( -path ./build -o -path ./runs -o -name '.*cache' \) -prune -o -type f -printf '%P\0'
  fi | sort -zu | while IFS= read -r -d '' file; do
    if [[ $file == tests/released/[0-9]*/* ]]; then continue; fi
    if [[ $file =~ $1 && -f $file ]]; then printf '%s\0' "$file"; fi
  done
}

# Runs a command on the files that match $1, if there are any.
on_sources() { sources "$1" | xargs -0 --no-run-if-empty "${@:2}"; }

check_types() {
  sources '\.pyi?$' | sed -z '/^tests\//d' | xargs -0 --no-run-if-empty mypy --no-error-summary
}

# Prints what the build compiles, each ended by a NUL: .cc files, and units of a folder's files.
compiled_sources() {
  python3 - "$build_dir/compile_commands.json" <<'EOF'
import json, pathlib, sys

entries = json.loads(pathlib.Path(sys.argv[1]).read_text())
for file in sorted({pathlib.Path(entry["directory"], entry["file"]) for entry in entries}):
    if file.suffix == ".cc" or file.name.startswith("unity_"):
        print(file, end="\0")
EOF
}

# Holds back a file's findings until it is done, so that parallel runs do not interleave.
tidy_file() {
  local output status=0
  output=$(clang-tidy -p "$1" --quiet "$2" 2>&1) || status=1
  grep -Ev '^([0-9]+ warnings? generated\.)?$' <<<"$output"
  return "$status"
}
export -f tidy_file

tidy() {
  if [[ ! -f $build_dir/compile_commands.json ]]; then
    echo "lint: $build_dir has no compile_commands.json. Run ./run build first." >&2
    return 1
  fi
  compiled_sources |
    xargs -0 --no-run-if-empty -n 1 -P "$(nproc)" bash -c 'tidy_file "$@"' tidy "$build_dir"
}

step() {
  echo "lint: $1" >&2
  "${@:2}" || failed+=("$1")
}

if [[ $fix ]]; then
  step clang-format on_sources '\.(h|c|cc)$' clang-format -i
  step "ruff check" on_sources '\.pyi?$' ruff check --quiet --fix
  step "ruff format" on_sources '\.pyi?$' ruff format --quiet
else
  step clang-format on_sources '\.(h|c|cc)$' clang-format --dry-run -Werror
  step "ruff check" on_sources '\.pyi?$' ruff check --quiet
  step "ruff format" on_sources '\.pyi?$' ruff format --check
fi
step shellcheck shellcheck -x run .ci/run tools/*.sh benchmarks/peers/*.sh
step mypy check_types
step layers python3 tools/check_layers.py
step clang-tidy tidy

if ((${#failed[@]})); then
  printf 'lint: failed: %s\n' "${failed[@]}" >&2
  exit 1
fi
