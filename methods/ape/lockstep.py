"""Runs many conversations side by side, so that their requests reach a model in batches."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Any, TypeVar

from ...core.errors import ServerError
from ...core.protocols import Chat, LanguageModel, Reply, Request

T = TypeVar("T")
_Work = Callable[[list[Any]], Sequence[Any]]
_Call = tuple[_Work, Sequence[Any], Future[Sequence[Any]]]


class Lockstep:
    """Each job is plain sequential code in a thread of its own. Models run in the caller's."""

    def __init__(self) -> None:
        self._events: SimpleQueue[tuple[int, _Call | None]] = SimpleQueue()
        self._job = threading.local()

    def batched(self, work: _Work) -> Callable[[Sequence[Any]], Sequence[Any]]:
        """For jobs to call. It waits for the others, and gives `work` the items of them all."""

        def call(items: Sequence[Any]) -> Sequence[Any]:
            results: Future[Sequence[Any]] = Future()
            self._events.put((self._job.index, (work, items, results)))
            return results.result()

        return call

    def model(self, model: LanguageModel, chat: Chat) -> LanguageModel:
        """`model` as jobs may use it. `chat` is a session of it that outlasts them."""

        def send(requests: list[Request]) -> list[Reply | ServerError]:
            """Replies that came before a failure still reach their jobs, which remember them."""
            replies: dict[int, Reply] = {}
            try:
                replies.update(chat(requests))
            except ServerError as error:
                return [replies.get(index, error) for index in range(len(requests))]
            return [replies[index] for index in range(len(requests))]

        return _SharedModel(model, self.batched(send))

    def run(self, jobs: Sequence[Callable[[], T]]) -> list[T]:
        def perform(index: int) -> T:
            self._job.index = index
            try:
                return jobs[index]()
            finally:
                self._events.put((index, None))

        with ThreadPoolExecutor(len(jobs) or 1) as pool:
            outcomes = [pool.submit(perform, index) for index in range(len(jobs))]
            running, failure = len(jobs), None
            calls: dict[int, _Call] = {}
            while running:
                try:
                    while len(calls) < running:
                        index, call = self._events.get()
                        if call is None:  # That job has ended.
                            running -= 1
                        else:
                            calls[index] = call
                    _serve(calls, failure)
                except BaseException as error:  # noqa: BLE001  Jobs must end before it is raised.
                    failure = failure or error
        if failure:
            raise failure
        return [outcome.result() for outcome in outcomes]


def _serve(calls: dict[int, _Call], failure: BaseException | None) -> None:
    """Answers and removes the calls, in the order of the jobs so that batches are repeatable."""
    for work in dict.fromkeys(calls[index][0] for index in sorted(calls)):
        alike = [index for index in sorted(calls) if calls[index][0] is work]
        items = [item for index in alike for item in calls[index][1]]
        results = iter(() if failure else work(items))
        for _, own, future in map(calls.pop, alike):
            if failure:
                future.set_exception(failure)
            else:
                future.set_result([next(results) for _ in own])


class _SharedModel:
    def __init__(
        self,
        model: LanguageModel,
        send: Callable[[Sequence[Request]], Sequence[Reply | ServerError]],
    ) -> None:
        self.name, self.answered, self._send = model.name, model.answered, send
        self.check = model.check

    @contextmanager
    def session(self) -> Iterator[Chat]:
        yield self._chat

    def _chat(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        results = self._send(requests)
        yield from ((n, each) for n, each in enumerate(results) if isinstance(each, Reply))
        for failure in (each for each in results if isinstance(each, ServerError)):
            raise failure
