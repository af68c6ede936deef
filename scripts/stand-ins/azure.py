"""azure.py TLS_FOLDER PORT [BLOB_PORT]: what the clients need of Azure besides Blob Storage.

PORT serves, over TLS, the cloud's metadata document and Key Vault's encrypt and decrypt calls. That
is no encryption: a wrapped key is b"test:" and the key, and any token is accepted.

The clients build host names and cannot be given an address. So PORT+1 is an HTTPS_PROXY that leads
the vault's name to PORT and the storage account's to BLOB_PORT, and refuses every other name.
"""

import base64
import contextlib
import json
import re
import select
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler

from web import Reply, Request, Server, serve

PORT = int(sys.argv[2])
SELF = f"https://127.0.0.1:{PORT}"
CLOUD = {
    "name": "test",
    "resourceManager": SELF,
    "microsoftGraphResourceId": SELF,
    "authentication": {"loginEndpoint": SELF, "audiences": [SELF], "tenant": "common", "identityProvider": "AAD"},
    "suffixes": {"storage": "azure.test"},
}
CHALLENGE = 'Bearer authorization="https://login.azure.test/tenant", resource="https://vault.azure.test"'
ROUTES = {"testvault.vault.azure.test:443": PORT}
if len(sys.argv) > 3:
    ROUTES["testaccount.blob.azure.test:443"] = int(sys.argv[3])


def handle(request: Request) -> Reply:
    if request.path == "/metadata/endpoints":
        return Reply(200, CLOUD)
    if not (found := re.fullmatch(r"/keys/([^/]+)/(?:[^/]*/)?(encrypt|decrypt)", request.path)):
        return Reply(404, {})
    # A client asks once without a token, to learn where to get one.
    if "Authorization" not in request.headers:
        return Reply(401, {}, {"WWW-Authenticate": CHALLENGE})
    value = base64.urlsafe_b64decode(json.loads(request.body)["value"] + "==")
    value = b"test:" + value if found[2] == "encrypt" else value.removeprefix(b"test:")
    key_id = f"https://{request.headers['Host']}/keys/{found[1]}/v1"
    return Reply(200, {"kid": key_id, "value": base64.urlsafe_b64encode(value).decode().rstrip("=")})


class Tunnel(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_CONNECT(self) -> None:
        if self.path not in ROUTES:
            self.send_error(403)
            return
        with socket.create_connection(("127.0.0.1", ROUTES[self.path])) as server:
            server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.send_response(200)
            self.end_headers()
            peer = {server: self.connection, self.connection: server}
            with contextlib.suppress(ConnectionError):
                while data := (ready := select.select(list(peer), [], [])[0][0]).recv(1 << 16):
                    peer[ready].sendall(data)


threading.Thread(target=Server(("127.0.0.1", PORT + 1), Tunnel).serve_forever, daemon=True).start()
serve(PORT, handle, sys.argv[1])
