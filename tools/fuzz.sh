#!/usr/bin/env bash
# Runs both libFuzzer targets at once. ./run fuzz starts it with the build folder and the seconds.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
work=$1/tests/fuzz
seconds=$2

# The corpus that a run grows stays in the build folder, as does any input that fails.
fuzz() {
  local name=$1 status=0
  shift
  mkdir -p "$work/$name"
  "$work/${name}_fuzz" -max_total_time="$seconds" -timeout=10 -malloc_limit_mb=256 -max_len=4096 \
    -artifact_prefix="$work/$name-" "$work/$name" "$@" >"$work/$name.log" 2>&1 || status=$?
  echo "$name: $(tail -n "$((status == 0 ? 1 : 40))" "$work/$name.log")"
  return "$status"
}

fuzz config "$root/tests/fuzz/seeds/config" "$root/examples/configs" &
config=$!
fuzz safetensors "$root/tests/fuzz/seeds/safetensors" &
safetensors=$!
status=0
wait "$config" || status=1
wait "$safetensors" || status=1
exit "$status"
