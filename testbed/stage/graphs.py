"""API graphs on the trained painters, and the ComfyUI that runs them."""

import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

from scripts.host import running_host
from testbed.chat_server import ChatServer
from testbed.graphs import node
from testbed.stand_ins import install_stand_ins

from .writer import server_script

FAMILIES = ("SD15", "Flux")
SAMPLING = {
    family: {"steps": 20, "cfg": cfg, "sampler_name": "euler", "scheduler": "simple"}
    for family, cfg in zip(FAMILIES, (3, 5), strict=True)
}


@contextmanager
def stage_host():
    """With the scripted language model at the endpoint "open"."""
    with tempfile.TemporaryDirectory() as folder, ChatServer(server_script) as server:
        base = Path(folder)
        install_stand_ins(base)
        (base / "endpoints.toml").write_text(f'[open]\nbase_url = "{server.url}"\n')
        variables = {"PROMPT_ATELIER_ENDPOINTS": str(base / "endpoints.toml")}
        with running_host(base, variables=variables, log_file=base / "log.txt") as host:
            yield host


def studio(family, **sampling):
    """A "renderer" with no pictures in its memory, the "judges", and the scripted "writer"."""
    parts = {"model": ["counted", 0], "clip": ["painter", 1], "vae": ["painter", 2]}
    # This painter's text encoder reads no word of that negative prompt.
    fresh = {"width": 64, "height": 64, "guidance": 1, "negative": f"x{uuid.uuid4().hex}"}
    return {
        "painter": node("StagePainter", ckpt_name=family),
        "counted": node("CountCalls", model=["painter", 0]),
        "renderer": node("AtelierRenderer", **parts, **fresh, **SAMPLING[family] | sampling),
        "judges": node("StageJudges"),
        "writer": node("AtelierLanguageModel", endpoint="open", model="stage", keep_loaded=False),
    }


def passes_through_the_model(host, graph):
    """Since the last call. `graph`'s loaders go along, so that the host keeps them."""
    kept = {key: graph[key] for key in ("painter", "counted", "judges") if key in graph}
    shown = {"calls": node("ShowCalls", nonce=uuid.uuid4().hex)}
    return host.run(kept | shown)["calls"]["pictures"][0]


def retry(prompt, checks, seed, budget=8, rewrites=False, prune=False):
    own = {"prompt": prompt, "checks": checks, "seed": seed, "budget": budget, "prune": prune}
    writer = {"language_model": ["writer", 0]} if rewrites else {}
    return node("AtelierRetry", renderer=["renderer", 0], detector=["judges", 0], **own, **writer)
