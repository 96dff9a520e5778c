# shellcheck shell=bash
# Conda environments in the user's cache folder. Sourced by ./run and tasks-python.sh.

WICK_CACHE=${WICK_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/wick}
MICROMAMBA_RELEASES=https://github.com/mamba-org/micromamba-releases/releases/download/2.9.0-0

say() { printf 'run: %s\n' "$*" >&2; }
die() {
  say "$*"
  exit 1
}

sha256() { if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi | cut -d' ' -f1; }

# Runs a command while no other ./run holds the lock file $1.
locked() {
  local lock=$1
  shift
  mkdir -p "$(dirname "$lock")"
  (
    if command -v flock >/dev/null; then flock 9; fi
    "$@" 9>&-
  ) 9>"$lock"
}

download() {
  if command -v curl >/dev/null; then
    curl --fail --silent --show-error --location --retry 2 --output "$2" "$1"
  elif command -v wget >/dev/null; then
    wget --quiet --output-document "$2" "$1"
  else
    die "fetching micromamba needs curl or wget. Install one, or micromamba, mamba or conda."
  fi
}

# Fetches micromamba to $1, and keeps it only if it has the checksum published beside it.
fetch_micromamba() {
  local target=$1 platform url published
  case "$(uname -s)-$(uname -m)" in
    Linux-x86_64) platform=linux-64 ;;
    *) die "environment.yml is for Linux on x86-64. Build with CMake and your own LibTorch." ;;
  esac
  url=${WICK_MICROMAMBA_URL:-$MICROMAMBA_RELEASES}/micromamba-$platform
  say "found no micromamba, mamba or conda; fetching $url"
  mkdir -p "$(dirname "$target")"
  if ! download "$url" "$target.part" || ! download "$url.sha256" "$target.sha256"; then
    rm -f "$target.part" "$target.sha256"
    die "could not fetch $url and its checksum. Check the network, or install micromamba."
  fi
  published=$(awk '{print $1; exit}' "$target.sha256")
  rm "$target.sha256"
  if [[ $(sha256 <"$target.part") != "$published" ]]; then
    rm "$target.part"
    die "$url does not have its published checksum, so it was discarded. Try again."
  fi
  chmod +x "$target.part"
  mv "$target.part" "$target"
}

create_environment() {
  local file=$1 prefix=$2 tool
  [[ ! -e $prefix/.complete ]] || return 0
  tool=$(command -v micromamba || command -v mamba || command -v conda || true)
  if [[ -z $tool ]]; then
    tool=$WICK_CACHE/bin/micromamba
    [[ -x $tool ]] || fetch_micromamba "$tool"
  fi
  say "installing $(basename "$file") into $prefix"
  rm -rf "$prefix"
  case $tool in
    */micromamba)
      "$tool" create --quiet --yes --root-prefix "${MAMBA_ROOT_PREFIX:-$WICK_CACHE/mamba}" \
        --prefix "$prefix" --file "$file"
      ;;
    *) CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true "$tool" env create --quiet --prefix "$prefix" --file "$file" ;;
  esac >&2 || die "$tool could not install $file; its messages are above."
  touch "$prefix/.complete"
}

# Prints the folder of the environment that the file $1 describes, creating it on first use.
# The folder is named after the file's contents, so checkouts of different ages coexist.
environment() {
  local prefix
  prefix=$WICK_CACHE/envs/$(basename "$1" .yml)-$(grep -v '^#' "$1" | sha256 | cut -c1-12)
  [[ -e $prefix/.complete ]] || locked "$WICK_CACHE/lock" create_environment "$1" "$prefix"
  echo "$prefix"
}

# Prints the environment file for a choice of LibTorch ($2): the file $1 itself for cpu, and
# otherwise a copy without LibTorch.
environment_file() {
  local edit='/- libtorch=/d' copy
  [[ $2 != cpu ]] || { echo "$1" && return; }
  [[ $2 == cuda || -e $2/include/torch/csrc/api/include/torch/torch.h ]] ||
    die "WICK_LIBTORCH is $2. It must be cpu, cuda, or a LibTorch folder with include/ and lib/."
  copy=$WICK_CACHE/files/environment-$(sed "$edit" "$1" | sha256 | cut -c1-12)/environment.yml
  mkdir -p "$(dirname "$copy")"
  [[ -e $copy ]] || { sed "$edit" "$1" >"$copy.$$" && mv "$copy.$$" "$copy"; }
  echo "$copy"
}

create_virtualenv() {
  local requirements=$1 prefix=$2 base=$3 venv=(--quiet) install=(--quiet)
  [[ ! -e $prefix/.complete ]] || return 0
  if [[ $4 == overlay ]]; then venv+=(--system-site-packages) install+=(--no-deps); fi
  say "installing $requirements into $prefix"
  rm -rf "$prefix"
  export UV_CACHE_DIR=$WICK_CACHE/uv UV_SYSTEM_CERTS=true
  "$base/bin/uv" venv "${venv[@]}" --python "$base/bin/python" "$prefix" >&2
  "$base/bin/uv" pip install "${install[@]}" --python "$prefix/bin/python" --requirements "$requirements" >&2 ||
    die "could not install $requirements; the messages are above."
  touch "$prefix/.complete"
}

# Prints a Python, made from the conda environment $1, that has the PyPI packages in the file $2.
# $3 is its kind: a "python" stands alone, and an "overlay" sees conda's packages and adds no others
# than the file names.
virtualenv() {
  local prefix
  prefix=$WICK_CACHE/envs/$3-$( (echo "$1" && grep -v '^#' "$2") | sha256 | cut -c1-12)
  [[ -e $prefix/.complete ]] || locked "$WICK_CACHE/lock" create_virtualenv "$2" "$prefix" "$1" "$3"
  echo "$prefix/bin/python"
}

# Prints a Python that has the PyPI packages listed in the file $2. $1 is the checkout.
python_with() {
  local base
  base=$(environment "$1/tools/environment-python.yml")
  virtualenv "$base" "$2" python
}
