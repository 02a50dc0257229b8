"""Each bundled workflow as a template, and against its API twin and the live schemas."""

import io
import json
import re
import urllib.request

import pytest
from PIL import Image
from playwright.sync_api import expect

from prompt_atelier.core.presets import DEFAULT
from scripts.environment import ROOT
from testbed.graphs import WORKFLOWS, our_nodes
from tests.support.canvas import (
    Canvas,
    assert_nodes_stand_apart_in_titled_groups,
    every_node,
    shipped,
)

every_workflow = pytest.mark.parametrize("name", WORKFLOWS)


@pytest.fixture(scope="module")
def canvas(browser, host):
    with browser.new_context(viewport={"width": 1920, "height": 1080}) as context:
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
    # The twin has no subgraphs, so its ids are the last parts of these.
    assert json.loads(re.sub(r'"\d+:(\d+)"', r'"\1"', json.dumps(canvas.api_form()))) == twin
    loaded = {int(node["id"]): node for node in every_node(canvas.saved())}
    for node in (node for node in every_node(saved) if node["type"] in schemas):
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
def test_it_agrees_with_its_api_twin_and_the_schemas_and_opens_readable(canvas, name):
    assert_agreement(canvas, *(json.loads(shipped(each)) for each in (name, f"api/{name}")))
    assert_nodes_stand_apart_in_titled_groups(canvas.saved())
    # As a template opens: with all of it in view.
    canvas.page.evaluate("() => app.extensionManager.command.execute('Comfy.Canvas.FitView')")
    canvas.screenshot(f"template-{name}")
    scale, is_blank = canvas.page.evaluate("() => [app.canvas.ds.scale, app.canvas.low_quality]")
    assert scale > 0.62 and not is_blank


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
def test_the_note_links_to_every_model(name):
    nodes = every_node(json.loads(shipped(name)))
    [[note]] = [node["widgets_values"] for node in nodes if node["type"] == "MarkdownNote"]
    values = [value for node in nodes for value in node.get("widgets_values") or []]
    wanted = {f"https://huggingface.co/{m}" for m in vars(DEFAULT).values() if m in values}
    for node in (
        node for node in nodes if re.search("(Checkpoint|UNET|CLIP|VAE)Loader", node["type"])
    ):
        [model] = node["properties"]["models"]
        assert model["name"] == node["widgets_values"][0]
        wanted.add(model["url"])
    assert wanted and set(re.findall(r"\]\((https:.*?)\)", note)) == wanted


def test_every_workflow_is_among_the_templates_with_a_thumbnail(canvas, host):
    assert sorted(host.call("/workflow_templates")["Prompt Atelier"]) == WORKFLOWS
    for name in WORKFLOWS:
        address = f"{host.url}/api/workflow_templates/Prompt%20Atelier/{name}.jpg"
        with urllib.request.urlopen(address) as response:
            assert Image.open(io.BytesIO(response.read())).size == (512, 512)
    page = canvas.page
    page.evaluate("() => { app.extensionManager.command.execute('Comfy.BrowseTemplates') }")
    page.get_by_role("dialog").get_by_text("Prompt Atelier").first.click()
    for name in WORKFLOWS:
        expect(page.get_by_role("dialog").get_by_text(name, exact=True).first).to_be_attached()
    page.wait_for_function("() => [...document.images].some((each) => each.naturalWidth == 512)")
    canvas.screenshot("templates")
    page.get_by_role("dialog").get_by_text("check_pictures", exact=True).first.click()
    page.wait_for_function("() => app.graph.nodes.some((node) => node.type == 'AtelierCheck')")


def test_each_blueprint_can_be_added_from_the_node_list(canvas):
    names = [path.stem for path in (ROOT / "subgraphs").iterdir()]
    listed = canvas.host.call("/global_subgraphs")
    for name in names:
        [key] = [key for key, each in listed.items() if each["name"] == name]
        canvas.load(canvas.host.call(f"/global_subgraphs/{key}")["data"])
        [node] = canvas.page.evaluate(
            "() => app.graph.nodes.map((n) => [n.title, n.widgets.length])"
        )
        assert node[0] == name and node[1] > 3
    assert len(names) == 5


@every_workflow
def test_no_template_trades_results_for_speed_by_pruning(name):
    nodes = json.loads(shipped(f"api/{name}")).values()
    assert not any(node["inputs"].get("prune") for node in nodes)


@every_workflow
def test_a_form_names_widgets_and_outputs_that_exist(name):
    saved = json.loads(shipped(name))
    nodes, form = {str(n["id"]): n for n in saved["nodes"]}, saved["extra"].get("linearData", {})
    for node, widget in form.get("inputs", ()):
        [socket] = [each for each in nodes[node]["inputs"] if each["name"] == widget]
        assert "widget" in socket and socket["link"] is None
    assert all(re.search("Save|Preview", nodes[each]["type"]) for each in form.get("outputs", ()))


def test_a_template_opens_as_a_form_where_the_host_has_app_mode(canvas):
    canvas.load(shipped("check_and_retry"))
    commands = canvas.page.evaluate("() => app.extensionManager.command.commands.map((c) => c.id)")
    frontend = canvas.page.evaluate("() => window.__COMFYUI_FRONTEND_VERSION__")
    if "Comfy.ToggleLinear" not in commands or int(frontend.split(".")[1]) < 41:
        pytest.skip("This ComfyUI has no App Mode.")
    toggle = "() => app.extensionManager.command.execute('Comfy.ToggleLinear')"
    canvas.page.evaluate(toggle)
    canvas.screenshot("app-mode")
    boxes = canvas.page.get_by_test_id("linear-widgets").first.locator("textarea")
    expect(boxes.first).to_have_value(re.compile("three apples"))
    canvas.page.evaluate(toggle)
