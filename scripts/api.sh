#!/usr/bin/env bash
# Checks that public signatures name only the crates that tests/api allows.
# It reads rustdoc's JSON, which is unstable, so it needs the toolchain of `rust-version`.
set -euo pipefail
cd "$(dirname "$0")/.."

dir=$(mktemp -d)
trap 'rm -rf "$dir"' EXIT

# Only rustdoc gets the variable: given to cargo, it would rebuild every dependency.
cat >"$dir/rustdoc" <<'WRAPPER'
#!/bin/sh
RUSTC_BOOTSTRAP=1 exec rustdoc "$@"
WRAPPER
chmod +x "$dir/rustdoc"

RUSTDOC=$dir/rustdoc RUSTDOCFLAGS='-Zunstable-options --output-format=json' \
  cargo doc --workspace --no-deps --all-features --locked --quiet
cargo test --package infrastate-api-tests --locked --quiet -- --ignored
