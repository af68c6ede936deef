#!/usr/bin/env bash
# The manager's stand-in for tofu, which here also reads the state, so that a plan is bound to it.
set -eu
if [ "$1" = plan ]; then
  server=${TF_HTTP_ADDRESS#http://}
  server=${server%%/*}
  exec 3<>"/dev/tcp/${server%:*}/${server#*:}"
  printf 'GET /state HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nConnection: close\r\n\r\n' \
    "$server" "$TF_HTTP_PASSWORD" >&3
  cat <&3 >/dev/null
  exec 3<&-
fi
exec "$(dirname "$0")/../../crates/infrastate-instances/tests/it/fake-tofu.sh" "$@"
