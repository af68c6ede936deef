#!/usr/bin/env bash
# Runs the tests that need real programs: installs them, starts the servers on 127.0.0.1, runs the
# ignored tests, and stops the servers.
#
#   services.sh                             every ignored test
#   services.sh COMMAND...                  COMMAND instead, with the servers named in its environment
#   services.sh --only NAME,... COMMAND...  starts only these: `kubernetes`, or a NAME of server.sh
#
# Tests with `upstream` in their name read other projects' files from $INFRASTATE_UPSTREAM, and are
# left out when it is unset. The servers take 19 ports from $INFRASTATE_TEST_PORT (default 24400).
set -euo pipefail

scripts=$(cd "$(dirname "$0")" && pwd)
port=${INFRASTATE_TEST_PORT:-24400}
names=(postgres mysql minio kubernetes moto azurite key-vault consul vault gcs tfe)
if [ "${1:-}" = --only ]; then
  IFS=, read -ra names <<<"${2:?--only needs names}"
  shift 2
fi

INFRASTATE_TEST_TOOLS=$("$scripts/tools.sh")
export INFRASTATE_TEST_TOOLS PATH=$INFRASTATE_TEST_TOOLS/bin:$PATH
export CHECKPOINT_DISABLE=1 AWS_EC2_METADATA_DISABLED=true MINIO_UPDATE=off PULUMI_SKIP_UPDATE_CHECK=true
export PULUMI_PYTHON_CMD=$INFRASTATE_TEST_TOOLS/emulators/bin/python

dir=$(mktemp -d)
chmod go+x "$dir"
stop() {
  for name in "${names[@]}"; do "$scripts/server.sh" stop "$dir/$name" & done
  "$scripts/apiserver.sh" stop "$dir/kubernetes"
  wait
  rm -rf "$dir"
}
trap 'wait; stop' EXIT

"$scripts/certificates.sh" "$dir/tls"
export INFRASTATE_TEST_CA=$dir/tls/ca.pem

starting=()
# start NAME OFFSET URL_START VARIABLE: starts a server in the background, and exports its URL.
start() {
  mkdir "$dir/$1"
  ln -s ../tls "$dir/$1/tls"
  "$scripts/server.sh" start "$1" "$dir/$1" $((port + $2)) &
  starting+=($!)
  export "INFRASTATE_TEST_$4=${3}127.0.0.1:$((port + $2))"
}

for name in "${names[@]}"; do
  case $name in
    postgres) start postgres 0 postgres://tofu@ POSTGRES ;;
    mysql) start mysql 1 mysql://root@ MYSQL ;;
    minio) start minio 2 http:// S3 ;;
    kubernetes)
      READY_TIMEOUT=240 "$scripts/apiserver.sh" start "$dir/kubernetes" $((port + 3)) >/dev/null &
      starting+=($!)
      export INFRASTATE_TEST_KUBECONFIG=$dir/kubernetes/kubeconfig
      ;;
    moto) start moto 6 http:// MOTO ;;
    azurite) start azurite 7 https:// AZURITE ;;
    key-vault) start key-vault 10 https:// KEY_VAULT ;;
    consul) start consul 12 http:// CONSUL ;;
    vault) start vault 15 http:// VAULT ;;
    gcs) start gcs 17 http:// GCS ;;
    tfe) start tfe 18 https:// TFE ;;
    *) echo "services.sh: there is no server named $name" >&2; exit 2 ;;
  esac
done
for pid in "${starting[@]}"; do wait "$pid"; done

if [ $# -eq 0 ]; then
  cd "$scripts/.."
  set -- cargo test --workspace --locked --tests --no-fail-fast -- --ignored --skip rustdoc
  if [ -z "${INFRASTATE_UPSTREAM:-}" ]; then
    echo "services.sh: INFRASTATE_UPSTREAM is not set, so the upstream tests are left out" >&2
    set -- "$@" --skip upstream
  fi
fi
"$@"
