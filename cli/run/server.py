"""One running ComfyUI, through its HTTP API."""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx2

from ...backends.endpoints import is_loopback
from ...core.errors import AtelierError, InputError
from ...core.files import whole_file
from .cells import SUBFOLDER, Upload

_SECONDS = 60


class Lost(AtelierError):
    """The server gave no answer."""


class Server:
    def __init__(self, address: str, client: httpx2.Client) -> None:
        self.address, self._client = address, client
        self._schemas: dict[str, dict[str, Any]] = {}
        self._uploaded: set[str] = set()

    def schema(self, kind: str) -> dict[str, Any]:
        if kind not in self._schemas:
            info = self._json(f"/object_info/{quote(kind, safe='')}").get(kind)
            if not info:
                raise InputError(f"{self.address} has no node {kind}. Install its pack there.")
            self._schemas[kind] = info["input"].get("required", {}) | info["input"].get(
                "optional", {}
            )
        return self._schemas[kind]

    def upload(self, file: Upload) -> None:
        if file.name not in self._uploaded:
            content = {"image": (Path(file.name).name, file.path.read_bytes())}
            fields = {"subfolder": SUBFOLDER, "overwrite": "true"}
            if not self._send("POST", "/upload/image", data=fields, files=content).is_success:
                raise InputError(f"The server did not take {file.path}. It may be too large.")
            self._uploaded.add(file.name)

    def queue(self, run_id: str, workflow: dict[str, Any]) -> None:
        # Without a client id, ComfyUI 0.3 leaves cached nodes' outputs out of the history.
        body = {"prompt": workflow, "prompt_id": run_id, "client_id": "prompt-atelier"}
        response = self._send("POST", "/prompt", json=body)
        if response.status_code == 500:
            raise InputError("The server failed on this workflow. Its log tells why.")
        answer = self._parsed(response)
        faults = [
            f"Node {node}: {fault['message']}: {fault['details']}"[:400]
            for node, own in (answer.get("node_errors") or {}).items()
            for fault in own["errors"]
        ]
        if faults and response.is_success:  # It would run the outputs that are not at fault.
            self._send("POST", "/queue", json={"delete": [run_id]})
        if faults or not response.is_success:
            raise InputError(" ".join(faults) or str(answer["error"]["message"]))

    def ended(self, run_id: str) -> dict[str, Any] | None:
        """The run's entry in the history."""
        return self._json(f"/history/{run_id}").get(run_id)

    def knows(self, run_id: str) -> bool:
        """The queue is read first, or a run could leave it unseen."""
        queued = self._json("/queue")
        waiting = (item[1] for item in queued["queue_running"] + queued["queue_pending"])
        return run_id in waiting or self.ended(run_id) is not None

    def download(self, file: dict[str, str], path: Path) -> None:
        response = self._send("GET", "/view", params=file)
        if not response.is_success:
            raise InputError(f"The server no longer has {file['filename']}.")
        with whole_file(path) as partial:
            partial.write_bytes(response.content)

    def probe(self) -> None:
        if "exec_info" not in self._json("/prompt"):
            raise Lost(f"{self.address} is not a ComfyUI. Check the address.")

    def _json(self, path: str) -> dict[str, Any]:
        return self._parsed(self._send("GET", path))

    def _parsed(self, response: httpx2.Response) -> dict[str, Any]:
        try:
            return dict(response.json())
        except (ValueError, TypeError):
            status = response.status_code
            raise Lost(f"{self.address} does not answer as ComfyUI (HTTP {status}).") from None

    def _send(self, method: str, path: str, **content: Any) -> httpx2.Response:
        try:
            response = self._client.request(method, path, **content)
        except httpx2.RequestError:
            self._uploaded.clear()
            raise Lost(f"{self.address} does not answer. Start ComfyUI there.") from None
        if response.status_code in (502, 503, 504):
            raise Lost(f"{self.address} does not answer (HTTP {response.status_code}).")
        return response


@contextmanager
def reachable(addresses: Sequence[str]) -> Iterator[list[Server]]:
    """Those that answer. The others are named, and it is an error if none does."""
    whole = (each.strip() if "://" in each else f"http://{each.strip()}" for each in addresses)
    with ExitStack() as clients:
        servers, faults = [], []
        for address in dict.fromkeys(re.sub(r"/*(#.*)?$", "", each, count=1) for each in whole):
            try:
                client = httpx2.Client(
                    base_url=address, timeout=_SECONDS, trust_env=not is_loopback(address)
                )
            except httpx2.InvalidURL:
                raise InputError(f"{address} is no address. Write http://HOST:PORT.") from None
            # Named without the password that the address may hold.
            server = Server(re.sub(r"//[^/]*@", "//", address), clients.enter_context(client))
            try:
                server.probe()
                servers.append(server)
            except Lost as fault:
                faults.append(str(fault))
        if not servers:
            raise Lost(" ".join(faults))
        for text in faults:
            print(f"prompt-atelier: {text} Going on without it.", file=sys.stderr)
        yield servers
