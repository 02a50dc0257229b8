import re

from scripts.environment import MODELS, ROOT
from scripts.workflows import with_small_models


def examples():
    page = (ROOT / "docs/headless.md").read_text(encoding="utf-8")
    return re.findall(r"```python\n(.*?)```", page, re.DOTALL)


def test_the_api_client_prints_a_prompt(host, server, tmp_path, monkeypatch, capsys):
    workflow = (ROOT / "workflows/api/poem_prompts.json").read_text(encoding="utf-8")
    (tmp_path / "workflows/api").mkdir(parents=True)
    runnable = with_small_models(workflow).replace('"local"', '"open"')
    (tmp_path / "workflows/api/poem_prompts.json").write_text(runnable, encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    exec(examples()[0].replace("http://127.0.0.1:8188", host.url), {})
    assert capsys.readouterr().out.startswith("Ink and wash")


def test_the_python_example_prints_a_prompt(monkeypatch, capsys):
    monkeypatch.setenv("PROMPT_ATELIER_MODELS", str(MODELS))
    exec(examples()[1], {})
    assert capsys.readouterr().out.startswith("Charcoal. ")


def test_every_node_has_a_help_page_and_a_tooltip_on_every_socket(host):
    nodes = host.call("/object_info").values()
    ours = [node for node in nodes if node["python_module"].endswith("prompt-atelier")]
    assert {node["name"] for node in ours} == {page.stem for page in (ROOT / "web/docs").iterdir()}
    for node in ours:
        inputs = node["input"]["required"] | node["input"].get("optional", {})
        assert all(options.get("tooltip") for _, options in inputs.values()), node["name"]
        assert all(node["output_tooltips"]), node["name"]
