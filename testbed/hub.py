"""A Hugging Face hub on loopback. It has one model's files, and refuses every other model."""

import json
import re
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Hub(ThreadingHTTPServer):
    def __init__(self, model="", files=()):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.model, self.files, self.ranges = model, dict(files), []

    def handle_error(self, request, address):
        """That is a client that cancelled."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, self.path.partition("?")[0]
        if path == f"/api/models/{hub.model}":
            self._json(200, {"id": hub.model, "sha": "a" * 40})
        elif path.startswith(f"/api/models/{hub.model}/tree/"):
            sizes = {name: file.stat().st_size for name, file in hub.files.items()}
            self._json(
                200, [{"type": "file", "path": n, "size": s, "oid": ""} for n, s in sizes.items()]
            )
        elif path.startswith(f"/{hub.model}/resolve/"):
            self._file(hub.files[path.rpartition("/")[2]])
        else:
            self._json(403, {"error": "refused"})

    def _json(self, status, body):
        data = json.dumps(body).encode()
        self._start(status, {"Content-Length": len(data), "Content-Type": "application/json"})
        self.wfile.write(data)

    def _file(self, path):
        size, wanted = path.stat().st_size, re.search(r"\d+", self.headers.get("Range", "0"))
        start = int(wanted[0])
        self.server.ranges.append(start)
        part = {"Content-Range": f"bytes {start}-{size - 1}/{size}"} if start else {}
        self._start(206 if start else 200, {"Content-Length": size - start, **part})
        with path.open("rb") as file:
            file.seek(start)
            shutil.copyfileobj(file, self.wfile)

    def _start(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *arguments):
        pass
