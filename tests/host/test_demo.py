import os
import re
import subprocess
import sys

import pytest
from PIL import Image

from prompt_atelier.backends.store import find_model
from prompt_atelier.core.presets import SMALL
from scripts.demo import PAINTER, PAINTER_FILE
from scripts.environment import ROOT
from testbed.graphs import node
from testbed.hub import Hub

AS_ON_A_TERMINAL = {"TQDM_POSITION": "-1", "HF_HUB_DISABLE_PROGRESS_BARS": "0"}


@pytest.fixture
def demo(tmp_path, runtime):
    for name in (
        SMALL.language_model,
        SMALL.emotion_model,
        SMALL.entity_model,
        SMALL.text_embedder,
    ):
        find_model(name, runtime)

    def demo(hub, *arguments):
        command = [sys.executable, "-X", "utf8", ROOT / "scripts/dev.py", "demo", *arguments]
        variables = os.environ | {"HF_ENDPOINT": hub.url} | AS_ON_A_TERMINAL
        run = subprocess.run(
            [*command, f"--folder={tmp_path}"], capture_output=True, encoding="utf-8", env=variables
        )
        assert run.returncode == 0, run.stderr
        assert Image.open(re.search(r"^Saved (.+)$", run.stdout, re.MULTILINE)[1]).width > 700
        return run

    return demo


def test_where_the_checkpoint_is_refused_the_demo_says_so_and_sets_the_page_with_text(demo):
    with Hub() as hub:
        out = demo(hub).stdout
    assert (
        out.count("by round: ") == 4 and "fox (panels" in out.partition("Cast and style")[2].lower()
    )
    assert "(HTTP 403). The page will be set with text" in out


def test_the_demo_downloads_a_full_size_checkpoint_and_paints_the_users_poem(demo, host, tmp_path):
    parts = {name: ["full", place] for place, name in enumerate(["model", "clip", "vae"])}
    save = node("CheckpointSave", **parts, filename_prefix="full")
    host.run({"full": node("FullSizeCheckpoint", dtype="float16"), "save": save})
    host.call("/free", {"free_memory": True})
    [file] = (host.base / "output").glob("full_*.safetensors")
    assert file.stat().st_size == pytest.approx(2_133_804_992, rel=0.002)  # As published.
    poem = tmp_path / "poem.txt"
    poem.write_text("A heron waits beside the weir,\nand the grey river waits with her.")

    with Hub(PAINTER, {PAINTER_FILE: file}) as hub:
        run = demo(hub, poem)
    assert "100%" in run.stderr and "the weir" in run.stdout and "text only" not in run.stdout
    [panel] = (tmp_path / "output").rglob("panel*.png")
    assert Image.open(panel).size == (512, 384) and Image.open(panel).entropy() > 4
    for each in (file, *tmp_path.rglob("*.safetensors")):
        each.unlink()
