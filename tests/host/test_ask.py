"""Ask Me through the API, with no browser."""

import io
import json
import urllib.parse
import urllib.request

import pytest
from PIL import Image

from scripts.host import RunError
from scripts.workflows import inputs
from testbed.every_writer import script
from testbed.graphs import bundled, node, report
from testbed.world.people import World


class Client:
    def __init__(self, host, workflow):
        self.host, self.workflow = host, workflow
        self.post("")

    def post(self, session):
        inputs(self.workflow, "EntropyQuery")["session"] = session and json.dumps(session)
        outputs = self.outputs = self.host.run(self.workflow)
        self.turn = report(self.workflow, outputs, "EntropyQuery")
        self.saved = outputs.get("10", {}).get("images", [])
        return self.turn["question"]

    def move(self, **move):
        return self.post(self.turn["session"] | {"move": move})

    def undo(self):
        return self.post(self.turn["session"] | {"turns": self.turn["session"]["turns"][:-1]})

    def previews(self):
        for option in self.turn["question"]["options"]:
            address = f"{self.host.url}/view?{urllib.parse.urlencode(option['image'])}"
            with urllib.request.urlopen(address) as response:
                yield Image.open(io.BytesIO(response.read()))


def test_the_whole_conversation_runs_headless_and_undo_renders_nothing(host, server):
    def batches():
        return (host.base / "log.txt").read_text().count("asking samples")

    server.script, workflow = World(1).server_script, bundled("ask_me")
    workflow["count"] = node("ScarceMemory", model=["1", 0], most=99, tag="asking")
    inputs(workflow, "AtelierRenderer")["model"] = ["count", 0]
    client = Client(host, workflow)
    pictures = list(client.previews())
    assert len({each.tobytes() for each in pictures}) == len(client.turn["question"]["options"])
    assert {each.size for each in pictures} == {(96, 64)}

    answers = []
    for _ in range(2):
        answers.append(client.turn["question"]["options"][1]["label"])
        third = client.move(answer=answers[-1])
        assert not client.saved
    assert client.move(skip=True)["feature"] != third["feature"]
    before = batches(), len(server.requests)
    assert client.undo() == third
    assert (batches(), len(server.requests)) == before
    assert before[0] >= 4

    answers += [third["options"][0]["label"], "{a|b} (moon:1.4)"]
    client.move(answer=answers[-2])
    client.move(answer=answers[-1])
    assert client.move(generate=True) is None
    assert all(answer in client.turn["outcome"]["prompt"] for answer in answers)
    assert host.saved(client.saved[0]).is_file()
    assert "SD15" in client.turn["session"]["guidelines"]


def test_the_session_alone_carries_on_once_the_host_has_forgotten_everything(host, server):
    server.script = World(2).server_script
    client = Client(host, bundled("ask_me"))
    asked = client.move(answer="in my own words")
    host.call("/free", {"unload_models": True, "free_memory": True})
    for file in (host.base / "temp/atelier").iterdir():
        file.unlink()
    server.reset(lambda body: (400, {"error": "no call was expected"}))
    client.workflow = bundled("ask_me")
    again = client.post(client.turn["session"])
    assert [o["prompt"] for o in again["options"]] == [o["prompt"] for o in asked["options"]]
    assert len(list(client.previews())) == len(asked["options"])


def test_with_no_renderer_it_asks_in_words_and_an_empty_idea_is_refused(host, server):
    server.script, workflow = World(3).server_script, bundled("ask_me")
    del inputs(workflow, "EntropyQuery")["renderer"]
    options = Client(host, workflow).turn["question"]["options"]
    assert all(option["label"] and option["image"] is None for option in options)
    inputs(workflow, "EntropyQuery")["prompt"] = " \n"
    with pytest.raises(RunError, match="The prompt is empty"):
        Client(host, workflow)


def test_the_chained_workflow_explores_only_once_the_questions_are_over(host, server):
    server.script, workflow = script, bundled("ask_then_explore")
    inputs(workflow, "AtelierRender")["count"] = 2
    inputs(workflow, "HomogeneityExpand").update(candidates=3, keep=2)
    client = Client(host, workflow)
    assert client.turn["question"] and not client.saved
    client.move(answer="linocut", generate=True)
    expansion = report(workflow, client.outputs, "HomogeneityExpand")
    assert expansion["prompt"] == client.turn["outcome"]["prompt"]
    assert any(each.endswith(": linocut") for each in expansion["locked"])
    assert all("linocut" in each["prompt"] for each in expansion["kept"])
    assert len(client.saved) == 2
