"""The copy of the workflow that the host writes into each picture that it saves."""

import json
from typing import Any

from comfy.cli_args import args


def replace_in_saved_workflow(hidden: Any, node_id: str, name: str, old: str, new: str) -> None:
    """So that a picture, dropped on the canvas, opens with what this run has just written.

    `hidden` are the node's hidden inputs, which Save Image gets too.
    """
    inputs = (hidden.prompt or {}).get(node_id, {}).get("inputs", {})
    if inputs.get(name) != old:  # It comes through a link.
        return
    inputs[name] = new
    workflow = (hidden.extra_pnginfo or {}).get("workflow", {})
    graphs = [workflow, *workflow.get("definitions", {}).get("subgraphs", ())]
    kind, own_id = hidden.prompt[node_id]["class_type"], node_id.rpartition(":")[2]
    for node in (node for graph in graphs for node in graph.get("nodes", ())):
        values = node.get("widgets_values")
        if (str(node.get("id")), node.get("type")) == (own_id, kind) and old in (values or ()):
            values[values.index(old)] = new


def saved_workflow(hidden: Any) -> dict[str, str]:
    """The texts that Save Image would put into a PNG."""
    if args.disable_metadata:
        return {}
    parts = {"prompt": hidden.prompt, **(hidden.extra_pnginfo or {})}
    return {name: json.dumps(part) for name, part in parts.items() if part is not None}
