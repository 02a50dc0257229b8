"""Before the first slow step of a run, every node of ours checks what is known of its inputs."""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from typing import Any
from weakref import WeakKeyDictionary

from comfy_execution.utils import CurrentNodeContext

from ..host import finished
from ..host.faults import faults_of
from ..host.queued import Link, QueuedRun

_PRIMITIVES = {f"Primitive{kind}" for kind in ("Int", "Float", "Boolean", "String")}
_PRIMITIVES.add("PrimitiveStringMultiline")
# The host makes an event loop for each run, so what is kept under it goes when the run is over.
_preflights: WeakKeyDictionary[asyncio.AbstractEventLoop, "Preflight"] = WeakKeyDictionary()


class NotKnownYet(Exception):
    """An input that only the run itself can give."""


def if_known() -> AbstractContextManager[None]:
    """Around one check. It is left out if it reads an input that is not known yet."""
    return suppress(NotKnownYet)


class Preflight:
    def __init__(self, our_base: Any) -> None:
        self.run, self._base = QueuedRun.current(), our_base
        self._outputs: dict[str, Any] = {}
        self._cards: dict[str, list[Any]] = {}
        self._may_load = False

    @classmethod
    def once(cls, our_base: Any) -> "Preflight":
        loop = asyncio.get_running_loop()
        if loop not in _preflights:
            _preflights[loop] = cls(our_base)
            _preflights[loop].check()
        return _preflights[loop]

    def check(self) -> None:
        """Twice: a mistyped setting should not wait for a model to download."""
        run = self.run
        needed = run.upstream_first(only_certain=True)
        finished.keep_only(map(run.signature, run.upstream_first()))
        ours = [n for n in needed if issubclass(run.node_class(n), self._base)]
        for may_load in (False, True):
            self._may_load = may_load
            for node_id in (n for n in ours if not finished.has_run(run.signature(n))):
                with faults_of(node_id), if_known():
                    run.node_class(node_id).check(Inputs(self, node_id))
                    if run.node_class(node_id).is_loader:
                        self.values((node_id, 0))

    def note_finished(self, node_id: str, cards: list[Any]) -> None:
        """A node that is given a list runs once for each item."""
        if node_id in self.run.nodes:
            self._cards[node_id] = self._cards.get(node_id, []) + cards
            finished.note(self.run.signature(node_id), self._cards[node_id])

    def values(self, link: Link) -> list[Any]:
        """What an output will hold. Most hold one value, and a list output holds several."""
        node_id, place = link
        node_class, inputs = self.run.node_class(node_id), Inputs(self, node_id)
        if self.run.nodes[node_id]["class_type"] in _PRIMITIVES:
            return inputs.all("value")
        if not issubclass(node_class, self._base):
            raise NotKnownYet
        if not (node_class.is_quick and self._may_load):
            with faults_of(node_id):
                return node_class.foresee(inputs, place)
        if node_id not in self._outputs:
            with faults_of(node_id), CurrentNodeContext(self.run.id, node_id):
                self._outputs[node_id] = node_class.run(**inputs).result
        output = self._outputs[node_id][place]
        return output if node_class.OUTPUT_IS_LIST[place] else [output]


class Inputs(Mapping[str, Any]):
    """One node's inputs before the run. Reading one may raise `NotKnownYet`."""

    def __init__(self, preflight: Preflight, node_id: str) -> None:
        self.preflight, self.node_id = preflight, node_id
        self._given = preflight.run.nodes[node_id]["inputs"]

    def all(self, name: str) -> list[Any]:
        link = self.preflight.run.links(self.node_id).get(name)
        return self.preflight.values(link) if link else [self._given[name]]

    def __getitem__(self, name: str) -> Any:
        values = self.all(name)
        if len(values) != 1:
            raise NotKnownYet
        return values[0]

    def __iter__(self) -> Iterator[str]:
        return iter(self._given)

    def __len__(self) -> int:
        return len(self._given)
