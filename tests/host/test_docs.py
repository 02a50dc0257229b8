import json
import re

import pytest

from scripts.environment import MODELS, ROOT
from testbed.graphs import bundled
from testbed.world.people import World


def examples(name="headless"):
    page = (ROOT / f"docs/{name}.md").read_text(encoding="utf-8")
    return re.findall(r"```python\n(.*?)```", page, re.DOTALL)


@pytest.fixture
def run_client(host, server, tmp_path, monkeypatch, capsys):
    def run_client(page, name):
        (tmp_path / "workflows/api").mkdir(parents=True)
        (tmp_path / f"workflows/api/{name}.json").write_text(json.dumps(bundled(name)))
        monkeypatch.chdir(tmp_path)
        exec(examples(page)[0].replace("http://127.0.0.1:8188", host.url), {})
        return capsys.readouterr().out

    return run_client


def test_the_api_client_prints_a_prompt(run_client):
    assert run_client("headless", "poem_prompts").startswith("Ink and wash")


def test_the_question_client_answers_until_it_has_a_prompt(run_client, server, monkeypatch):
    server.script, typed = World(1).server_script, iter(["linocut", ""])
    monkeypatch.setattr("builtins.input", lambda question: next(typed, "1"))
    *questions, prompt = run_client("ape", "ask_me").splitlines()
    assert "/view?filename=" in questions[0]
    assert prompt.startswith("A picture of a poster for a night market") and "linocut" in prompt


def test_the_python_example_prints_a_prompt(monkeypatch, capsys):
    monkeypatch.setenv("PROMPT_ATELIER_MODELS", str(MODELS))
    exec(examples()[1], {})
    assert capsys.readouterr().out.startswith("Charcoal. ")
