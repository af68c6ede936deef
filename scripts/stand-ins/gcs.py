"""gcs.py FOLDER PORT: the part of Cloud Storage that state needs, with generation preconditions.

Every bucket exists. One whose name starts with `versioned` keeps old generations, and one with
`paged` in its name lists two objects a page. The JSON API has list, get, delete, and media,
multipart and resumable uploads. The XML API has GET, HEAD, PUT and DELETE of one object. An object
that was stored with a customer's key needs that key, though nothing is encrypted. Nobody is
authenticated. FOLDER only marks the process.
"""

import base64
import hashlib
import itertools
import json
import re
import sys
import time
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import formatdate
from urllib.parse import unquote

from web import Json, Reply, Request, serve

PAGE = 1000
Name = tuple[str, str]


@dataclass
class Object:
    meta: Json
    data: bytes

    def headers(self) -> dict[str, str]:
        return {
            "x-goog-generation": self.meta["generation"],
            "x-goog-metageneration": "1",
            "x-goog-hash": "md5=" + self.meta["md5Hash"],
            "ETag": f'"{base64.b64decode(self.meta["md5Hash"]).hex()}"',
            "Last-Modified": formatdate(int(self.meta["generation"]) / 1e6, usegmt=True),
        }


@dataclass
class Upload:
    name: Name
    wanted: str | None
    content_type: str
    data: bytearray = field(default_factory=bytearray)


