"""Keeps each server's queue fed from one list of jobs, and fetches what they save."""

import json
import re
import sys
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import Any

from ...core.errors import InputError
from ...core.files import whole_file
from ..batch import Record
from .columns import Job
from .journal import Journal
from .server import Lost, Server
from .waiting import Waiting

# One runs and two wait. With more, a slow server would hold rows that a quick one could take.
_QUEUED = 3
_MOST_LOSSES = 2
_LEAST_WAIT, _LONGEST_WAIT = 0.005, 0.25
_SECONDS_BETWEEN_LOOKS_AT_THE_QUEUE = 2


class Dispatch:
    """Iterating runs the jobs, and gives their records in the table's order.

    A run's id is chosen and noted before it is sent. So after any stop, its server can be asked
    whether it has that run, and no row is lost or sent twice.
    """

    def __init__(
        self,
        jobs: Sequence[Job],
        servers: Sequence[Server],
        journal: Journal,
        patience: float,
        on_done: Callable[[], object],
    ) -> None:
        self._jobs, self._servers, self._journal = jobs, servers, journal
        self._patience, self._on_done = patience, on_done
        self._ended: set[str] = set()
        self._is_stopping = threading.Event()
        self._waiting = Waiting(server.address for server in servers)
        self._silent_since: dict[str, float] = {}
        self._sent: dict[str, deque[Job]] = {server.address: deque() for server in servers}
        for job in jobs:
            if job.error:
                self._end(job, error=job.error)
            elif journal.is_done(job.key):
                self._end(job)
            elif (address := journal.state(job.key).get("sent")) in self._sent:
                self._sent[address].append(job)
            else:
                self._waiting.add(job)

    def __iter__(self) -> Iterator[Record]:
        with ThreadPoolExecutor(len(self._servers)) as pool:
            feeders = [pool.submit(self._feed, server) for server in self._servers]
            try:
                for job in self._jobs:
                    while job.key not in self._ended:
                        done, running = wait(feeders, 2 * _LEAST_WAIT, FIRST_EXCEPTION)
                        for feeder in done:
                            feeder.result()
                        if not running and job.key not in self._ended:
                            left = len(self._jobs) - len(self._ended)
                            raise Lost(
                                f"No server is left, and {left} rows are not done. Start one, and "
                                "run the same command to go on."
                            )
                    yield {"row": job.row, **self._journal.result(job.key)}
            finally:
                self._is_stopping.set()

    def _feed(self, server: Server) -> None:
        sent = self._sent[server.address]
        while len(self._ended) < len(self._jobs) and not self._is_stopping.is_set():
            try:
                self._fill(server, sent)
                if sent:
                    self._await_first(server, sent)
                else:  # Another server may yet be lost, and leave its rows.
                    self._is_stopping.wait(10 * _LEAST_WAIT)
                self._silent_since.pop(server.address, None)
            except Lost as fault:
                since = self._silent_since.setdefault(server.address, time.monotonic())
                if time.monotonic() - since >= self._patience:
                    print(f"prompt-atelier: {fault}", file=sys.stderr)
                    if sent and not self._may_try_again(sent[0]):
                        sent.popleft()
                    self._waiting.note_loss(server.address, sent)
                    return
                self._is_stopping.wait(_LONGEST_WAIT)

    def _fill(self, server: Server, sent: deque[Job]) -> None:
        while len(sent) < _QUEUED and not self._is_stopping.is_set():
            for refused, reasons in self._waiting.take_refused_by_all():
                self._end(refused, error=reasons)
            if (job := self._waiting.take(server.address)) is None:
                return
            sent.append(job)
            self._send(server, sent, job)

    def _may_try_again(self, job: Job) -> bool:
        """For the job that a lost server was running. It may be what brought the server down."""
        state = self._journal.state(job.key)
        lost = {*state.get("lost", ()), state["run"]}
        if len(lost) < _MOST_LOSSES:
            self._journal.note(job.key, **state | {"lost": [*lost]})
            return True
        self._end(
            job, error="A server was lost twice while it ran this row. It may need too much memory."
        )
        return False

    def _send(self, server: Server, sent: deque[Job], job: Job) -> None:
        lost = self._journal.state(job.key).get("lost", [])
        self._journal.note(job.key, sent=server.address, run=str(uuid.uuid4()), lost=lost)
        try:
            for file in job.uploads:
                server.upload(file)
            server.queue(self._journal.state(job.key)["run"], job.workflow)
        except InputError as error:
            sent.remove(job)
            self._journal.note(job.key, lost=lost)
            self._waiting.note_refusal(job, server.address, str(error))

    def _await_first(self, server: Server, sent: deque[Job]) -> None:
        job, began = sent[0], time.monotonic()
        run, looked = self._journal.state(job.key)["run"], began
        while not (entry := server.ended(run)):
            now = time.monotonic()
            if self._is_stopping.wait(min(max(_LEAST_WAIT, (now - began) / 10), _LONGEST_WAIT)):
                return
            if now - looked > _SECONDS_BETWEEN_LOOKS_AT_THE_QUEUE:
                looked = now
                # The server may have been restarted, or its queue cleared.
                for each in [
                    e for e in sent if not server.knows(self._journal.state(e.key)["run"])
                ]:
                    if each is not job or self._may_try_again(job):
                        self._send(server, sent, each)
                    else:
                        sent.popleft()
                if job not in sent:
                    return
            self._silent_since.pop(server.address, None)
        try:
            self._end(job, **self._fetched(server, job, entry))
        except InputError as error:
            self._end(job, error=str(error))
        sent.popleft()

    def _fetched(self, server: Server, job: Job, entry: dict[str, Any]) -> Record:
        if entry["status"]["status_str"] != "success":
            _, details = entry["status"]["messages"][-1]
            cause = details.get("exception_message", "It was cancelled on the server.").strip()
            raise InputError(f"Node {details.get('node_id')} ({details.get('node_type')}): {cause}")
        stem, names = f"files/{job.row:04}-{job.key[:6]}", []
        saved = {tuple(file.values()): file for file in _saved_files(entry["outputs"])}
        for number, file in enumerate(saved.values(), 1):
            plain_name = re.sub(r"[^\w.-]", "_", file["filename"])[-100:]
            names.append(f"{stem}-{number}-{plain_name}")
            server.download(file, self._journal.folder / names[-1])
        reports = {
            node: shown
            for node, output in entry["outputs"].items()
            if (shown := {name: output[name] for name in ("report", "text") if name in output})
        }
        if reports:
            with whole_file(self._journal.folder / f"{stem}-report.json") as partial:
                partial.write_text(json.dumps(reports, ensure_ascii=False, indent=1), "utf-8")
        report = f"{stem}-report.json" if reports else None
        note = {} if names else {"note": "It ran, and saved no file."}
        return {"files": names, "report": report, "server": server.address, **note}

    def _end(self, job: Job, **state: Any) -> None:
        if state:
            self._journal.note(job.key, **state)
        self._ended.add(job.key)
        self._on_done()


def _saved_files(output: Any) -> Iterator[dict[str, str]]:
    """Wherever a node lists them. Previews are not saved."""
    if isinstance(output, dict) and output.get("type") == "output" and "filename" in output:
        yield {name: output.get(name, "") for name in ("filename", "subfolder", "type")}
    elif isinstance(output, dict | list):
        for part in output.values() if isinstance(output, dict) else output:
            yield from _saved_files(part)
