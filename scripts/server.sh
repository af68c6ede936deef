#!/usr/bin/env bash
# One throwaway server on 127.0.0.1.
#
#   server.sh start NAME DIR PORT   returns once the server answers
#   server.sh stop DIR [SIGNAL]     ends the processes that `start` recorded
#
#   NAME              Ports  Serves
#   postgres, mysql   1
#   minio             1      S3, with the bucket `states`
#   moto              1      S3, DynamoDB, STS and KMS, with `states`, the table `locks` and `alias/state`
#   azurite           3      Blob Storage with the container `states`, and then the two of key-vault
#   key-vault         2      stand-ins for Key Vault and Azure's metadata, and a proxy that leads to them
#   consul            3      an agent, which needs no token but checks one that it is given
#   vault             2      a transit engine with the key `state`
#   gcs, tfe          1      stand-ins for Cloud Storage and the Terraform Enterprise API
#
# Azurite, key-vault and tfe speak TLS with the files in DIR/tls, which are made if they are missing.
# From moto on, the servers keep their data in memory.
#
# Data and the log stay in DIR, so starting again with the same DIR is a restart. When run as root,
# PostgreSQL runs as `nobody`, who must be able to reach DIR.
set -euo pipefail

die() { echo "server.sh: $*" >&2; exit 1; }

scripts=$(cd "$(dirname "$0")" && pwd)
export CHECKPOINT_DISABLE=1 AWS_EC2_METADATA_DISABLED=true

# Prints the recorded processes that are alive and still ours: their arguments mention DIR.
survivors() {
  local pid
  [ -s "$dir/pid" ] || return 0
  while read -r pid; do
    if [[ $(ps -ww -o args= -p "$pid" 2>/dev/null) == *"$dir/"* ]]; then echo "$pid"; fi
  done <"$dir/pid"
}

launch() {
  nohup "$@" </dev/null >>"$dir/log" 2>&1 &
  echo $! >>"$dir/pid"
}

await() {
  local deadline=$((SECONDS + 240))
  until "$@" >/dev/null 2>&1; do
    sleep 0.2
    [ "$(survivors)" = "$(cat "$dir/pid")" ] || { tail -n 15 "$dir/log" >&2; die "the server exited"; }
    [ "$SECONDS" -lt "$deadline" ] || die "not ready in time, see $dir/log"
  done
}

listening() { (exec 3<>"/dev/tcp/127.0.0.1/$1") 2>/dev/null; }

call() { curl --silent --show-error --fail --noproxy '*' --max-time 120 "$@"; }

emulators() { echo "${INFRASTATE_TEST_TOOLS:-$("$scripts/tools.sh")}/emulators"; }

# stand_in NAME PORT [ARGUMENT...]
stand_in() {
  launch "$(emulators)/bin/python" -B "$scripts/stand-ins/$1.py" "$dir/tls" "${@:2}"
  await listening "$2"
}

need_certificates() { [ -e "$dir/tls/cert.pem" ] || "$scripts/certificates.sh" "$dir/tls"; }

start_postgres() {
  local user=()
  if [ "$(id -u)" = 0 ]; then
    chown nobody "$dir"
    user=(setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups)
  fi
  [ -d "$dir/data" ] || "${user[@]}" initdb -D "$dir/data" -U tofu -A trust -E UTF8 --no-locale --no-sync >>"$dir/log"
  launch "${user[@]}" postgres -D "$dir/data" -h 127.0.0.1 -p "$port" -k '' -c max_connections=300
  await pg_isready -h 127.0.0.1 -p "$port"
}

start_mysql() {
  local options=(--no-defaults --user="$(id -un)" --datadir="$dir/data")
  [ -d "$dir/data" ] || mysqld "${options[@]}" --initialize-insecure >>"$dir/log" 2>&1
  echo 'CREATE DATABASE IF NOT EXISTS infrastate;' >"$dir/init.sql"
  launch mysqld "${options[@]}" --bind-address=127.0.0.1 --port="$port" --socket="$dir/socket" \
    --mysqlx=OFF --skip-log-bin --max-connections=300 --init-file="$dir/init.sql"
  await listening "$port"
}

start_minio() {
  export MINIO_UPDATE=off MINIO_BROWSER=off MINIO_ROOT_USER=testkey MINIO_ROOT_PASSWORD=testsecret
  launch minio server "$dir/data" --address "127.0.0.1:$port" --certs-dir "$dir/certs"
  await has_bucket
}

has_bucket() {
  local bucket=("http://127.0.0.1:$port/states")
  # MinIO speaks only TLS once it has a certificate, whose authority must be in certs/CAs/ca.crt.
  [ ! -e "$dir/certs/public.crt" ] || bucket=(--cacert "$dir/certs/CAs/ca.crt" "https://127.0.0.1:$port/states")
  local request=(curl --silent --fail --noproxy '*' --max-time 5 --aws-sigv4 aws:amz:us-east-1:s3
    --user testkey:testsecret "${bucket[@]}")
  "${request[@]}" --head || "${request[@]}" --request PUT
}

