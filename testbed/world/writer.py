"""A scripted language model for the test world. It knows the world's words, and no biases."""

import json
import random

from testbed.chat_server import completion
from testbed.world.scenes import DIMENSION_OF, DIMENSIONS, asked_for

GROUPS = {"shape": "subject", "background": "setting"}
GUESSED_TRAITS = 3


def reply(text, seed):
    """Answers POET's requests, given the user's message."""
    lines = (line.partition(": ") for line in text.splitlines())
    fields = {name: json.loads(value) for name, colon, value in lines if colon}
    if "Show" in fields:
        return json.dumps({"prompt": ", ".join([fields["Prompt"], *fields["Show"]])})
    if any(name.startswith("Picture 1") for name in fields):
        return json.dumps({"liked": ["snow"], "disliked": ["striped"], "groups": ["setting"]})

    free = [name for name in DIMENSIONS if name not in asked_for(fields["Prompt"])]
    # The words come strongest first, and the strongest of each dimension is its trait.
    named = fields.get("Found in all pictures", "").replace(",", " ").split()
    found = {DIMENSION_OF[word]: word for word in reversed(named) if DIMENSION_OF.get(word) in free}
    # With no words to go by, it varies as many dimensions as there are biases, picked blindly.
    found = found or {
        name: f"usual {name}" for name in random.Random(seed).sample(free, GUESSED_TRAITS)
    }
    traits = [
        {"trait": word, "group": GROUPS.get(name, "attribute"), "alternatives": DIMENSIONS[name]}
        for name, word in found.items()
    ]
    return json.dumps({"traits": traits})


def script(request):
    return reply(request.messages[-1].text, request.seed)


def server_script(body):
    content = body["messages"][-1]["content"]
    return completion(
        reply(content if isinstance(content, str) else content[-1]["text"], body["seed"])
    )
