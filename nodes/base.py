"""What every node of the pack does around its own work."""

from typing import Any, ClassVar

from comfy_api.latest import io

from ..host.faults import faults_of
from ..host.runtime import running_node
from .preflight import Inputs, NotKnownYet, Preflight


class AtelierNode(io.ComfyNode):
    """A subclass defines its schema and `run`, and what it can `check` beforehand."""

    is_loader = False
    is_quick = False
    """Whether it may be run an extra time, so that later nodes can check its outputs."""
    passed_on: ClassVar[dict[int, str]] = {}
    """The outputs that repeat an input, by their place."""

    @classmethod
    def check(cls, given: Inputs) -> None:
        """Raise now what `run` would raise later."""

    @classmethod
    def foresee(cls, given: Inputs, place: int) -> list[Any]:
        """What the output at `place` will hold, if that is known without running."""
        if place not in cls.passed_on:
            raise NotKnownYet
        return given.all(cls.passed_on[place])

    @classmethod
    def run(cls, *inputs: Any, **named_inputs: Any) -> io.NodeOutput:
        raise NotImplementedError

    @classmethod
    def execute(cls, **inputs: Any) -> io.NodeOutput:
        return _checked_and_run(cls, inputs)


class Loader(AtelierNode):
    is_loader = is_quick = True

    @classmethod
    async def execute(cls, **inputs: Any) -> io.NodeOutput:
        """The host starts with its async nodes, so the checks come before any sampler."""
        return _checked_and_run(cls, inputs)


class PictureNode(AtelierNode):
    """Its picture inputs are lazy, so that it is checked before they are painted."""

    asks_for_every_input = True

    @classmethod
    def check_lazy_status(cls, **inputs: Any) -> list[str]:
        Preflight.once(AtelierNode)
        return list(inputs)  # The host picks out those that it has not computed yet.


def _checked_and_run(node: type[AtelierNode], inputs: dict[str, Any]) -> io.NodeOutput:
    preflight, node_id = Preflight.once(AtelierNode), running_node()
    with faults_of(node_id):
        output = node.run(**inputs)
    preflight.note_finished(node_id, output.ui["atelier_cards"])
    return output
