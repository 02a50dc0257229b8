"""Drives ComfyUI's canvas in a browser. Screenshots are left in .dev/screenshots."""

import json
import re
import uuid

from scripts.environment import ROOT, WORK
from scripts.workflows import with_small_models
from testbed.graphs import QUICK, bundled
from testbed.stage.graphs import SAMPLING

TITLE_BAR = 30
# The host's own: files that a new user lacks, its look-ups on the web, which are blocked, and its
# complaint about a subgraph that was made by a script.
HOST_NOISE = re.compile(
    r"/api/userdata|/user\.css|/templates/|never set up"
    r"|https://.*Content Security Policy|https://[\w.]*comfy\.org"
)

# Notes the runs that the page is sending, has sent, and has heard the end of.
WATCH_RUNS = """() => {
    const runs = (window.runs = { sending: 0, sent: [], ended: [] });
    const [send, post] = [app.queuePrompt, app.api.queuePrompt];
    app.queuePrompt = (...given) => {
        runs.sending += 1;
        return send.apply(app, given).finally(() => (runs.sending -= 1));
    };
    app.api.queuePrompt = async (...given) => {
        const answer = await post.apply(app.api, given);
        runs.sent.push(answer.prompt_id);
        return answer;
    };
    for (const end of ["execution_success", "execution_error", "execution_interrupted"])
        app.api.addEventListener(end, ({ detail }) => runs.ended.push(detail.prompt_id));
}"""


class Canvas:
    def __init__(self, host, page):
        self.host, self.page, self.errors = host, page, []
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("console", self._note)

    def _note(self, message):
        text = f"{message.text} {message.location['url']}"
        if message.type == "error" and not HOST_NOISE.search(text):
            self.errors.append(text)

    def open(self, text, **settings):
        usual = {"Comfy.VueNodes.Enabled": False, "Comfy.ColorPalette": "dark"}
        usual["LiteGraph.Canvas.MaximumFps"] = 10  # Without a GPU, drawing takes a whole core.
        self.host.call("/settings", {"Comfy.TutorialCompleted": True, **usual, **settings})
        # The frontend reads the history after each run, and other tests leave whole tensors in it.
        self.host.call("/history", {"clear": True})
        self._visit()
        self.load(text)

    def reload(self):
        self.pause()  # The frontend saves its draft after a pause.
        self._visit()

    def pause(self, milliseconds=1000):
        """On the page's clock, so that its shorter timers have fired however busy it is."""
        self.page.evaluate("(time) => new Promise((end) => setTimeout(end, time))", milliseconds)

    def _visit(self):
        self.page.goto(self.host.url)
        self.page.wait_for_function("() => window.app?.extensionManager?.workflow.activeWorkflow")
        self.page.wait_for_load_state("networkidle")
        self.page.evaluate(WATCH_RUNS)
        # The frontend logs faults of its own as it starts. From here on, every error counts.
        self.errors[:] = [error for error in self.errors if "atelier" in error.lower()]

    def load(self, text):
        self.page.evaluate("() => app.graph.clear()")
        self.open_tab("poem.json", text)

    def open_tab(self, name, text):
        file = {"name": name, "mimeType": "application/json", "buffer": text.encode()}
        self.page.evaluate(
            """() => {
                const load = app.loadGraphData;
                window.loaded = new Promise((end) => {
                    app.loadGraphData = (...given) => {
                        app.loadGraphData = load;
                        return load.apply(app, given).finally(end);
                    };
                });
            }"""
        )
        self.page.set_input_files("#comfy-file-input", file)
        self.page.evaluate("() => window.loaded")

    def set(self, node_type, **values):
        """Also inside a subgraph, and on that subgraph's node where it shows the widget."""
        self.page.evaluate(
            """([type, values]) => {
                const own = (graph) => graph?.nodes.find((node) => node.type == type);
                const outer = app.graph.nodes.find((node) => own(node.subgraph));
                const nodes = own(app.graph) ? [own(app.graph)] : [own(outer.subgraph), outer];
                for (const widget of nodes.flatMap((node) => node.widgets ?? []))
                    if (widget.name in values) {
                        widget.value = values[widget.name];
                        widget.callback?.(widget.value);
                    }
            }""",
            [node_type, values],
        )

    def saved(self):
        return json.loads(self.page.evaluate("() => JSON.stringify(app.graph.serialize())"))

    def api_form(self):
        exported = self.page.evaluate("async () => (await app.graphToPrompt()).output")
        return {
            key: {k: node[k] for k in ("class_type", "inputs")} for key, node in exported.items()
        }

    def run(self, ends_in="success"):
        with self.page.expect_response("**/prompt") as response:
            self.page.get_by_test_id("queue-button").get_by_text("Run").click()
        entry = self.host.wait(response.value.json()["prompt_id"])
        self.await_empty_queue()
        assert entry["status"]["status_str"] == ends_in, entry["status"]["messages"][-1]
        if ends_in == "error":  # The host's own report covers the canvas.
            self.pause()
            self.page.keyboard.press("Escape")
        return entry["outputs"]

    def await_empty_queue(self):
        """Until the page has heard the end of each of its runs, and has queued no further one."""
        while True:
            runs = self.page.evaluate("() => window.runs")
            if not runs["sending"] and not any(self.host.call("/queue").values()):
                unheard = set(runs["sent"]) - set(runs["ended"])
                # A run that was taken off the queue has no end.
                if not any(self.host.call(f"/history/{run}") for run in unheard):
                    return
            self.page.wait_for_timeout(50)

    def look_at(self, node_type):
        """Close enough for its text to be drawn."""
        self.page.evaluate(
            """(type) => {
                const [x, y] = app.graph.nodes.find((node) => node.type == type).pos;
                Object.assign(app.canvas.ds, { scale: 0.8, offset: [500 - x, 200 - y] });
                app.canvas.setDirty(true, true);
            }""",
            node_type,
        )

    def result_of(self, node_type):
        return self.page.locator(f'.atelier-result[data-node-type="{node_type}"]')

    def screenshot(self, name):
        self.page.mouse.move(0, 0)
        self.pause(500)
        self.page.screenshot(path=WORK / "screenshots" / f"{name}.png")


