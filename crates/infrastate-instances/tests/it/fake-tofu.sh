#!/bin/sh
# Stands in for tofu where a test is about the manager. Files in $SITE steer it.
say() { printf '{"type":"%s","@message":"%s"}\n' "$1" "$2"; }
trap 'touch "$SITE/interrupted"; exit 1' INT
[ "$1" = version ] && echo "OpenTofu v1.11.5" && exit
echo "$1" >>"$SITE/commands"

if [ "$1" = show ]; then
    drift=
    [ -e "$SITE/drift" ] && drift='{"address":"a.b","change":{"actions":["delete"]}}'
    printf '{"format_version":"1.2","errored":false,"resource_drift":[%s]}\n' "$drift"
    exit
fi
say version "OpenTofu 0"
say provision_progress "$1 has begun"
while [ -e "$SITE/hold-$1" ]; do sleep 0.02; done

case $1 in
plan)
    for argument; do
        case $argument in -out=*) echo plan >"${argument#-out=}" ;; esac
    done
    exit 2
    ;;
esac
