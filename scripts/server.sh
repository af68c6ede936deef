#!/usr/bin/env bash
# One throwaway server on 127.0.0.1.
#
#   server.sh start postgres|mysql|minio DIR PORT   returns once the server answers
#   server.sh stop DIR [SIGNAL]                     ends the process that `start` recorded
#
# Data and the log stay in DIR, so starting again with the same DIR is a restart. When run as root,
# PostgreSQL runs as `nobody`, who must be able to reach DIR.
set -euo pipefail

die() { echo "server.sh: $*" >&2; exit 1; }

# True when the recorded process is alive and still ours: its arguments mention DIR.
running() {
  [ -s "$dir/pid" ] && [[ $(ps -ww -o args= -p "$(cat "$dir/pid")" 2>/dev/null) == *"$dir/"* ]]
}

launch() {
  nohup "$@" </dev/null >>"$dir/log" 2>&1 &
  echo $! >"$dir/pid"
}

await() {
  local deadline=$((SECONDS + 120))
  until "$@" >/dev/null 2>&1; do
    sleep 0.2
    running || { tail -n 15 "$dir/log" >&2; die "the server exited"; }
    [ "$SECONDS" -lt "$deadline" ] || die "not ready in time, see $dir/log"
  done
}

listening() { (exec 3<>"/dev/tcp/127.0.0.1/$port") 2>/dev/null; }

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
  await listening
}

start_minio() {
  export MINIO_UPDATE=off MINIO_BROWSER=off MINIO_ROOT_USER=testkey MINIO_ROOT_PASSWORD=testsecret
  launch minio server "$dir/data" --address "127.0.0.1:$port" --certs-dir "$dir/certs"
  await has_bucket
}

has_bucket() {
  local url=("http://127.0.0.1:$port/states")
  # MinIO speaks only TLS once it has a certificate, whose authority must be in certs/CAs/ca.crt.
  [ ! -e "$dir/certs/public.crt" ] || url=(--cacert "$dir/certs/CAs/ca.crt" "https://127.0.0.1:$port/states")
  local request=(curl --silent --fail --noproxy '*' --max-time 5 --aws-sigv4 aws:amz:us-east-1:s3
    --user testkey:testsecret "${url[@]}")
  "${request[@]}" --head || "${request[@]}" --request PUT
}

stop() {
  running || return 0
  local pid
  pid=$(cat "$dir/pid")
  # SIGTERM makes PostgreSQL wait for its clients; SIGINT does not.
  if [ -e "$dir/data/PG_VERSION" ]; then kill -"${1:-INT}" "$pid"; else kill -"${1:-TERM}" "$pid"; fi
  for _ in $(seq 150); do running || return 0; sleep 0.1; done
  kill -KILL "$pid"
}

case "${1:-}:${2:-}:$#" in
  start:postgres:4 | start:mysql:4 | start:minio:4)
    mkdir -p "$3"
    cd "$3"
    dir=$(pwd -P) port=$4
    if listening; then die "port $port is in use"; fi
    trap stop EXIT # a failed start leaves nothing behind
    "start_$2"
    trap - EXIT
    ;;
  stop:*:2 | stop:*:3)
    [ -d "$2" ] || exit 0
    dir=$(cd "$2" && pwd -P)
    stop "${3:-}"
    ;;
  *) echo "usage: server.sh start postgres|mysql|minio DIR PORT | stop DIR [SIGNAL]" >&2; exit 2 ;;
esac
