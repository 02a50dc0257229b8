import csv
import json
import random

import pytest
from PIL import Image

from testbed.chat_server import completion
from testbed.tiny_models import save_pipeline
from testbed.world.people import World

WORLD = World(1)
WANTED = ", ".join(WORLD.person(random.Random(0)).values())
CASES = {"icon": {"short_description": "an app icon", "long_description": f"An icon: {WANTED}."}}
QUICK = ["--llm=open:any", "--runs=1", "--intents=16"]


def script(body):
    """Also plays a user who knows `WANTED`, and a judge who says yes to every second seed."""
    content = body["messages"][-1]["content"]
    text = content if isinstance(content, str) else " ".join(p.get("text", "") for p in content)
    if "Which option" in text:
        options = json.loads(text.partition("Options: ")[2].splitlines()[0])
        pick = next(option for option in options if option in WANTED)
        return completion(json.dumps({"thought": "A SECRET thought.", "pick": pick}))
    if "Does the picture" in text:
        return completion(json.dumps({"shown": "yes" if body["seed"] % 2 else "no"}))
    if "Improve" in text:
        return completion(json.dumps({"prompt": "A fine app icon."}))
    return WORLD.server_script(body)


@pytest.fixture(autouse=True)
def cases(tmp_path, server):
    server.script = script
    (tmp_path / "cases.json").write_text(json.dumps(CASES), "utf-8-sig")


def test_asking_raises_alignment_and_the_table_and_plot_are_saved(command, server, tmp_path):
    status, out, _ = command("evaluate", "ape", "cases.json", *QUICK, "--rounds=3", "--json")
    means = {
        (row["method"], row["round"]): row["mean"] for row in map(json.loads, out.splitlines())
    }
    assert status == 0
    assert means["unoptimised", 3] == means["ours", 0]
    assert means["ours", 3] > means["paper", 3] > means["rewrite", 3]
    assert means["in_context", 3] > means["in_context", 0]
    assert "SECRET" not in json.dumps(server.requests)
    with (tmp_path / "evaluations/ape/alignment.csv").open() as file:
        assert len(list(csv.DictReader(file))) == len(means) == 5 * 4
    assert Image.open(tmp_path / "evaluations/ape/alignment.png").width > 500


def test_the_vision_user_sees_pictures_and_never_the_description(command, server, tmp_path):
    flags = [f"--render={save_pipeline(tmp_path / 'sd', 'SD15')}", "--steps=1", "--vqa-samples=4"]
    status, out, _ = command(
        "evaluate", "ape", "cases.json", *QUICK, "--rounds=1", "--user=vision", *flags
    )
    assert status == 0
    assert all(f"| {measure}" in out for measure in ("text-text", "image-image", "text-image"))
    asked = [text for text in map(json.dumps, server.requests) if "Which option" in text]
    assert asked and all(text.count("data:image") > 2 and WANTED not in text for text in asked)


@pytest.mark.parametrize(
    ("text", "flag", "message"),
    [
        ("{", "--json", "cannot be read as JSON"),
        ('[{"short_description": "a"}]', "--json", "case 0.long_description"),
        (json.dumps(CASES), "--user=vision", "needs each case's picture"),
    ],
)
def test_bad_cases_are_refused(command, tmp_path, text, flag, message):
    (tmp_path / "cases.json").write_text(text)
    status, _, err = command("evaluate", "ape", "cases.json", flag)
    assert (status, message in err) == (1, True)