def shipped(name):
    return (ROOT / "workflows" / f"{name}.json").read_text(encoding="utf-8")


def every_node(workflow):
    """Those in subgraphs too."""
    graphs = [workflow, *workflow.get("definitions", {}).get("subgraphs", ())]
    return [node for graph in graphs for node in graph["nodes"]]


def assert_nodes_stand_apart_in_titled_groups(saved):
    groups = [group["bounding"] for group in saved["groups"] if group["title"].strip()]
    boxes = [(node["type"], *node["pos"], *node["size"]) for node in saved["nodes"]]
    for index, (kind, x, y, w, h) in enumerate(boxes):
        inside = (a <= x <= a + c - w and b + TITLE_BAR <= y <= b + d - h for a, b, c, d in groups)
        assert any(inside), kind
        for other, x2, y2, w2, h2 in boxes[:index]:
            is_beside = x + w <= x2 or x2 + w2 <= x
            assert is_beside or y + h + TITLE_BAR <= y2 or y2 + h2 + TITLE_BAR <= y, (kind, other)


def open_runnable(canvas, name, **settings):
    workflow = json.loads(with_small_models(shipped(name)))
    for node in every_node(workflow):
        if node["type"] == "CheckpointLoaderSimple":
            node.update(type="TinyCheckpoint", widgets_values=["SDXL"], properties={})
    canvas.open(json.dumps(workflow), **settings)
    for node in bundled(name).values():
        if node["class_type"] in ("AtelierLanguageModel", "AtelierEmbedder", *QUICK):
            plain = {k: v for k, v in node["inputs"].items() if not isinstance(v, list)}
            canvas.set(node["class_type"], **plain)


def open_on_stage(canvas, name, **settings):
    """With the trained UNet, and the detector that reads its pixels."""
    workflow = json.loads(with_small_models(shipped(name)))
    for node in every_node(workflow):
        if node["type"] == "CheckpointLoaderSimple":
            node.update(type="StagePainter", widgets_values=["SD15"], properties={})
        if node["type"] == "AtelierDetector":
            node.update(type="StageJudges", widgets_values=[], inputs=[], properties={})
        if node["type"] == "AtelierLanguageModel":
            node["widgets_values"][:2] = "open", uuid.uuid4().hex
    canvas.open(json.dumps(workflow), **settings)
    canvas.set("AtelierRenderer", width=64, height=64, **SAMPLING["SD15"])
