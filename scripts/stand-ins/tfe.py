"""tfe.py TLS_FOLDER PORT: the part of the Terraform Enterprise API that local runs and state need.

Every organization exists, and the start of its name chooses how the server behaves:

  inline     like an old server: it wants a state inside the request that creates its version, and
             does not give a lock's reason back
  elsewhere  states are kept on `localhost`, another host, which refuses a request that has a token
  throttled  every other request for a workspace by its name, or for a list of them, gets 429
  slow       an uploaded version stays pending until it has been asked for twice
  paged      a page has two entries
  hidden     no token may see it

The token `testtoken` may do everything. `writetoken` is another user, who may not force a lock or
delete a workspace. `readtoken` may only read, and `outputstoken` may not even read a state.
"""

import base64
import hashlib
import itertools
import json
import re
import sys
import uuid
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime
from urllib.parse import unquote

from web import Json, Reply, Request, serve

PORT = int(sys.argv[2])
USERS = {
    "Bearer testtoken": "owner",
    "Bearer writetoken": "writer",
    "Bearer readtoken": "reader",
    "Bearer outputstoken": "guest",
}


@dataclass
class Workspace:
    organization: str
    data: Json
    versions: list["Version"] = field(default_factory=list)
    locker: str | None = None


@dataclass
class Version:
    workspace: Workspace
    given: Json
    data: Json
    outputs: list[Json]
    state: bytes = b""
    polls_left: int = 0


organizations: dict[str, dict[str, Workspace]] = defaultdict(dict)
workspaces: dict[str, Workspace] = {}
versions: dict[str, Version] = {}
outputs: dict[str, Json] = {}
requests: dict[str, "itertools.count[int]"] = defaultdict(itertools.count)


def reply(status: int, **document: object) -> Reply:
    return Reply(status, document, {"Content-Type": "application/vnd.api+json"})


def error(status: int, title: str) -> Reply:
    return reply(status, errors=[{"status": str(status), "title": title}])


def resource(kind: str, prefix: str, attributes: Json) -> Json:
    return {"type": kind, "id": f"{prefix}-{uuid.uuid4().hex[:16]}", "attributes": attributes, "relationships": {}}


