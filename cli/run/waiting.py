"""The rows that wait for a server. One that a server refuses is offered to the others."""

import threading
from collections import defaultdict, deque
from collections.abc import Iterable

from .columns import Job


class Waiting:
    """Shared by the threads that feed the servers, which it knows by their addresses."""

    def __init__(self, servers: Iterable[str]) -> None:
        self._servers, self._lock = set(servers), threading.Lock()
        self._refusals: dict[str, dict[str, str]] = defaultdict(dict)
        """By a job's key, the reason of each server that refused it."""
        self._queues: dict[frozenset[str], deque[Job]] = defaultdict(deque)
        """By the servers that have refused its jobs."""

    def add(self, job: Job) -> None:
        with self._lock:
            self._queue_of(job).append(job)

    def take(self, server: str) -> Job | None:
        """Jobs that others have refused come first, since they are the earlier rows."""
        with self._lock:
            for refusers in sorted(self._queues, key=len, reverse=True):
                if server not in refusers and self._queues[refusers]:
                    return self._queues[refusers].popleft()
        return None

    def note_refusal(self, job: Job, server: str, reason: str) -> None:
        with self._lock:
            self._refusals[job.key][server] = reason
            self._queue_of(job).append(job)

    def note_loss(self, server: str, unfinished: deque[Job]) -> None:
        with self._lock:
            self._servers.discard(server)
            for job in reversed(unfinished):
                self._queue_of(job).appendleft(job)

    def take_refused_by_all(self) -> list[tuple[Job, str]]:
        """Each with the reasons."""
        with self._lock:
            hopeless = [refusers for refusers in self._queues if refusers >= self._servers]
            jobs = [job for refusers in hopeless for job in self._queues.pop(refusers)]
            return [(job, self._reasons(job)) for job in jobs]

    def _queue_of(self, job: Job) -> deque[Job]:
        return self._queues[frozenset(self._refusals.get(job.key, ()))]

    def _reasons(self, job: Job) -> str:
        refusals = self._refusals[job.key].items()
        return " ".join(f"{server} refused it. {reason}" for server, reason in refusals)
