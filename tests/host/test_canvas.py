"""The bundled workflows in Chromium. Screenshots are left in .dev/screenshots."""

import json
import re

import pytest
from playwright.sync_api import expect, sync_playwright

from scripts.environment import ROOT, WORK, find_browser
from scripts.workflows import with_small_models
from tests.support.graphs import bundled

# The host's own: files that a new user lacks, and its look-ups on the web, which it blocks itself.
HOST_NOISE = re.compile(r"/api/userdata|/user\.css|/templates/|https://.*Content Security Policy")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_browser(), args=["--disable-quic"])


class Canvas:
    def __init__(self, host, page):
        self.host, self.page, self.errors = host, page, []
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("console", self._note)
        page.route(lambda url: not url.startswith(host.url), lambda route: route.fulfill(json=[]))

    def _note(self, message):
        text = f"{message.text} {message.location['url']}"
        if message.type == "error" and not HOST_NOISE.search(text):
            self.errors.append(text)

    def open(self, text, **settings):
        usual = {"Comfy.VueNodes.Enabled": False, "Comfy.ColorPalette": "dark"}
        self.host.call("/settings", {"Comfy.TutorialCompleted": True, **usual, **settings})
        self.page.goto(self.host.url)
        self.page.wait_for_function("() => window.app?.extensionManager?.workflow.activeWorkflow")
        self.page.wait_for_load_state("networkidle")
        # The frontend logs faults of its own as it starts. From here on, every error counts.
        self.errors[:] = [error for error in self.errors if "atelier" in error.lower()]
        self.load(text)

    def load(self, text):
        self.page.evaluate("() => app.graph.clear()")
        file = {"name": "poem.json", "mimeType": "application/json", "buffer": text.encode()}
        self.page.set_input_files("#comfy-file-input", file)
        self.page.wait_for_function("() => app.graph.nodes.some(n => n.type == 'EPESegment')")

    def set(self, node_type, **values):
        self.page.evaluate(
            """([type, values]) => {
                for (const widget of app.graph.nodes.find((node) => node.type == type).widgets)
                    if (widget.name in values) {
                        widget.value = values[widget.name];
                        widget.callback?.(widget.value);
                    }
            }""",
            [node_type, values],
        )

    def api_form(self):
        exported = self.page.evaluate("async () => (await app.graphToPrompt()).output")
        return {
            key: {k: node[k] for k in ("class_type", "inputs")} for key, node in exported.items()
        }

    def run(self):
        with self.page.expect_response("**/prompt") as response:
            self.page.get_by_test_id("queue-button").get_by_text("Run").click()
        entry = self.host.wait(response.value.json()["prompt_id"])
        assert entry["status"]["status_str"] == "success", entry["status"]["messages"][-1]
        return entry["outputs"]

    def screenshot(self, name):
        self.page.mouse.move(0, 0)
        self.page.wait_for_timeout(1000)
        self.page.screenshot(path=WORK / "screenshots" / f"{name}.png")


@pytest.fixture
def canvas(browser, host, server):
    with browser.new_context(viewport={"width": 1920, "height": 1000}) as context:
        yield Canvas(host, context.new_page())


def shipped(name):
    return (ROOT / "workflows" / f"{name}.json").read_text(encoding="utf-8")


def open_runnable(canvas, name, **settings):
    workflow = json.loads(with_small_models(shipped(name)))
    for node in workflow["nodes"]:
        if node["type"] == "CheckpointLoaderSimple":
            node.update(type="TinyCheckpoint", widgets_values=["SDXL"], properties={})
    canvas.open(json.dumps(workflow), **settings)
    for node in bundled(name).values():
        if node["class_type"] in ("AtelierLanguageModel", "EmptyLatentImage", "KSampler"):
            plain = {k: v for k, v in node["inputs"].items() if not isinstance(v, list)}
            canvas.set(node["class_type"], **plain)


@pytest.mark.parametrize("name", ["poem_storyboard", "poem_prompts"])
def test_a_canvas_workflow_equals_its_api_twin_and_no_nodes_overlap(canvas, name):
    canvas.open(shipped(name))
    assert canvas.api_form() == json.loads(shipped(f"api/{name}"))
    boxes = canvas.page.evaluate("() => app.graph.nodes.map((n) => [n.type, ...n.pos, ...n.size])")
    title_bar = 30
    for i, (a, x, y, w, h) in enumerate(boxes):
        for b, x2, y2, w2, h2 in boxes[:i]:
            apart = (
                x + w <= x2 or x2 + w2 <= x or y + h + title_bar <= y2 or y2 + h2 + title_bar <= y
            )
            assert apart, (a, b)


@pytest.mark.parametrize("nodes_2", [False, True], ids=["classic", "nodes 2.0"])
def test_the_full_workflow_runs_and_shows_its_results(canvas, nodes_2):
    open_runnable(canvas, "poem_storyboard", **{"Comfy.VueNodes.Enabled": nodes_2})
    outputs = canvas.run()
    assert sum(len(output.get("images", [])) for output in outputs.values()) == 5
    cards = canvas.page.locator(".atelier-card")
    expect(cards.filter(has_text=re.compile("Panel 2 · negative.*northern gale"))).to_be_visible()
    expect(cards.filter(has_text="★")).to_have_count(4)
    canvas.screenshot(f"storyboard-{'nodes2' if nodes_2 else 'classic'}")
    assert not canvas.errors, "\n".join(canvas.errors)


@pytest.mark.parametrize("nodes_2", [False, True], ids=["classic", "nodes 2.0"])
def test_the_cast_can_be_edited_text_stays_text_and_values_survive_saving(canvas, nodes_2):
    settings = {"Comfy.VueNodes.Enabled": nodes_2, "Comfy.ColorPalette": "light"}
    open_runnable(canvas, "poem_prompts", **settings)
    poem = "a <img src=x onerror=alert(1)> gate,\n{one|two} (fox:1.2) // run"
    canvas.set("EPESegment", poem=poem)
    canvas.run()
    expect(canvas.page.locator(".atelier-text").filter(has_text="gate,")).to_have_text(poem)

    canvas.page.locator(".atelier-edit").click()
    box = (
        canvas.page.get_by_placeholder(re.compile("^cast", re.IGNORECASE))
        .or_(canvas.page.get_by_label("cast", exact=True))
        .filter(visible=True)
    )
    expect(box).to_have_value(re.compile("the keeper .panels 1.: an old woman in oilskins"))
    box.fill(box.input_value().replace("oilskins", "a red coat"))
    canvas.run()
    expect(canvas.page.locator(".atelier-card", has_text="★")).to_contain_text("a red coat")
    canvas.screenshot(f"prompts-{'nodes2' if nodes_2 else 'classic'}")

    before = canvas.api_form()
    canvas.load(canvas.page.evaluate("() => JSON.stringify(app.graph.serialize())"))
    assert canvas.api_form() == before
    assert not canvas.errors, "\n".join(canvas.errors)
