#!/usr/bin/env bash
# Runs the tests that train to a threshold, which have "learns" in their names, once for each round.
# usage: test-seeds.sh BUILD PYTHON [ROUND ...], where a round is an instruction set or a seed shift.
set -euo pipefail

build=$1 python=$2
rounds=("${@:3}")
scripts=$(dirname "${BASH_SOURCE[0]}")/../tests/scripts
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# The program lists the machine's instruction sets when it refuses one.
present_sets() {
  { WICK_INSTRUCTION_SET=none "$build/wick" list 2>&1 || true; } |
    sed -n 's/.*It has \(.*\)\.$/\1/p' | tr -d ,
}

choose() {
  if [[ $1 =~ ^[0-9]+$ ]]; then
    export WICK_TEST_SEED=$1
    return
  fi
  export WICK_INSTRUCTION_SET=$1
  case ${1^^} in
    SSE2) export ATEN_CPU_CAPABILITY=default ;;
    AVX2) export ATEN_CPU_CAPABILITY=avx2 ;;
    AVX-512) export ATEN_CPU_CAPABILITY=avx512 ;;
  esac
}

run_round() (
  choose "$1"
  "$build/wick" list >/dev/null || exit
  status=0
  "$build/tests/wick_tests" --gtest_filter='*.*Learns*' --gtest_brief=1 || status=1
  # With ccache and the same paths in each round, the custom project compiles only once.
  WICK_BUILD=$build CMAKE_CXX_COMPILER_LAUNCHER=ccache \
    "$python" -m pytest -q -p no:cacheprovider --basetemp "$scratch/pytest" -k learns "$scripts" ||
    status=1
  exit "$status"
)

if ((${#rounds[@]} == 0)); then
  read -ra rounds <<<"$(present_sets) 1 2 3"
fi
failed=()
for round in "${rounds[@]}"; do
  echo "== Round $round"
  run_round "$round" || failed+=("$round")
done
if ((${#failed[@]} > 0)); then
  echo "These rounds failed: ${failed[*]}" >&2
  exit 1
fi
echo "These rounds passed: ${rounds[*]}"
