#!/usr/bin/env bash
# A Python with Rejax. Installs it on first use, then hands it the arguments.
set -euo pipefail
shopt -s inherit_errexit

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# shellcheck source=tools/environments.sh
source "$root/tools/environments.sh"

base=$(environment "$root/tools/environment-python.yml")
python=$(virtualenv "$base" "$root/benchmarks/peers/rejax-requirements.txt" overlay)
exec "$python" "$@"
