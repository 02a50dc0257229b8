"""A scripted language model for the stage. It sees a request's text, and nothing of the painters.

To revise a prompt, it follows the advice in the request to the letter.
"""

import json
import random
import re

from testbed.chat_server import completion

from .world import BACKGROUNDS, TRAITS

_APART = {
    "left of": ("{} on the left", "{} on the right"),
    "right of": ("{} on the right", "{} on the left"),
    "above": ("{} at the top", "{} at the bottom"),
    "below": ("{} at the bottom", "{} at the top"),
    "bigger than": ("huge {}", "tiny {}"),
    "smaller than": ("tiny {}", "huge {}"),
}


def spelt_out(prompt, relation):
    one, other = _APART[relation]
    return re.sub(
        rf"an? (\w+) {relation} an? (\w+)",
        lambda match: f"a {one.format(match[1])} and a {other.format(match[2])}",
        prompt,
    )


def reply(text, seed):
    lines = (line.partition(": ") for line in text.splitlines())
    fields = {name: json.loads(value) for name, colon, value in lines if colon}
    prompt = fields["Prompt"]
    if "Found" in fields:
        for relation in _APART:
            if any(re.search(f"“[^”]* {relation} ", found) for found in fields["Found"]):
                prompt = spelt_out(prompt, relation)
        return {"prompt": prompt}
    if "Show" in fields:
        return {"prompt": ", ".join([prompt, *fields["Show"]])}
    if not text.endswith('"'):  # POET asks what to vary.
        choices = {**TRAITS, "background": list(BACKGROUNDS)}
        varied = random.Random(seed).sample(list(choices), 3)
        traits = [
            {"trait": f"usual {name}", "group": "attribute", "alternatives": choices[name]}
            for name in varied
        ]
        return {"traits": traits}
    return {"checks": re.split(r" and | in the ", prompt)[:-1]}


def server_script(body):
    return completion(json.dumps(reply(body["messages"][-1]["content"], body["seed"])))
