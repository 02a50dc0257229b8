"""Each bundled workflow as a template, and against its API twin and the live schemas."""

import io
import json
import re
import urllib.request

import pytest
from PIL import Image
from playwright.sync_api import expect

from prompt_atelier.core.presets import DEFAULT
from testbed.graphs import WORKFLOWS, our_nodes
from tests.support.canvas import Canvas, shipped

TITLE_BAR = 30
every_workflow = pytest.mark.parametrize("name", WORKFLOWS)


@pytest.fixture(scope="module")
def canvas(browser, host):
    with browser.new_context(viewport={"width": 1920, "height": 1000}) as context:
        canvas = Canvas(host, context.new_page())
        canvas.open(shipped("poet"), **{"Comfy.Workflow.ShowMissingModelsWarning": False})
        yield canvas


def slots(node):
    inputs = [(each["name"], each["type"]) for each in node["inputs"]]
    outputs = [(each["name"], each["type"]) for each in node["outputs"]]
    return sorted(inputs), outputs, node.get("widgets_values", [])


def assert_agreement(canvas, saved, twin):
    """The frontend fills a saved node's gaps from the live schema, so they show as changes."""
    schemas = our_nodes(canvas.host)
    canvas.load(json.dumps(saved))
    assert canvas.api_form() == twin
    loaded = {int(node["id"]): node for node in canvas.saved()["nodes"]}
    for node in (node for node in saved["nodes"] if node["type"] in schemas):
        schema = schemas[node["type"]]
        assert slots(node) == slots(loaded[node["id"]]), node["type"]
        assert slots(node)[1] == list(zip(schema["output_name"], schema["output"], strict=True))
        required, given = schema["input"]["required"], twin[str(node["id"])]["inputs"]
        known = required | schema["input"].get("optional", {})
        assert required.keys() <= given.keys() <= known.keys(), node["type"]
        for name, value in given.items():
            options = known[name][1]
            if isinstance(value, int | float):
                assert options.get("min", value) <= value <= options.get("max", value), name
            elif isinstance(value, str):
                assert value in options.get("options", [value]), name


@every_workflow
def test_the_canvas_file_its_api_twin_and_the_schemas_agree(canvas, name):
    assert_agreement(canvas, *(json.loads(shipped(each)) for each in (name, f"api/{name}")))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda node, twin: twin.update(keep=3),
        lambda node, twin: node["widgets_values"].pop(),
        lambda node, twin: node["outputs"].pop(),
        lambda node, twin: node["outputs"][0].update(name="renamed"),
        lambda node, twin: (node["widgets_values"].__setitem__(-1, 9), twin.update(temperature=9)),
    ],
    ids=["twin", "missing widget", "missing output", "renamed output", "out of range"],
)
def test_a_disagreement_is_noticed(canvas, spoil):
    saved, twin = json.loads(shipped("poet")), json.loads(shipped("api/poet"))
    spoil(next(node for node in saved["nodes"] if node["id"] == 8), twin["8"]["inputs"])
    with pytest.raises(AssertionError):
        assert_agreement(canvas, saved, twin)


@every_workflow
def test_nodes_stand_apart_in_titled_groups(canvas, name):
    canvas.load(shipped(name))
    canvas.screenshot(f"template-{name}")
    saved = canvas.saved()
    groups = [group["bounding"] for group in saved["groups"] if group["title"].strip()]
    boxes = [(node["type"], *node["pos"], *node["size"]) for node in saved["nodes"]]
    for index, (kind, x, y, w, h) in enumerate(boxes):
        inside = (a <= x <= a + c - w and b + TITLE_BAR <= y <= b + d - h for a, b, c, d in groups)
        assert kind == "MarkdownNote" or any(inside), kind
        for other, x2, y2, w2, h2 in boxes[:index]:
            is_beside = x + w <= x2 or x2 + w2 <= x
            assert is_beside or y + h + TITLE_BAR <= y2 or y2 + h2 + TITLE_BAR <= y, (kind, other)


@every_workflow
def test_the_note_links_to_every_model(name):
    nodes = json.loads(shipped(name))["nodes"]
    [[note]] = [node["widgets_values"] for node in nodes if node["type"] == "MarkdownNote"]
    values = [value for node in nodes for value in node.get("widgets_values", [])]
    wanted = {f"https://huggingface.co/{m}" for m in vars(DEFAULT).values() if m in values}
    for node in (node for node in nodes if node["type"] == "CheckpointLoaderSimple"):
        [model] = node["properties"]["models"]
        assert [model["name"]] == node["widgets_values"]
        wanted.add(model["url"])
    assert wanted and set(re.findall(r"\]\((https:.*?)\)", note)) == wanted


def test_every_workflow_is_among_the_templates_with_a_thumbnail(canvas, host):
    assert sorted(host.call("/workflow_templates")["prompt-atelier"]) == WORKFLOWS
    for name in WORKFLOWS:
        address = f"{host.url}/api/workflow_templates/prompt-atelier/{name}.jpg"
        with urllib.request.urlopen(address) as response:
            assert Image.open(io.BytesIO(response.read())).size == (512, 512)
    page = canvas.page
    page.evaluate("() => { app.extensionManager.command.execute('Comfy.BrowseTemplates') }")
    page.get_by_role("dialog").get_by_text("prompt-atelier").first.click()
    for name in WORKFLOWS:
        expect(page.get_by_role("dialog").get_by_text(name, exact=True).first).to_be_attached()
    page.wait_for_function("() => [...document.images].some((each) => each.naturalWidth == 512)")
    canvas.screenshot("templates")
    page.keyboard.press("Escape")
