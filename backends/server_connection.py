"""Requests to an OpenAI-compatible server: their retries, their faults and the key."""

import asyncio
import json
import re
from base64 import b64encode
from typing import Any

import httpx2

from ..core.errors import ServerError
from ..core.protocols import Message, Reply, Request
from .endpoints import Endpoint, is_loopback
from .server_dialect import Dialect, is_about_length, token_caps
from .server_reply import Fault, read_reply

RETRY_WAITS = (0.5, 2.0, 6.0, 15.0)
_MAX_RETRY_AFTER = 60.0
_PASSING_STATUSES = {408, 409, 429, *range(500, 600)}
_CONNECT_SECONDS = 20.0
_UNLOAD_SECONDS = 1.0
# The longest reply that we ask for has about 50 kB. OpenRouter's list of models has about 1 MB.
_LARGEST_ANSWER_BYTES = 4_000_000
# llama.cpp gives these with status 500, though no wait would help.
_FINAL_COMPLAINT = re.compile("image input is not supported")
# No tokenizer packs this many characters into a token, so fewer tokens mean a cut.
_CHARACTERS_PER_TOKEN = 7
_SMALLEST_CONTEXT = 2000
_NOT_RUNNING, _TOO_LONG = 0, 413
_REMEDIES = {
    _NOT_RUNNING: "Start the server, or choose another endpoint.",
    401: "Check the key in the endpoint's environment variable.",
    402: "Add credit to the account, or choose another endpoint.",
    403: "Check that the key may use this model.",
    404: "Check the model's name, and that base_url is the server's OpenAI address (often /v1).",
    _TOO_LONG: "Raise the model's context length on the server, or shorten the text.",
    429: "Wait and run again, or lower the endpoint's concurrency.",
}


