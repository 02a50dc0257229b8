"""The workflow that ComfyUI is running, as its API describes it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from typing import Any

from comfy_execution.graph import get_input_info
from comfy_execution.graph_utils import is_link
from server import PromptServer

Link = tuple[str, int]
"""A node's id, and the place of one of its outputs."""


@dataclass(frozen=True)
class QueuedRun:
    id: str
    nodes: dict[str, dict[str, Any]]
    output_nodes: Sequence[str]
    _signatures: dict[tuple[str, str], str] = field(default_factory=dict)

    @classmethod
    def current(cls) -> "QueuedRun":
        running, _waiting = PromptServer.instance.prompt_queue.get_current_queue_volatile()
        _number, prompt_id, nodes, _extra, output_nodes, *_ = running[0]
        return cls(prompt_id, nodes, output_nodes)

    @classmethod
    def find(cls, prompt_id: str) -> "QueuedRun | None":
        """One that is running or has ended."""
        queue = PromptServer.instance.prompt_queue
        items = list(queue.get_current_queue_volatile()[0])
        items += [entry["prompt"] for entry in queue.get_history(prompt_id).values()]
        return next(
            (cls(item[1], item[2], item[4]) for item in items if item[1] == prompt_id), None
        )

    def node_class(self, node_id: str) -> Any:
        from nodes import NODE_CLASS_MAPPINGS  # The host's nodes.py.

        return NODE_CLASS_MAPPINGS[self.nodes[node_id]["class_type"]]

    def links(self, node_id: str) -> dict[str, Link]:
        inputs = self.nodes[node_id]["inputs"].items()
        return {name: (value[0], value[1]) for name, value in inputs if is_link(value)}

    def upstream_first(self, only_certain: bool = False) -> list[str]:
        """The nodes that the outputs depend on. What hangs on a lazy input may never be run."""
        needs: dict[str, list[str]] = {}
        waiting = list(self.output_nodes)
        while waiting:
            if (node_id := waiting.pop()) not in needs:
                needs[node_id] = [
                    source
                    for name, (source, _) in self.links(node_id).items()
                    if not only_certain or self._is_certain(node_id, name)
                ]
                waiting += needs[node_id]
        return list(TopologicalSorter(needs).static_order())

    def signature(self, node_id: str, without: str = "") -> str:
        """The same while the node and all that feeds it are unchanged, but for one input."""
        if (node_id, without) not in self._signatures:
            node, links = self.nodes[node_id], self.links(node_id).items()
            linked = {name: (self.signature(source), place) for name, (source, place) in links}
            inputs = sorted(
                each for each in (node["inputs"] | linked).items() if each[0] != without
            )
            text = ascii((node["class_type"], inputs))
            self._signatures[node_id, without] = hashlib.sha256(text.encode()).hexdigest()
        return self._signatures[node_id, without]

    def _is_certain(self, node_id: str, name: str) -> bool:
        node_class = self.node_class(node_id)
        is_lazy = (get_input_info(node_class, name)[2] or {}).get("lazy")
        return not is_lazy or getattr(node_class, "asks_for_every_input", False)
