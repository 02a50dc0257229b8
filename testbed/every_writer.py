"""A small workflow for each node that calls a language model, and one script that serves them."""

import json
import zlib

from scripts.workflows import inputs, node_id
from testbed.chat_server import storyteller
from testbed.graphs import bundled, feeding
from testbed.world import sizes, writer
from testbed.world.people import World

# Each node's workflow, and the inputs that make it quick.
WRITERS = {
    "MSPRRefine": ("poem_prompts", {"max_rounds": 2}),
    "HomogeneityExpand": ("poet", {"candidates": 2, "keep": 2, "traits": "red, night"}),
    "AtelierFeedback": ("poet_personalize", {"rating": 4, "most_liked": 1}),
    "EntropyQuery": ("ask_me", {"features": 3, "intents": 8}),
    "RewriteAndRank": ("size_swap", {"candidates": 4}),
}


def script(body):
    """The reply depends on neither the seed of a retry nor the note that comes with it."""
    system, last = (json.dumps(body["messages"][n]["content"]) for n in (0, -1))
    if "Your last reply" in last:
        body = json.loads(json.dumps(body))
        message = body["messages"][-1]
        part, key = (
            (message, "content")
            if isinstance(message["content"], str)
            else (message["content"][-1], "text")
        )
        part[key] = part[key].partition("\n\nYour last reply")[0]
    body = body | {"seed": zlib.crc32(json.dumps(body["messages"]).encode())}
    if "poem" in system or "picture book" in system:
        return storyteller(body)
    if "reverse the real sizes" in system:
        return sizes.server_script(body)
    return (
        World(1).server_script if "Idea: " in last or "Model: " in last else writer.server_script
    )(body)


def workflow_of(class_type, endpoint="studio"):
    """The bundled workflow, cut down to the node and what feeds it."""
    name, quick = WRITERS[class_type]
    whole = bundled(name, endpoint=endpoint)
    if name.startswith("poet"):
        inputs(whole, "AtelierRender").update(prompt="a star", count=2)
        inputs(whole, "HomogeneityExpand").update(WRITERS["HomogeneityExpand"][1])
    inputs(whole, class_type).update(quick)
    is_output = class_type != "HomogeneityExpand"
    return feeding(whole, node_id(whole, class_type) if is_output else "10")
