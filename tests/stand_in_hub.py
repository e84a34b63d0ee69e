"""The little of the Hugging Face Hub that its clients need, served from a dict on loopback."""

import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import PurePosixPath
from urllib.parse import unquote, urlsplit

COMMIT = "c" * 40


class Hub:
    def __init__(self):
        self.repositories = {}  # "owner/name" -> file name -> bytes
        self.requests = []
        self.status = None  # the answer to every request, or "slow"
        self.closing = threading.Event()

    def answer(self, path, query):
        """The status, body and headers."""
        found = re.match(r"/(api/)?(?:datasets/|models/)?([^/]+/[^/]+)(?:/(resolve|tree|revision)/(.*))?", path)
        if not found or found[2] not in self.repositories:
            return (200, b"", {}) if path == "/" else (404, b"", {"X-Error-Code": "RepoNotFound"})
        files, inside = self.repositories[found[2]], unquote((found[4] or "").partition("/")[2])
        if found[3] == "resolve":
            if inside not in files:
                return 404, b"", {"X-Error-Code": "EntryNotFound"}
            return 200, files[inside], {"ETag": f'"{hashlib.sha1(files[inside]).hexdigest()}"'}
        listed = [{"type": "file", "path": name, "size": len(raw), "oid": COMMIT} for name, raw in files.items()]
        folders = {str(folder) for name in files for folder in PurePosixPath(name).parents} - {"."}
        listed += [{"type": "directory", "path": folder, "oid": COMMIT} for folder in folders]
        if found[3] == "tree":
            listed = [entry for entry in listed if entry["path"].startswith(f"{inside}/".lstrip("/"))]
            if "recursive=true" not in query.lower():
                listed = [entry for entry in listed if entry["path"].rpartition("/")[0] == inside]
            return (200, json.dumps(listed).encode(), {}) if listed else (404, b"", {"X-Error-Code": "EntryNotFound"})
        if "/paths-info/" in path:
            return 200, json.dumps(listed).encode(), {}
        about = {"id": found[2], "sha": COMMIT, "siblings": [{"rfilename": name} for name in files]}
        return 200, json.dumps(about).encode(), {}


@contextmanager
def serving():
    hub = Hub()

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            hub.requests.append(f"{self.command} {self.path}")
            if hub.status == "slow":
                hub.closing.wait(20)
                return
            status, body, headers = (hub.status, b"", {}) if hub.status else hub.answer(*urlsplit(self.path)[2:4])
            self.send_response(status)
            for name, value in (headers | {"X-Repo-Commit": COMMIT, "Content-Length": str(len(body))}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body * (self.command != "HEAD"))

        do_GET = do_HEAD = do_POST = respond

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        hub.address = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield hub
        finally:
            hub.closing.set()
            server.shutdown()
