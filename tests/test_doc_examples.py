"""The docs' commands and sample files, with small models in place of the large ones."""

import json
import re
import shlex
from pathlib import Path

import pytest
import transformers

from prompt_atelier.backends.endpoints import load_endpoints
from prompt_atelier.backends.store import find_model
from prompt_atelier.methods.poemtale.cast import read_cast
from prompt_atelier.methods.poet.profile import read_profile
from scripts.environment import ROOT
from testbed.chat_server import completion
from testbed.every_writer import script
from testbed.samples import STANZAS, WORLD_CLIP
from testbed.tiny_models import save_pipeline, save_trained
from testbed.world.sizes import BlockFinder, blocks, save_attempts

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("web/docs/*.md")])
PAINTER, MODELS = "stabilityai/stable-diffusion-xl-base-1.0", "ComfyUI/models/atelier"
WRITER, CLIP = "--llm=open:a", [f"--models={WORLD_CLIP.parent}", "--embedder=clip"]
# What each command gets on top of the docs' own flags.
QUICK = {
    "storyboard": [WRITER, "--steps=1", "--max-rounds=1"],
    "invert": [*CLIP, "--search-steps=1", "--no-polish"],
    "expand": [*CLIP, WRITER, "--search-steps=1", "--no-polish", "--steps=1", "--candidates=10"],
    "rewrite": [WRITER],
    "dataset": [WRITER, "--steps=1", "--limit=1", "--candidates=2"],
    "train": ["--base-model=tiny", "--epochs=1"],
    "evaluate ape": [WRITER, "--rounds=1", "--runs=1"],
    "evaluate poemtale": [WRITER, CLIP[0], "--judge=clip", "--captioner=open:a", "--steps=1"],
    "evaluate rewrites": ["--limit=1", "--steps=1", "--candidates=2", "--budget=1"],
}


def fenced(page, language=""):
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    return [text for kind, text in blocks if kind == language]


def commands(page):
    lines = (line for block in fenced(page, "sh") for line in block.splitlines())
    return [shlex.split(line)[1:] for line in lines if line.startswith("prompt-atelier ")]


def answer(body):
    if "Caption this" in (text := json.dumps(body)):
        return completion('{"caption": "A red star."}')
    if "Which option" in text:
        return completion('{"thought": "None fits.", "pick": "other", "own_words": "linocut"}')
    return completion('{"prompt": "A fine icon."}') if "Improve the" in text else script(body)


@pytest.fixture
def studio(command, server, runtime, monkeypatch, tmp_path):
    """The files that the docs name. Coloured blocks stand in for objects that DETR cannot know."""
    server.script = answer
    for loader in ("load_detector", "load_segmenter"):
        monkeypatch.setattr(f"prompt_atelier.backends.vision.{loader}", lambda *_: BlockFinder())
    table = "image,small,big,label\npictures/1.png,button,walrus,true"
    case = {"short_description": "an app icon", "long_description": "An amber app icon."}
    files = dict.fromkeys(["poem.txt", "poems/one.txt", "poems/two.txt"], "\n\n".join(STANZAS[:2]))
    files |= {"pictures.csv": table, "labels.csv": table, "cases.json": json.dumps([case])}
    files["checks.csv"] = "image,checks\npictures/1.png,a button; no kite"
    for name, text in (files | {"cast.txt": "Style: ink"}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text, "utf-8")
    (tmp_path / "pictures").mkdir()
    blocks(200, 100).save(tmp_path / "pictures/1.png")
    save_attempts(tmp_path / "data", 40)
    save_pipeline(tmp_path / PAINTER, "SDXL")
    gpt2 = transformers.AutoTokenizer.from_pretrained(find_model("openai-community/gpt2", runtime))
    save_trained(tmp_path / MODELS / "tiny", gpt2, "rewriter")


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda p: p.stem)
def test_the_commands_run_in_order(page, command, studio):
    for words in commands(page):
        name = " ".join(words[: 1 + (words[0] == "evaluate")])
        words = [each for word in words for each in ("*" in word and Path().glob(word)) or [word]]
        status, out, err = command(*words, *QUICK.get(name, ()))
        assert (status, bool(out)) == (0, True), (words, err)


def test_the_sample_cast_profile_and_endpoint_can_be_read(monkeypatch, tmp_path):
    for name in ("MSPRRefine", "AtelierScenes"):
        assert len(read_cast(*fenced(ROOT / f"web/docs/{name}.md")).characters) == 2
    [profile] = fenced(ROOT / "web/docs/HomogeneityExpand.md")
    assert read_profile(profile).text() == profile.strip()
    (tmp_path / "endpoints.toml").write_text(*fenced(ROOT / "docs/models.md", "toml"))
    monkeypatch.setenv("PROMPT_ATELIER_ENDPOINTS", str(tmp_path / "endpoints.toml"))
    assert load_endpoints()["studio"].api_key_env == "STUDIO_KEY"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
