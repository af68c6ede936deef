#!/usr/bin/env bash
# Runs the tests that need real programs: installs them, starts PostgreSQL, MySQL, MinIO and
# kube-apiserver on 127.0.0.1, runs the ignored tests, and stops the servers.
#
#   services.sh              every ignored test
#   services.sh COMMAND...   COMMAND instead, with the servers named in its environment
#
# Tests with `upstream` in their name read other projects' files from $INFRASTATE_UPSTREAM, and are
# left out when it is unset. The servers take six ports from $INFRASTATE_TEST_PORT (default 24400).
set -euo pipefail

scripts=$(cd "$(dirname "$0")" && pwd)
port=${INFRASTATE_TEST_PORT:-24400}

INFRASTATE_TEST_TOOLS=$("$scripts/tools.sh")
export INFRASTATE_TEST_TOOLS PATH=$INFRASTATE_TEST_TOOLS/bin:$PATH
export CHECKPOINT_DISABLE=1 AWS_EC2_METADATA_DISABLED=true MINIO_UPDATE=off

dir=$(mktemp -d)
chmod go+x "$dir"
stop() {
  for server in postgres mysql minio; do "$scripts/server.sh" stop "$dir/$server" & done
  "$scripts/apiserver.sh" stop "$dir/kubernetes"
  wait
  rm -rf "$dir"
}
trap stop EXIT

"$scripts/server.sh" start postgres "$dir/postgres" "$port"
"$scripts/server.sh" start mysql "$dir/mysql" $((port + 1))
"$scripts/server.sh" start minio "$dir/minio" $((port + 2))
INFRASTATE_TEST_KUBECONFIG=$("$scripts/apiserver.sh" start "$dir/kubernetes" $((port + 3)))
export INFRASTATE_TEST_KUBECONFIG
export INFRASTATE_TEST_POSTGRES=postgres://tofu@127.0.0.1:$port
export INFRASTATE_TEST_MYSQL=mysql://root@127.0.0.1:$((port + 1))
export INFRASTATE_TEST_S3=http://127.0.0.1:$((port + 2))

if [ $# -eq 0 ]; then
  cd "$scripts/.."
  set -- cargo test --workspace --locked --tests --no-fail-fast -- --ignored --skip rustdoc
  if [ -z "${INFRASTATE_UPSTREAM:-}" ]; then
    echo "services.sh: INFRASTATE_UPSTREAM is not set, so the upstream tests are left out" >&2
    set -- "$@" --skip upstream
  fi
fi
"$@"