start_moto() {
  local url=http://127.0.0.1:$port key
  aws() { call --aws-sigv4 "aws:amz:us-east-1:$1" --user testkey:testsecret "${@:2}"; }
  rpc() { aws "$1" -H "X-Amz-Target: $2" -H 'Content-Type: application/x-amz-json-1.0' -d "$3" "$url/"; }
  # Python takes no notice of the -X option, which marks the process as ours.
  launch "$(emulators)/bin/python" -X "folder=$dir/" "$scripts/stand-ins/moto_in_turn.py" "$port"
  await listening "$port"
  aws s3 --request PUT "$url/states" >/dev/null
  rpc dynamodb DynamoDB_20120810.CreateTable '{"TableName": "locks", "BillingMode": "PAY_PER_REQUEST",
    "KeySchema": [{"AttributeName": "LockID", "KeyType": "HASH"}],
    "AttributeDefinitions": [{"AttributeName": "LockID", "AttributeType": "S"}]}' >/dev/null
  key=$(rpc kms TrentService.CreateKey '{}' | sed -E 's/.*"KeyId": *"([^"]*)".*/\1/')
  rpc kms TrentService.CreateAlias "{\"AliasName\": \"alias/state\", \"TargetKeyId\": \"$key\"}" >/dev/null
}

start_azurite() {
  local key=testkey-testkey-testkey-testkey- version=2021-08-06 bin now signature
  need_certificates
  bin=$(emulators)/bin
  AZURITE_ACCOUNTS=testaccount:$(printf %s "$key" | base64) launch "$bin/node" "$bin/azurite-blob" \
    --blobHost 127.0.0.1 --blobPort "$port" --cert "$dir/tls/cert.pem" --key "$dir/tls/key.pem" \
    --inMemoryPersistence --disableTelemetry --skipApiVersionCheck --oauth basic
  stand_in azure $((port + 1)) "$port"
  await listening "$port"
  now=$(LC_ALL=C date -u '+%a, %d %b %Y %T GMT')
  signature=$(printf 'PUT\n\n\n\n\n\n\n\n\n\n\n\nx-ms-date:%s\nx-ms-version:%s\n%s\nrestype:container' \
    "$now" "$version" /testaccount/testaccount/states | openssl dgst -sha256 -hmac "$key" -binary | base64)
  call --cacert "$dir/tls/ca.pem" --request PUT -H "x-ms-date: $now" -H "x-ms-version: $version" \
    -H "Authorization: SharedKey testaccount:$signature" "https://127.0.0.1:$port/testaccount/states?restype=container"
}

start_key_vault() {
  need_certificates
  stand_in azure "$port"
}

start_consul() {
  launch consul agent -dev -node test -bind 127.0.0.1 -client 127.0.0.1 -log-level warn -pid-file "$dir/consul.pid" \
    -hcl 'disable_update_check = true  connect { enabled = false }' \
    -hcl 'primary_datacenter = "dc1"  acl { enabled = true  default_policy = "allow"  tokens { master = "testtoken" } }' \
    -hcl "ports { http = $port  server = $((port + 1))  serf_lan = $((port + 2))  serf_wan = -1  dns = -1  grpc = -1 }"
  await has_healthy_node
  await call -H 'X-Consul-Token: testtoken' "http://127.0.0.1:$port/v1/acl/token/self"
}

# A session needs the node's health check, which is registered a moment after the election.
has_healthy_node() { [[ $(call "http://127.0.0.1:$port/v1/health/node/test") == *passing* ]]; }

start_vault() {
  local url=http://127.0.0.1:$port token=(-H 'X-Vault-Token: testtoken')
  launch vault server -dev -dev-no-store-token -dev-root-token-id testtoken \
    -dev-listen-address "127.0.0.1:$port" -log-file "$dir/vault.log"
  await call "${token[@]}" -d '{"type": "transit"}' "$url/v1/sys/mounts/transit"
  call "${token[@]}" -d '{"exportable": true}' "$url/v1/transit/keys/state" >/dev/null
}

start_gcs() { stand_in gcs "$port"; }

start_tfe() {
  need_certificates
  stand_in tfe "$port"
}

signal_survivors() {
  local pid
  for pid in $(survivors); do kill -"$1" "$pid" || true; done
}

stop() {
  # SIGTERM makes PostgreSQL wait for its clients; SIGINT does not.
  if [ -e "$dir/data/PG_VERSION" ]; then signal_survivors "${1:-INT}"; else signal_survivors "${1:-TERM}"; fi
  for _ in $(seq 150); do [ -n "$(survivors)" ] || return 0; sleep 0.1; done
  signal_survivors KILL
}

case "${1:-}:${2:-}:$#" in
  start:*:4)
    start=start_${2//-/_}
    declare -F "$start" >/dev/null || die "there is no server named $2"
    mkdir -p "$3"
    cd "$3"
    dir=$(pwd -P) port=$4
    if listening "$port"; then die "port $port is in use"; fi
    [ -z "$(survivors)" ] || die "a server is running in $dir"
    : >"$dir/pid"
    trap stop EXIT # a failed start leaves nothing behind
    "$start"
    trap - EXIT
    ;;
  stop:*:2 | stop:*:3)
    [ -d "$2" ] || exit 0
    dir=$(cd "$2" && pwd -P)
    stop "${3:-}"
    ;;
  *) echo "usage: server.sh start NAME DIR PORT | stop DIR [SIGNAL]" >&2; exit 2 ;;
esac
