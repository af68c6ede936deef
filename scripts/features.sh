#!/usr/bin/env bash
# Checks the facade with no features and with its defaults, and what those bring in. With --all it
# also checks each crate alone and each feature of the facade alone. Warnings are denied.
# `--workspace` cannot show these faults, because it turns on whatever any crate asks for.
set -euo pipefail
cd "$(dirname "$0")/.."

check() {
  local said
  if ! said=$(cargo check --locked --quiet "$@" 2>&1) || [ -n "$said" ]; then
    printf '%s\nfeatures.sh: cargo check %s failed or warned\n' "$said" "$*" >&2
    return 1
  fi
}

check --package infrastate --no-default-features
check --package infrastate

if [ "${1:-}" = --all ]; then
  for folder in crates/*; do
    check --package "${folder#crates/}"
  done
  check --package infrastate-backends --no-default-features
  features=$(sed -n '/^\[features\]/,/^\[/s/^\([a-z][a-z0-9-]*\) = .*/\1/p' crates/infrastate/Cargo.toml)
  for feature in ${features:?}; do
    check --package infrastate --no-default-features --features "$feature"
  done
fi

tree=$(cargo tree --locked --package infrastate --edges normal --prefix none)
if grep -E '^(axum|http|hyper|k8s-openapi|kube|reqwest|ring|rustls) ' <<<"$tree" >&2; then
  echo "features.sh: the default features bring in HTTP, TLS or Kubernetes" >&2
  exit 1
fi
crates=$(cut -d' ' -f1,2 <<<"$tree" | sort -u | wc -l)
if [ "$crates" -gt 95 ]; then
  echo "features.sh: the default features bring in $crates crates, and the limit is 95" >&2
  exit 1
fi

tree=$(cargo tree --locked --workspace --all-features --edges normal --invert serde_json --depth 0 --format '{f}')
if grep -E 'arbitrary_precision|preserve_order' <<<"$tree" >&2; then
  echo "features.sh: a dependency changes serde_json for the host" >&2
  exit 1
fi
