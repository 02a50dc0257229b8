"""What the tests of the attention patch share."""

import torch

from testbed.graphs import node

PATCH = "ConsistentSelfAttentionPatch"
PROMPTS = ["a fox", "an owl at night", "a long road " * 90, "a boat"]


def patch(kind=PATCH, model="tiny", **settings):
    defaults = {"rate": 0.5, "references": 2, "start": 0.25, "seed": 9}
    return node(kind, model=[model, 0], **defaults | settings)


def values(host, graph):
    return torch.tensor(host.run(graph)["out"]["values"])


def distance(a, b):
    return float((a - b).norm() / b.norm())