class Connection:
    def __init__(self, name: str, endpoint: Endpoint, model: str, dialect: Dialect) -> None:
        self.used = False
        self._name, self._endpoint, self._model, self._dialect = name, endpoint, model, dialect
        self._address, self._key = endpoint.base_url.rstrip("/"), endpoint.key()
        self._slots = asyncio.Semaphore(endpoint.concurrency)
        self._client = httpx2.AsyncClient(
            # Uncompressed, so that the limit on an answer's size holds for what it unpacks to.
            headers={
                "Authorization": f"Bearer {self._key or 'none'}",
                "Accept-Encoding": "identity",
            },
            # A proxy from the environment must not see what is meant for this computer.
            trust_env=not is_loopback(self._address),
            # The wait for replies is timed by `ServerModel`.
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
            follow_redirects=True,
        )

    async def complete(self, request: Request) -> Reply:
        """Passing faults are retried after a wait. A rejected optional field is left out."""
        waits, caps = list(RETRY_WAITS), token_caps(request)
        async with self._slots:
            while True:
                fields = self._dialect.fields(request, caps[0])
                try:
                    return await self._post(request, fields)
                except Fault as error:
                    fault = _classified(error)
                if fault.status == _TOO_LONG and caps[1:]:
                    del caps[0]
                elif fault.status in _PASSING_STATUSES and waits:
                    await asyncio.sleep(max(waits.pop(0), min(fault.retry_after, _MAX_RETRY_AFTER)))
                elif not (fault.status in (400, 422) and self._dialect.learn(fields, fault.detail)):
                    raise self._explained(fault, any(m.images for m in request.messages))

    async def probe(self) -> None:
        """Raise if the server is not running, refuses the key, or lacks the model."""
        listed: list[str] = []
        try:
            listed = _listed_models(await self._send("GET", f"{self._address}/models"))
        except Fault as error:
            if error.status in (_NOT_RUNNING, 401):
                raise self._explained(error) from None
        if {self._model, f"{self._model}:latest"} & set(listed):
            return
        # Some servers list nothing, and some answer to any name. Only a request can tell.
        messages = [{"role": "user", "content": "Hi"}]
        body = {"model": self._model, "messages": messages, "max_tokens": 1}
        try:
            read_reply(await self._send("POST", f"{self._address}/chat/completions", body))
        except Fault as error:
            fault = _classified(error)
            if fault.status in (400, 422) and _is_unknown_model(fault.detail):
                fault.status = 404
            if fault.status == 404 and listed:
                fault.detail = f"{fault.detail[:200]} It has {', '.join(listed[:8])}."
            if fault.status in (_NOT_RUNNING, 401, 402, 403, 404):
                raise self._explained(fault) from None

    async def unload(self) -> None:
        """Ollama's own API sits beside its OpenAI one."""
        address = self._address.removesuffix("/v1") + "/api/generate"
        sent = self._send("POST", address, {"model": self._model, "keep_alive": 0})
        try:
            await asyncio.wait_for(sent, _UNLOAD_SECONDS)
        except (Fault, asyncio.TimeoutError) as error:
            raise ServerError(getattr(error, "detail", "it did not answer")) from None

    async def close(self) -> None:
        await self._client.aclose()

    async def _post(self, request: Request, fields: dict[str, Any]) -> Reply:
        messages = [{"role": m.role, "content": _content(m)} for m in request.messages]
        body = {"model": self._model, "messages": messages, **fields}
        self.used = True
        reply = read_reply(await self._send("POST", f"{self._address}/chat/completions", body))
        least = sum(len(message.text) for message in request.messages) / _CHARACTERS_PER_TOKEN
        if self._endpoint.ollama and _SMALLEST_CONTEXT <= reply.prompt_tokens < least:
            raise ServerError(
                f"{self._name} read only {reply.prompt_tokens:,} tokens of a longer request. Raise "
                "Ollama's context length (OLLAMA_CONTEXT_LENGTH), or shorten the text."
            )
        return reply

    async def _send(self, method: str, address: str, body: Any = None) -> str:
        """The text of a successful answer, with the key taken out."""
        received = bytearray()
        try:
            async with self._client.stream(method, address, json=body) as response:
                async for piece in response.aiter_bytes():
                    received += piece
                    if len(received) > _LARGEST_ANSWER_BYTES:
                        raise Fault(
                            None, f"its answer had not ended after {len(received):,} bytes."
                        )
        except (httpx2.ConnectError, httpx2.ConnectTimeout):
            raise Fault(_NOT_RUNNING, f"no connection to {self._endpoint.base_url}.") from None
        except httpx2.RequestError:
            raise Fault(503, f"the connection to {self._endpoint.base_url} was lost.") from None
        text = self._redact(received.decode(errors="replace"))
        if not response.is_success:
            status, wait = response.status_code, response.headers.get("retry-after", "")
            raise Fault(status, f"HTTP {status}: {text}", int(wait) if wait.isdecimal() else 0)
        return text

    def _explained(self, fault: Fault, has_pictures: bool = False) -> ServerError:
        remedy = "Check the server and its log."
        if fault.status in _REMEDIES:
            remedy = _REMEDIES[fault.status]
        elif has_pictures:
            remedy += " This request holds pictures, so the model must have vision."
        return ServerError(f"{self._name} failed: {fault.detail[:500]} {remedy}")

    def _redact(self, text: str) -> str:
        # A placeholder such as "none" for a local server is no secret, and may be a real word.
        if not self._key or len(self._key) < 12:
            return text
        return text.replace(self._key, "[key]").replace(self._key.replace("/", "\\/"), "[key]")


def _classified(fault: Fault) -> Fault:
    """With the status that its text calls for, since servers disagree about statuses."""
    if "insufficient_quota" in fault.detail:
        fault.status = 402
    elif _FINAL_COMPLAINT.search(fault.detail):
        fault.status = 400
    elif fault.status in (400, 422) and is_about_length(fault.detail):
        fault.status = _TOO_LONG
    return fault


def _is_unknown_model(complaint: str) -> bool:
    pattern = r"model.{0,80}not (found|exist)|(invalid|not a valid|unknown) model|no models loaded"
    return bool(re.search(pattern, complaint, re.IGNORECASE))


def _listed_models(text: str) -> list[str]:
    try:
        return [str(model["id"]) for model in json.loads(text)["data"]]
    except (ValueError, LookupError, TypeError):
        return []


def _content(message: Message) -> Any:
    urls = [f"data:image/jpeg;base64,{b64encode(image).decode()}" for image in message.images]
    parts = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    return [*parts, {"type": "text", "text": message.text}] if parts else message.text
