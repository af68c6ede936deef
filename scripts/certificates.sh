#!/usr/bin/env bash
# certificates.sh DIR: writes an authority (ca.pem), and cert.pem and key.pem for the test servers.
set -euo pipefail

mkdir -p "$1"
cd "$1"
names=IP:127.0.0.1,DNS:localhost,DNS:testaccount.blob.azure.test,DNS:testvault.vault.azure.test
new=(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30)
"${new[@]}" -subj /CN=test-ca -addext keyUsage=keyCertSign -keyout ca.key -out ca.pem 2>log
"${new[@]}" -subj /CN=test -CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE \
  -addext "subjectAltName=$names" -keyout key.pem -out cert.pem 2>>log
