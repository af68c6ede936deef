#!/usr/bin/env bash
# Installs the real programs that tests and checks use, from conda-forge, and prints their folder.
# INFRASTATE_TEST_TOOLS chooses the folder. Needs micromamba.
# With --benchmarks it adds the programs that benchmarks compare with.
set -euo pipefail

packages=(
  opentofu=1.11.5 terraform=1.15.5 terraform-provider-local=2.9.0
  postgresql=18 mysql-server=9.6 minio-server
  kubernetes-server=1.34 kubernetes-client=1.34 etcd temporalio-cli
  openssl cargo-deny shellcheck ruff
)
case "${1:-}" in
  "") ;;
  --benchmarks) packages+=(terragrunt=1.0.6) ;;
  *) echo "usage: tools.sh [--benchmarks]" >&2; exit 2 ;;
esac

# PostgreSQL refuses to run as root, so root's copy must be where another user can read it.
if [ "$(id -u)" = 0 ]; then cache=/var/cache; else cache=${XDG_CACHE_HOME:-$HOME/.cache}; fi
tools=${INFRASTATE_TEST_TOOLS:-$cache/infrastate/tools}

if [[ "$(cat "$tools/.installed" 2>/dev/null) " != "${packages[*]} "* ]]; then
  command -v micromamba >/dev/null || { echo "tools.sh: micromamba is not on PATH" >&2; exit 1; }
  if [ -d "$tools/conda-meta" ]; then verb=install; else verb=create; fi
  micromamba "$verb" --yes --quiet --prefix "$tools" --override-channels -c conda-forge "${packages[@]}" >&2
  echo "${packages[*]}" >"$tools/.installed"
fi
echo "$tools"
