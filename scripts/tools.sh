#!/usr/bin/env bash
# Installs the real programs that tests and checks use, and prints their folder. They come from
# conda-forge, except moto and Pulumi's Python SDK (PyPI) and Azurite (npm), which their makers
# publish only there.
# Chromium and ChromeDriver are taken from PATH, or else installed with apt-get if this runs as root.
# INFRASTATE_TEST_TOOLS chooses the folder. Needs micromamba.
# With --benchmarks it adds the programs that benchmarks compare with.
set -euo pipefail

packages=(
  opentofu=1.11.5 terraform=1.15.5 terraform-provider-local=2.9.0
  postgresql=18 mysql-server=9.6 minio-server
  kubernetes-server=1.34 kubernetes-client=1.34 etcd temporalio-cli
  openssl cargo-deny shellcheck ruff
  consul=1.7.3 vault=2.0.1 pulumi-core=3.125.0 pulumi-sdk-python=3.125.0
)
interpreters=(python=3.13 pip nodejs=22)
moto=('moto[s3,dynamodb]==5.2.7' 'flask==3.*' 'flask-cors==6.*')
azurite=azurite@3.35.0
# The SDK asks for a grpcio that has no build for this Python, so what it needs is listed here.
pulumi=(pulumi==3.125.0 grpcio==1.86.1 protobuf==6.33.6 dill==0.4.1 'semver==2.*' six pyyaml typing_extensions)

case "${1:-}" in
  "") ;;
  --benchmarks) packages+=(terragrunt=1.0.6) ;;
  *) echo "usage: tools.sh [--benchmarks]" >&2; exit 2 ;;
esac

# PostgreSQL refuses to run as root, so root's copy must be where another user can read it.
if [ "$(id -u)" = 0 ]; then cache=/var/cache; else cache=${XDG_CACHE_HOME:-$HOME/.cache}; fi
tools=${INFRASTATE_TEST_TOOLS:-$cache/infrastate/tools}
# A prefix of their own, so that their Python and Node stay off PATH.
emulators=$tools/emulators

# is_installed PREFIX PACKAGE...
is_installed() { [[ "$(cat "$1/.installed" 2>/dev/null) " == "${*:2} "* ]]; }

# conda_install PREFIX PACKAGE...
conda_install() {
  local verb=create
  command -v micromamba >/dev/null || { echo "tools.sh: micromamba is not on PATH" >&2; exit 1; }
  [ ! -d "$1/conda-meta" ] || verb=install
  micromamba "$verb" --yes --quiet --prefix "$1" --override-channels -c conda-forge "${@:2}" >&2
}

pip_install() {
  "$emulators/bin/python" -m pip install --quiet --disable-pip-version-check --root-user-action ignore "$@" >&2
}

if ! is_installed "$tools" "${packages[@]}"; then
  conda_install "$tools" "${packages[@]}"
  echo "${packages[*]}" >"$tools/.installed"
fi

if ! is_installed "$emulators" "${interpreters[@]}" "${moto[@]}" "$azurite" "${pulumi[@]}"; then
  conda_install "$emulators" "${interpreters[@]}"
  { pip_install --no-compile "${moto[@]}" && pip_install --no-deps "${pulumi[@]}"; } &
  pip=$!
  PATH=$emulators/bin:$PATH npm install --global --prefix "$emulators" --loglevel error \
    --ignore-scripts --no-audit --no-fund --no-update-notifier "$azurite" >&2
  wait "$pip"
  echo "${interpreters[*]} ${moto[*]} $azurite ${pulumi[*]}" >"$emulators/.installed"
fi

apt_install() {
  [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null && apt-get update -qq >&2 &&
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@" >&2
}

if ! command -v chromedriver >/dev/null && ! apt_install chromium chromium-driver; then
  echo "tools.sh: the test of the pages needs Chromium and chromedriver on PATH;" \
    "on Debian, install the packages chromium and chromium-driver" >&2
fi
echo "$tools"
