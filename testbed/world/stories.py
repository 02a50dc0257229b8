"""Stories painted by the trained painter in a real ComfyUI, and read back."""

import random
from itertools import combinations
from statistics import fmean
from typing import Any

import torch

from prompt_atelier.attention.settings import AttentionSettings
from scripts.host import Host
from testbed.graphs import node, sampling
from testbed.world.painter import SIDE, TRAITS, read_traits


def measure_story(host: Host, seed: int, **settings: Any) -> dict[str, float]:
    draw = random.Random(seed)
    shape, places = draw.choice(TRAITS["shape"]), draw.sample(TRAITS["background"], 6)
    values = AttentionSettings(**settings).model_dump()
    patch = node("ConsistentSelfAttentionPatch", model=["tiny", 0], seed=seed, **values)
    graph = sampling(
        "", [f"a {shape} in the {place}" for place in places], patch, seed=seed, steps=20, cfg=3
    )
    graph["tiny"] = node("WorldPainter")
    graph["empty"]["inputs"].update(width=8 * SIDE, height=8 * SIDE)
    panels = read_traits(torch.tensor(host.run(graph)["out"]["values"]))
    pairs = list(combinations(panels, 2))
    return {
        "colour_agrees": fmean(one["colour"] == other["colour"] for one, other in pairs),
        "size_agrees": fmean(one["size"] == other["size"] for one, other in pairs),
        "shape_as_asked": fmean(panel["shape"] == shape for panel in panels),
        "background_as_asked": fmean(
            p["background"] == place for p, place in zip(panels, places, strict=True)
        ),
    }
