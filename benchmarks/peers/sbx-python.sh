#!/usr/bin/env bash
# A Python with SBX. Installs it on first use, then hands it the arguments.
set -euo pipefail
shopt -s inherit_errexit

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# shellcheck source=tools/environments.sh
source "$root/tools/environments.sh"

python=$(python_with "$root" "$root/benchmarks/peers/sbx-requirements.txt")
exec "$python" "$@"