live: dict[Name, Object] = {}
noncurrent: dict[Name, list[Object]] = defaultdict(list)
uploads: dict[str, Upload] = {}
generations = itertools.count(time.time_ns() // 1000)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def error(status: int, message: str = "") -> Reply:
    message = message or {404: "Not Found", 412: "Precondition Failed", 416: "Range Not Satisfiable"}[status]
    return Reply(status, {"error": {"code": status, "message": message}})


def is_unmet(name: Name, wanted: str | None) -> bool:
    """A missing object has generation 0."""
    return wanted is not None and wanted != (live[name].meta["generation"] if name in live else "0")


def retire(name: Name) -> None:
    if (old := live.pop(name, None)) and name[0].startswith("versioned"):
        old.meta["timeDeleted"] = now()
        noncurrent[name].append(old)


def every_generation(name: Name) -> list[Object]:
    return noncurrent.get(name, []) + ([live[name]] if name in live else [])


def encryption_of(request: Request) -> Json:
    """What an object's description says of the keys in `request`."""
    if key := request.headers.get("x-goog-encryption-key"):
        digest = base64.b64encode(hashlib.sha256(base64.b64decode(key)).digest()).decode()
        assert digest == request.headers["x-goog-encryption-key-sha256"]
        return {"customerEncryption": {"encryptionAlgorithm": "AES256", "keySha256": digest}}
    return {"kmsKeyName": request.query["kmsKeyName"]} if "kmsKeyName" in request.query else {}


def download(chosen: Object, request: Request) -> Reply:
    if chosen.meta.get("customerEncryption") != encryption_of(request).get("customerEncryption"):
        return error(400, "The object is not encrypted by this customer-supplied encryption key.")
    headers = {"Content-Type": chosen.meta["contentType"]} | chosen.headers()
    if not (start := re.fullmatch(r"bytes=0-(\d+)", request.headers.get("Range", ""))):
        return Reply(200, chosen.data, headers)
    return Reply(206, chosen.data[: int(start[1]) + 1], headers) if chosen.data else error(416)


def store(request: Request, name: Name, wanted: str | None, data: bytes, content_type: str) -> Reply:
    if is_unmet(name, wanted):
        return error(412)
    retire(name)
    meta = {
        "kind": "storage#object",
        "bucket": name[0],
        "name": name[1],
        "size": str(len(data)),
        "generation": str(next(generations)),
        "metageneration": "1",
        "contentType": content_type,
        "timeCreated": now(),
        "updated": now(),
        "md5Hash": base64.b64encode(hashlib.md5(data).digest()).decode(),
    }
    live[name] = Object(meta | encryption_of(request), data)
    return Reply(200, meta, live[name].headers())


def resume(request: Request) -> Reply:
    upload = uploads[request.query["upload_id"]]
    found = re.fullmatch(r"bytes (?:(\d+)-\d+|\*)/(.+)", request.headers["Content-Range"])
    assert found
    upload.data[int(found[1] or len(upload.data)) :] = request.body
    if found[2] == str(len(upload.data)):
        del uploads[request.query["upload_id"]]
        return store(request, upload.name, upload.wanted, bytes(upload.data), upload.content_type)
    more = {"Range": f"bytes=0-{len(upload.data) - 1}", "X-Http-Status-Code-Override": "308"}
    return Reply(200 if request.headers.get("X-GUploader-No-308") else 308, b"", more)


def upload(bucket: str, request: Request) -> Reply:
    query, description, data = request.query, request.body, None
    if "upload_id" in query:
        return resume(request)
    wanted = query.get("ifGenerationMatch")
    if query["uploadType"] == "media":
        return store(request, (bucket, query["name"]), wanted, request.body, request.headers["Content-Type"])
    if query["uploadType"] == "multipart":
        parts = (b"\r\n" + request.body).split(f"\r\n--{request.headers.get_boundary()}".encode())[1:3]
        description, data = (part.split(b"\r\n\r\n", 1)[1] for part in parts)
    meta = json.loads(description or "{}")
    name, content_type = (bucket, query.get("name") or meta["name"]), meta.get("contentType", "text/plain")
    if data is not None:
        return store(request, name, wanted, data, content_type)
    upload_id = str(next(generations))
    uploads[upload_id] = Upload(name, wanted, content_type)
    location = f"http://{request.headers['Host']}/upload/storage/v1/b/{bucket}/o?upload_id={upload_id}"
    return Reply(200, b"", {"Location": location})


def listing(bucket: str, query: dict[str, str]) -> Reply:
    prefix, delimiter, with_old = query.get("prefix", ""), query.get("delimiter"), query.get("versions") == "true"
    items, folders = [], set()
    for name in sorted(live.keys() | (noncurrent.keys() if with_old else set())):
        if name[0] != bucket or not name[1].startswith(prefix):
            continue
        if delimiter and delimiter in name[1][len(prefix) :]:
            folders.add(name[1][: name[1].index(delimiter, len(prefix))] + delimiter)
        else:
            items += [each.meta for each in (every_generation(name) if with_old else [live[name]])]
    start = int(query.get("pageToken") or 0)
    end = start + min(int(query.get("maxResults") or PAGE), 2 if "paged" in bucket else PAGE)
    page: Json = {"kind": "storage#objects", "items": items[start:end], "prefixes": [] if start else sorted(folders)}
    return Reply(200, page | ({"nextPageToken": str(end)} if end < len(items) else {}))


def handle(request: Request) -> Reply:
    path, query = request.path, request.query
    if found := re.fullmatch(r"/upload/storage/v1/b/([^/]+)/o", path):
        return upload(found[1], request)
    if found := re.fullmatch(r"/storage/v1/b/([^/]+)/o", path):
        return listing(found[1], query)
    if found := re.fullmatch(r"/storage/v1/b/([^/]+)", path):
        return Reply(200, {"name": found[1], "versioning": {"enabled": found[1].startswith("versioned")}})
    json_api = re.fullmatch(r"(?:/download)?/storage/v1/b/([^/]+)/o/(.+)", path)
    if not (found := json_api or re.fullmatch(r"/([^/]+)/(.+)", path)):
        return error(404)
    name = found[1], unquote(found[2])
    wanted = query.get("ifGenerationMatch", request.headers.get("x-goog-if-generation-match"))
    if request.method == "PUT" and not json_api:
        stored = store(request, name, wanted, request.body, request.headers.get("Content-Type", "text/plain"))
        return Reply(stored.status, b"", stored.headers)
    chosen = live.get(name)
    if "generation" in query:
        chosen = next((it for it in every_generation(name) if it.meta["generation"] == query["generation"]), None)
    if not chosen:
        return error(404)
    if is_unmet(name, wanted):
        return error(412)
    if request.method == "DELETE":
        retire(name)
        return Reply(204)
    if json_api and query.get("alt") != "media":
        return Reply(200, chosen.meta)
    return download(chosen, request)


serve(int(sys.argv[2]), handle)
