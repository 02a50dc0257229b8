"""A language model on an OpenAI-compatible server: concurrent requests that Cancel can end."""

import logging
import time
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

from anyio.from_thread import BlockingPortal, start_blocking_portal

from ..core.ask import reply_memory
from ..core.errors import ServerError
from ..core.protocols import Chat, Reply, Request, Runtime
from .endpoints import Endpoint, endpoints_file
from .server_connection import Connection
from .server_dialect import Dialect

T = TypeVar("T")
_CANCEL_POLL_SECONDS = 0.05


class ServerModel:
    def __init__(
        self,
        endpoint_name: str,
        endpoint: Endpoint,
        model: str,
        runtime: Runtime,
        keep_loaded: bool,
    ) -> None:
        endpoint.key()  # A missing key is reported by the loader, before any other work.
        self.name = f"{endpoint_name}:{model}"
        self.answered = reply_memory()
        self._endpoint = endpoint
        self._model = model
        self._runtime = runtime
        self._unload = endpoint.ollama and not keep_loaded
        self._dialect = Dialect(endpoint.ollama)
        self.location = f"at {endpoint_name}"

    def check(self, needs_vision: bool = False) -> None:
        """Servers do not say which models have vision, so that shows only with a request."""
        with self._connected() as (portal, connection):
            probing = portal.start_task_soon(connection.probe)
            try:
                self._next_done([probing])
                probing.result()
            finally:
                probing.cancel()

    @contextmanager
    def session(self) -> Iterator[Chat]:
        with self._connected() as (portal, connection):
            yield partial(self._chat, portal, connection)

    @contextmanager
    def _connected(self) -> Iterator[tuple[BlockingPortal, Connection]]:
        # ComfyUI calls nodes inside its own event loop, so ours runs in another thread.
        with start_blocking_portal() as portal:
            connection = Connection(self.name, self._endpoint, self._model, self._dialect)
            try:
                yield portal, connection
            finally:
                try:
                    if self._unload and connection.used:
                        portal.call(connection.unload)
                except ServerError as error:
                    logging.warning("%s may still hold its memory: %s", self.name, error)
                finally:
                    portal.call(connection.close)

    def _chat(
        self, portal: BlockingPortal, connection: Connection, requests: Sequence[Request]
    ) -> Iterator[tuple[int, Reply]]:
        self._check_budget(len(requests))
        running = {
            portal.start_task_soon(connection.complete, request): index
            for index, request in enumerate(requests)
        }
        try:
            while running:
                done = self._next_done(running)
                # Replies that are paid for go out before a failure does.
                for future in sorted(done, key=lambda future: future.exception() is not None):
                    yield running.pop(future), future.result()
        finally:
            for future in running:
                future.cancel()

    def _check_budget(self, calls: int) -> None:
        most = self._endpoint.max_calls
        if self._runtime.count_calls(self._endpoint.base_url, calls) > most:
            raise ServerError(
                f"This workflow would make over {most:,} calls to {self.name} in one run. If you "
                f"want that, raise the endpoint's max_calls in {endpoints_file()}."
            )

    def _next_done(self, running: Collection[Future[T]]) -> set[Future[T]]:
        """The timeout starts anew with each reply, since many servers answer one at a time."""
        deadline = time.monotonic() + self._endpoint.timeout
        while time.monotonic() < deadline:
            self._runtime.check_cancel()
            if done := wait(running, _CANCEL_POLL_SECONDS, FIRST_COMPLETED).done:
                return done
        raise ServerError(
            f"{self.name} failed: {self._endpoint.base_url} gave no answer in "
            f"{self._endpoint.timeout:g} s. Check the server, or raise the endpoint's timeout."
        )
