"""A scripted OpenAI-compatible server on loopback."""

import json
import random
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CAST = {
    "medium_and_palette": "ink and wash in grey and amber",
    "characters": [
        {"character_name": "the beekeeper", "appearance": "an old woman in oilskins", "panels": [1]}
    ],
}
_LINKS = ("with", "beside", "under", "near", "behind", "past", "above", "below", "around")


def completion(content, finish_reason="stop", **message):
    choice = {"message": {"content": content, **message}, "finish_reason": finish_reason}
    return 200, {"choices": [choice], "usage": {"prompt_tokens": 11, "completion_tokens": 7}}


def storyteller(body):
    """Answers PoemTale's questions. A description is a seeded pick of the passage's words."""
    passage = re.search(r"^Passage: (.*)$", body["messages"][-1]["content"], re.MULTILINE)
    if not passage:  # The cast, or one figure's look.
        return completion(json.dumps(CAST | {"appearance": "grey all over"}))
    picked = random.Random(body.get("seed")).choices(re.findall(r"\w+", passage[1]), k=len(_LINKS))
    scene = " ".join(f"{link} {word}" for link, word in zip(_LINKS, picked, strict=True))
    return completion(json.dumps({"description": f"A view {scene}."}))


class ChatServer(ThreadingHTTPServer):
    """`script` takes a request's body and returns (status, body) or (status, body, headers).

    A body may be an iterator of bytes, which is sent for as long as the client listens. `models`
    are the names that it answers to; with None it lists nothing and answers to any.
    """

    request_queue_size = 128

    def __init__(self, script=storyteller, latency=0.0):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.closing = threading.Event()
        self.answering = threading.Event()
        self.answering.set()
        self.reset(script, latency)

    def reset(self, script=storyteller, latency=0.0):
        self.script, self.latency = script, latency
        self.requests, self.headers, self.unloads, self.probes = [], [], [], []
        self.models = None

    @contextmanager
    def holding_replies(self):
        """Keeps a run waiting for as long as a test needs, however slow the machine."""
        self.answering.clear()
        try:
            yield
        finally:
            self.answering.set()

    def handle_error(self, request, address):
        if not isinstance(sys.exc_info()[1], ConnectionError):  # That is a client that cancelled.
            super().handle_error(request, address)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self._answer(200, {"data": [{"id": name} for name in self.server.models or ()]})

    def do_POST(self):
        server = self.server
        size = int(self.headers["Content-Length"])
        if len(data := self.rfile.read(size)) < size:
            raise ConnectionError
        body = json.loads(data)
        if self.path == "/api/generate":
            server.unloads.append(body)
            return self._answer(200, {"done_reason": "unload"})
        if server.models is not None and body["model"] not in server.models:
            return self._answer(404, {"error": {"message": f"model '{body['model']}' not found"}})
        if body.get("max_tokens") == 1:
            server.probes.append(body)
            return self._answer(*completion("Hi", "length"))
        server.requests.append(body)
        server.headers.append(self.headers)
        server.closing.wait(server.latency)
        server.answering.wait()
        return self._answer(*server.script(body))

    def _answer(self, status, body, headers=None):
        if isinstance(body, Iterator):
            pieces, size = body, 2**40
        else:
            pieces = [(body if isinstance(body, str) else json.dumps(body)).encode()]
            size = len(pieces[0])
        with suppress(ConnectionError):  # The client has cancelled.
            self.send_response(status)
            fixed = {"Content-Type": "application/json", "Content-Length": size}
            for name, value in (fixed | (headers or {})).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.writelines(pieces)

    def log_message(self, *arguments):
        pass
