"""Enough of the Hub's HTTP interface, on loopback, for the real client: commits, Git LFS uploads and downloads."""

import base64
import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

COMMIT = "0" * 40
TOKEN = "hf_test_secret"


class FakeHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.private, self.large = {}, {}, {}
        self.refuse_commits = False
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def environment(self, home, token=TOKEN):
        settings = {"HF_ENDPOINT": self.url, "HF_HOME": str(home), "HF_TOKEN": token, "HF_HUB_ETAG_TIMEOUT": "10"}
        return settings | {"HF_HUB_OFFLINE": "0", "HF_HUB_DISABLE_XET": "1", "HF_UPDATE_DOWNLOAD_COUNTS": "0"}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def reply(self, body, status=200, headers=()):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), "X-Repo-Commit": COMMIT, **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def body(self):
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    def do_PUT(self):
        content = self.body()
        self.server.large[hashlib.sha256(content).hexdigest()] = content
        self.reply({})

    def do_POST(self):
        hub, path, body = self.server, urlsplit(self.path).path, self.body()
        if path == "/api/validate-yaml":
            return self.reply({})
        if self.headers.get("Authorization") != f"Bearer {TOKEN}":
            return self.reply({"error": "Invalid credentials"}, 401)
        if path == "/api/repos/create":
            request = json.loads(body)
            name = f"{request['organization'] or 'me'}/{request['name']}"
            status = 409 if name in hub.files else 200
            hub.files.setdefault(name, {})
            hub.private.setdefault(name, request.get("private") or request.get("visibility") == "private")
            return self.reply({"url": f"{hub.url}/{name}"}, status)
        if path.endswith("/objects/batch"):
            action = {"actions": {"upload": {"href": f"{hub.url}/large"}}}
            return self.reply({"objects": [item | action for item in json.loads(body)["objects"]]})
        name, action = re.fullmatch(r"/api/models/(.+)/(\w+)/main", path).groups()
        if action == "preupload":
            modes = {
                f["path"]: "lfs" if f["path"].endswith("tensors") else "regular" for f in json.loads(body)["files"]
            }
            return self.reply(
                {"files": [{"path": p, "uploadMode": m, "shouldIgnore": False} for p, m in modes.items()]}
            )
        if hub.refuse_commits:
            return self.reply({"error": "Over quota"}, 403)
        for value in (json.loads(line)["value"] for line in body.splitlines()[1:]):
            content = hub.large[value["oid"]] if "oid" in value else base64.b64decode(value["content"])
            hub.files[name][value["path"]] = content
        return self.reply({"commitUrl": f"{hub.url}/{name}/commit/{COMMIT}", "commitOid": COMMIT})

    def do_GET(self):
        hub = self.server
        found = re.fullmatch(r"(/api)?(?:/models|/datasets)?/([^/]+/[^/]+)(.*)", unquote(urlsplit(self.path).path))
        if not found or found[2] not in hub.files:
            return self.reply({}, 404, {"X-Error-Code": "RepoNotFound"})
        is_api, name, rest = found.groups()
        files = hub.files[name]
        if is_api and rest.startswith("/tree"):
            listing = [{"type": "file", "path": path, "size": len(files[path]), "oid": COMMIT} for path in files]
            if rest.count("/") == 2:
                return self.reply(listing)
        elif is_api:
            siblings = [{"rfilename": path} for path in files]
            return self.reply({"id": name, "sha": COMMIT, "private": hub.private.get(name), "siblings": siblings})
        elif (content := files.get(rest.split("/", 3)[-1])) is not None:
            return self.reply(content, headers={"ETag": f'"{hashlib.sha256(content).hexdigest()}"'})
        return self.reply({}, 404, {"X-Error-Code": "EntryNotFound"})

    do_HEAD = do_GET
