"""A loopback stand-in for the Hugging Face Hub, for the real `huggingface_hub` client. It logs what was fetched."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

_API = re.compile(r"/api/datasets/([^/]+/[^/]+)(?:/(revision|tree)/([^/]+))?/?")
_FILE = re.compile(r"/datasets/([^/]+/[^/]+)/(resolve)/([^/]+)/(.+)")


class HubServer:
    """`home` is the client's own folder, with its cache."""

    def __init__(self, home):
        self.home = Path(home)
        self.fetched = []
        self.requests = 0
        self.ranges = []
        """Each file that was asked for from some byte on, with that byte."""
        self.cut_after = None
        """Where set, a download breaks off after this many bytes, and the Hub refuses to send the rest."""
        self.token = None
        """Where set, every data set is private to it."""
        self._commits = {}
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.hub = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        """From now on, the network is down."""
        self._server.shutdown()
        self._server.server_close()

    def publish(self, name, files, branch="main"):
        """`files` is a folder, or maps paths to their contents. Returns the commit."""
        if isinstance(files, Path):
            files = {p.relative_to(files).as_posix(): p.read_bytes() for p in files.rglob("*") if p.is_file()}
        files = {path: data.encode() if isinstance(data, str) else data for path, data in files.items()}
        commit = _sha(repr(sorted(files.items())).encode())
        self._commits[name, branch] = self._commits[name, commit] = commit, files
        return commit

    @property
    def environment(self):
        """Points a new process here."""
        return {
            "HF_ENDPOINT": self.url,
            "HF_HOME": str(self.home),
            "HF_HUB_CACHE": str(self.home / "hub"),
            "HF_ASSETS_CACHE": str(self.home / "assets"),
            "HF_HUB_OFFLINE": "0",
            "HF_HUB_DISABLE_TELEMETRY": "1",
        }

    def patch(self, monkeypatch):
        """Points this process here. The client reads its variables just once, as it is imported."""
        from huggingface_hub import constants

        monkeypatch.delenv("HF_TOKEN", raising=False)
        for name, value in self.environment.items():
            monkeypatch.setenv(name, value)
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, self.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        # Clients before 1.0 keep a copy of it.
        monkeypatch.setattr("huggingface_hub.file_download.HUGGINGFACE_CO_URL_TEMPLATE", template, raising=False)
        monkeypatch.setattr(constants, "ENDPOINT", self.url)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(self.home / "hub"))
        monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(self.home / "token"))
        monkeypatch.setattr("huggingface_hub.utils._cache_assets.HF_ASSETS_CACHE", str(self.home / "assets"))

    def answer(self, method, path, authorization):
        """The status, the headers and the body."""
        self.requests += 1
        if not (match := _API.fullmatch(path) or _FILE.fullmatch(path)):
            return 404, {}, b""
        name, kind, revision = match[1], match[2], unquote(match[3] or "main")
        if (name, "main") not in self._commits or (self.token and authorization != f"Bearer {self.token}"):
            return 401, {"X-Error-Code": "RepoNotFound"}, b""
        if (name, revision) not in self._commits:
            return 404, {"X-Error-Code": "RevisionNotFound"}, b""
        commit, files = self._commits[name, revision]
        if kind == "tree":
            return _json([{"type": "file", "path": p, "size": len(d), "oid": _sha(d)} for p, d in files.items()])
        if kind != "resolve":
            return _json({"id": name, "sha": commit, "siblings": [{"rfilename": path} for path in files]})
        if (file := unquote(match[4])) not in files:
            return 404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit}, b""
        if method == "GET":
            self.fetched.append(file)
        return 200, {"X-Repo-Commit": commit, "ETag": f'"{_sha(files[file])}"'}, files[file]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = urlsplit(self.path).path
        hub = self.server.hub
        status, headers, body = hub.answer(self.command, path, self.headers["Authorization"])
        if start := int((self.headers["Range"] or "0").removeprefix("bytes=").rstrip("-")):
            hub.ranges.append((path.rpartition("/")[2], start))
            headers["Content-Range"] = f"bytes {start}-{len(body) - 1}/{len(body)}"
            status, body = (403, b"") if hub.cut_after else (206, body[start:])
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[: hub.cut_after if "/resolve/" in path else None])

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


def _sha(data):
    return hashlib.sha1(data).hexdigest()


def _json(value):
    return 200, {"Content-Type": "application/json"}, json.dumps(value).encode()
