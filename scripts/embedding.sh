#!/usr/bin/env bash
# Uses the last commit as others would, from outside the checkout and without its Cargo.lock:
# runs the quickstart against a git URL and against `cargo package` output, and installs the command.
#
#   embedding.sh [git] [package] [install]     the default is all three
set -euo pipefail

checkout=$(cd "$(dirname "$0")/.." && pwd)
dir=$(mktemp -d)
trap 'rm -rf "$dir"' EXIT
git clone --quiet "$checkout" "$dir/clone"
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$dir/target}
state=$dir/clone/tests/data/states/tofu-network-stack.tfstate

# Runs the quickstart as the crate NAME, with DEPENDENCY for infrastate and MORE in its Cargo.toml.
run_quickstart() {
  local crate=$dir/$1
  mkdir -p "$crate/src" "$crate/tests/data/states"
  cp "$dir/clone/examples/quickstart.rs" "$crate/src/main.rs"
  cp "$state" "$crate/tests/data/states"
  cat >"$crate/Cargo.toml" <<TOML
[package]
name = "$1"
edition = "2024"

[dependencies]
infrastate = $2
serde = { version = "1", features = ["derive"] }
tempfile = "3"
tokio = { version = "1", features = ["macros", "rt-multi-thread"] }

${3:-}
TOML
  (cd "$crate" && cargo run --quiet) | grep 'Subnet { id: "subnet-00a1"'
}

from_git() {
  run_quickstart from-git "{ git = \"file://$dir/clone\" }"
}

from_package() {
  local crate packages=() patches='[patch.crates-io]'
  for crate in "$dir"/clone/crates/*; do packages+=(--package "${crate##*/}"); done
  (cd "$dir/clone" && cargo package "${packages[@]}" --no-verify --locked --quiet --target-dir "$dir/packed")
  mkdir "$dir/unpacked"
  for archive in "$dir"/packed/package/*.crate; do tar -xzf "$archive" -C "$dir/unpacked"; done
  for crate in "$dir"/clone/crates/*; do
    patches+=$'\n'"${crate##*/} = { path = \"$(echo "$dir/unpacked/${crate##*/}"-[0-9]*)\" }"
  done
  run_quickstart from-package '"*"' "$patches"
}

from_install() {
  (cd "$dir" && cargo install --quiet --git "file://$dir/clone" --root "$dir/installed" infrastate-cli)
  export INFRASTATE_BACKEND=sqlite://$dir/state.db
  "$dir/installed/bin/infrastate" push shop prod "$state"
  "$dir/installed/bin/infrastate" pull shop prod | cmp - "$state"
}

[ $# -gt 0 ] || set -- git package install
for way in "$@"; do
  case $way in
    git) from_git ;;
    package) from_package ;;
    install) from_install ;;
    *) echo "usage: embedding.sh [git] [package] [install]" >&2; exit 2 ;;
  esac
  echo "== $way works"
done