def page(items: list[Json], query: dict[str, str], organization: str = "") -> Reply:
    number = int(query.get("page[number]", 1))
    size = min(int(query.get("page[size]", 20)), 2 if organization.startswith("paged") else 100)
    total = max(1, -(-len(items) // size))
    pagination = {"current-page": number, "next-page": number + 1 if number < total else None, "total-pages": total}
    return reply(200, data=items[(number - 1) * size : number * size], meta={"pagination": pagination})


def create_workspace(organization: str, sent: Json) -> Reply:
    name = sent["attributes"]["name"]
    if name in organizations[organization]:
        return error(422, "Name has already been taken")
    if not re.fullmatch(r"[\w-]{1,90}", name, re.ASCII):
        return error(422, "Name is invalid")
    tags = [tag["attributes"]["name"] for tag in sent.get("relationships", {}).get("tags", {}).get("data", [])]
    attributes = {"name": name, "tag-names": tags, "locked": False, "locked-reason": None, "permissions": {}}
    attributes |= {"execution-mode": "local", "operations": False, "terraform-version": "latest"}
    workspace = Workspace(organization, resource("workspaces", "ws", attributes))
    organizations[organization][name] = workspaces[workspace.data["id"]] = workspace
    return reply(201, data=workspace.data)


def delete_workspace(workspace: Workspace, user: str) -> Reply:
    if user != "owner":
        return error(404, "not found")
    del organizations[workspace.organization][workspace.data["attributes"]["name"]], workspaces[workspace.data["id"]]
    return Reply(204)


def change_lock(workspace: Workspace, action: str, user: str, sent: Json) -> Reply:
    if action == "force-unlock" and user != "owner":
        return error(404, "not found")
    if (workspace.locker is not None) == (action == "lock"):
        return error(409, "already locked" if action == "lock" else "already unlocked")
    if action == "unlock" and workspace.locker != user:
        return error(409, f"Unable to unlock workspace. The workspace is locked by User {workspace.locker}")
    workspace.locker = user if action == "lock" else None
    reason = None if workspace.organization.startswith("inline") else sent.get("attributes", {}).get("reason")
    workspace.data["attributes"] |= {"locked": action == "lock", "locked-reason": reason}
    locker = {"type": "users", "id": f"user-{user}"} if action == "lock" else None
    workspace.data["relationships"]["locked-by"] = {"data": locker}
    return reply(200, data=workspace.data)


def finalize(version: Version, state: bytes) -> Reply:
    if hashlib.md5(state).hexdigest() != version.given["md5"]:
        return error(422, "md5 does not match")
    version.state = state
    if version.workspace.organization.startswith("slow"):
        version.polls_left = 2
    else:
        make_current(version)
    return Reply(200)


def poll(version: Version) -> Reply:
    version.polls_left -= 1
    if version.polls_left == 0:
        make_current(version)
    return reply(200, data=version.data)


def make_current(version: Version) -> None:
    version.data["attributes"] |= {"status": "finalized", "size": len(version.state)}
    version.workspace.versions.append(version)
    current = {"type": "state-versions", "id": version.data["id"]}
    version.workspace.data["relationships"]["current-state-version"] = {"data": current}


def create_version(workspace: Workspace, user: str, given: Json) -> Reply:
    if workspace.locker != user:
        return error(409, "the workspace is not locked by this user")
    if workspace.versions and not given.get("force"):
        old = workspace.versions[-1].given
        if given.get("lineage") != old.get("lineage") or given["serial"] < old["serial"]:
            return error(409, "wrong lineage or stale serial")
    if workspace.organization.startswith("inline") and "state" not in given:
        return error(422, "param is missing or the value is empty: state")
    created = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    data = resource("state-versions", "sv", {"serial": given["serial"], "status": "pending", "created-at": created})
    host = "localhost" if workspace.organization.startswith("elsewhere") else "127.0.0.1"
    url = f"https://{host}:{PORT}/blobs/{data['id']}"
    data["attributes"] |= {"hosted-state-download-url": f"https://127.0.0.1:{PORT}/blobs/{data['id']}"}
    if "state" not in given:
        data["attributes"] |= {"hosted-state-upload-url": url, "hosted-json-state-upload-url": url + ".json"}
    version = versions[data["id"]] = Version(workspace, given, data, [])
    for name, output in (json.loads(base64.b64decode(given.get("json-state-outputs", "")) or "{}") or {}).items():
        attributes = {"sensitive": output["sensitive"], "value": output.get("value"), "detailed-type": output["type"]}
        version.outputs.append(resource("state-version-outputs", "wsout", {"name": name} | attributes))
        outputs[version.outputs[-1]["id"]] = version.outputs[-1]
    if "state" in given and (failed := finalize(version, base64.b64decode(given["state"]))).status != 200:
        return failed
    return reply(201, data=data)


def blob(request: Request, version: Version, is_json_form: bool) -> Reply:
    """An upload's address is its secret. A download from the API's own host needs the token."""
    needs_token = request.method == "GET" and not request.headers["Host"].startswith("localhost")
    if needs_token != (request.headers.get("Authorization") in USERS):
        return error(401, "a token is needed" if needs_token else "a token was sent to the wrong place")
    if needs_token and version.workspace.organization.startswith("elsewhere"):
        return Reply(302, b"", {"Location": f"https://localhost:{PORT}{request.path}"})
    if is_json_form:
        return Reply(200)
    return finalize(version, request.body) if request.method == "PUT" else Reply(200, version.state)


def organization_call(request: Request, user: str, organization: str, rest: list[str], sent: Json) -> Reply:
    owned, query = organizations[organization], request.query
    if organization.startswith("hidden"):
        return error(404, "not found")
    if organization.startswith("throttled") and next(requests[organization]) % 2:
        return Reply(429, {}, {"Retry-After": "0", "X-RateLimit-Reset": "0.01"})
    match request.method, rest:
        case "GET", ["entitlement-set"]:
            return reply(200, data=resource("entitlement-sets", "org", {"operations": False}))
        case "GET", ["workspaces"]:
            tags = set(filter(None, query.get("search[tags]", "").split(",")))
            found = [it.data for name, it in sorted(owned.items()) if query.get("search[name]", "") in name]
            return page([it for it in found if tags <= set(it["attributes"]["tag-names"])], query, organization)
        case "POST", ["workspaces"]:
            return create_workspace(organization, sent)
        case "GET", ["workspaces", name] if name in owned:
            return reply(200, data=owned[name].data)
        case "DELETE", ["workspaces", name] if name in owned:
            return delete_workspace(owned[name], user)
    return error(404, "not found")


def workspace_call(request: Request, user: str, workspace: Workspace, rest: list[str], sent: Json) -> Reply:
    match request.method, rest:
        case "GET" | "PATCH", []:
            return reply(200, data=workspace.data)
        case "DELETE", []:
            return delete_workspace(workspace, user)
        case "POST", ["actions", "lock" | "unlock" | "force-unlock" as action]:
            return change_lock(workspace, action, user, sent)
        case "POST", ["state-versions"]:
            return create_version(workspace, user, sent["attributes"])
        case "GET", ["current-state-version"] if workspace.versions and user != "guest":
            return reply(200, data=workspace.versions[-1].data)
        case "GET", ["current-state-version-outputs"]:
            return reply(200, data=workspace.versions[-1].outputs if workspace.versions else [])
    return error(404, "not found")


def list_versions(query: dict[str, str]) -> Reply:
    owned = organizations[query.get("filter[organization][name]", "")]
    if not (workspace := owned.get(query.get("filter[workspace][name]", ""))):
        return error(404, "not found")
    return page([version.data for version in reversed(workspace.versions)], query, workspace.organization)


def handle(request: Request) -> Reply:
    if request.path == "/.well-known/terraform.json":
        return Reply(200, {"tfe.v2": "/api/v2/", "tfe.v2.1": "/api/v2/"})
    if (found := re.fullmatch(r"/blobs/(sv-\w+)(\.json)?", request.path)) and found[1] in versions:
        return blob(request, versions[found[1]], bool(found[2]))
    if not (user := USERS.get(request.headers.get("Authorization", ""))):
        return error(401, "unauthorized")
    # The real service does not tell a missing permission from a missing object.
    if user in ("reader", "guest") and request.method != "GET":
        return error(404, "not found")
    sent = json.loads(request.body or "{}").get("data") or {}
    match [unquote(part) for part in request.path.removeprefix("/api/v2/").split("/")]:
        case ["ping"]:
            return Reply(204, b"", {"TFP-API-Version": "2.6"})
        case ["organizations"]:
            names = sorted(name for name, owned in organizations.items() if owned)
            return page([resource("organizations", "org", {"name": name}) for name in names], request.query)
        case ["organizations", organization, *rest]:
            return organization_call(request, user, organization, rest, sent)
        case ["workspaces", name, *rest] if name in workspaces:
            return workspace_call(request, user, workspaces[name], rest, sent)
        case ["state-versions"]:
            return list_versions(request.query)
        case ["state-versions", name] if name in versions:
            return poll(versions[name])
        case ["state-version-outputs", name] if name in outputs:
            return reply(200, data=outputs[name])
    return error(404, "not found")


serve(PORT, handle, sys.argv[1])
