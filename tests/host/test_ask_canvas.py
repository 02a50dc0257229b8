"""Ask Me in Chromium, under both node renderers."""

import json
import re

import pytest
from playwright.sync_api import expect

from scripts.workflows import inputs
from testbed.chat_server import completion
from testbed.world.people import World
from tests.support.canvas import open_runnable

both_renderers = pytest.mark.parametrize("nodes_2", [False, True], ids=["classic", "nodes 2.0"])
MARKUP = "<img src=x onerror=alert(1)>"


class Asking:
    def __init__(self, canvas):
        self.canvas, self.page = canvas, canvas.page
        self.panel = canvas.page.locator(".atelier-ask").filter(visible=True)
        self.options = self.panel.locator(".atelier-option")

    def press(self, name):
        self.panel.get_by_role("button", name=name, exact=True).click()

    def await_question(self, number):
        expect(self.panel).to_contain_text(f"Question {number}")
        expect(self.panel.locator(".atelier-painting")).to_have_count(0)
        self.page.wait_for_function(
            "() => [...document.querySelectorAll('.atelier-ask img')].every((i) => i.naturalWidth)"
        )
        return self.panel.locator(".atelier-question").inner_text()

    def label(self, index):
        return self.options.nth(index).locator("span").inner_text()

    def lines(self):
        boxes = self.panel.get_by_label("Requirement", exact=True)
        return boxes.evaluate_all("(boxes) => boxes.map((box) => box.value)")


def saved_pictures(host):
    return set((host.base / "output").glob("atelier/answer*"))


@both_renderers
def test_a_whole_conversation_with_a_reload_ends_in_a_saved_image(canvas, server, nodes_2):
    server.script = World(1).server_script
    theme = "dark" if nodes_2 else "light"
    open_runnable(
        canvas, "ask_me", **{"Comfy.VueNodes.Enabled": nodes_2, "Comfy.ColorPalette": theme}
    )
    ask, page, host = Asking(canvas), canvas.page, canvas.host
    earlier = saved_pictures(host)
    ask.press("Ask me")
    ask.await_question(1)
    assert ask.panel.locator("img").count() == ask.options.count() > 1
    answers = [ask.label(1)]
    ask.options.nth(1).click()

    ask.await_question(2)
    answers.append(ask.label(0))
    page.keyboard.press("1")

    third = ask.await_question(3)
    canvas.screenshot(f"ask-{theme}")
    ask.press("Skip")
    assert ask.await_question(4) != third
    runs = len(host.call("/history"))
    ask.press("Undo")
    assert ask.await_question(3) == third

    assert not canvas.errors, "\n".join(canvas.errors)
    canvas.reload()
    assert ask.await_question(3) == third
    assert len(host.call("/history")) == runs

    ask.panel.get_by_label(f"Enlarge {ask.label(0)}").click()
    page.keyboard.press("ArrowRight")
    answers.append(ask.label(1))
    expect(page.locator(".atelier-zoom")).to_contain_text(f"2. {answers[-1]}")
    canvas.screenshot(f"ask-zoom-{theme}")
    page.get_by_role("button", name="Choose", exact=True).click()

    ask.await_question(4)
    answers.append("3 moons (bright:1.4)")
    ask.panel.get_by_placeholder(re.compile("^Other")).press_sequentially(answers[-1])
    page.keyboard.press("Enter")

    ask.await_question(5)
    assert saved_pictures(host) == earlier
    ask.panel.get_by_label("Requirement", exact=True).first.fill("theme: rowing")
    ask.panel.get_by_placeholder(re.compile("^Add one")).first.click()
    page.keyboard.type("a small owl")
    with page.expect_response("**/prompt") as response:
        ask.press("Generate now")
    outputs = host.wait(response.value.json()["prompt_id"])["outputs"]
    canvas.await_empty_queue()
    prompt = outputs["4"]["report"][0]["outcome"]["prompt"]
    assert all(part in prompt for part in [*answers, "icon for rowing", "a small owl"]), prompt
    assert "hiking" not in prompt
    expect(ask.panel.locator(".atelier-text")).to_have_text(prompt)
    assert len(saved_pictures(host) - earlier) == 1
    canvas.screenshot(f"ask-done-{theme}")
    assert not canvas.errors, "\n".join(canvas.errors)


@both_renderers
def test_two_nodes_one_in_a_subgraph_keep_their_own_answers_and_markup_stays_text(
    canvas, server, nodes_2
):
    def script(body):
        status, reply = World(2).server_script(body)
        return status, json.loads(json.dumps(reply).replace("amber", MARKUP))

    def sessions():
        nodes = [n for n in canvas.api_form().values() if n["class_type"] == "EntropyQuery"]
        return {n["inputs"]["prompt"]: json.loads(n["inputs"]["session"])["turns"] for n in nodes}

    server.script = script
    open_runnable(canvas, "ask_me", **{"Comfy.VueNodes.Enabled": nodes_2})
    ask, page = Asking(canvas), canvas.page
    page.evaluate(
        """() => {
            const node = app.graph.add(LiteGraph.createNode("EntropyQuery"));
            app.graph.getNodeById(3).connect(0, node, 0);
            node.widgets[0].value = "a poster for jazz";
            window.inner = app.graph.convertToSubgraph(new Set([node])).subgraph;
            app.graph.nodes.at(-1).pos = [0, 1100];
        }"""
    )
    expect(ask.panel).to_have_count(1)  # The inner one is hidden with the next frame.
    ask.press("Ask me")
    ask.await_question(1)
    page.evaluate("() => app.canvas.setGraph(window.inner)")
    expect(ask.panel.locator(".atelier-words")).to_be_visible()
    assert ask.label(0).startswith(MARKUP)
    assert ask.panel.locator("img").count() == 0
    ask.options.first.dispatch_event("click")
    ask.await_question(2)
    assert any(MARKUP in line for line in ask.lines())
    canvas.screenshot(f"ask-words-{'nodes2' if nodes_2 else 'classic'}")

    before = sessions()
    assert {k: len(v) for k, v in before.items()} == {
        "an app icon for hiking": 1,
        "a poster for jazz": 2,
    }
    page.evaluate("() => app.canvas.setGraph(app.graph.rootGraph)")
    canvas.load(page.evaluate("() => JSON.stringify(app.graph.rootGraph.serialize())"))
    ask.await_question(1)
    assert sessions() == before
    assert not canvas.errors, "\n".join(canvas.errors)


@pytest.mark.parametrize(
    ("button", "shown"), [("Continue", "Question 2"), ("Generate", "Your prompt")]
)
def test_an_answer_outlives_a_failed_turn(canvas, server, button, shown):
    server.script = World(3).server_script
    open_runnable(canvas, "ask_me")
    ask = Asking(canvas)
    ask.press("Ask me")
    ask.await_question(1)
    server.script = lambda body: completion("I would rather not.")
    ask.panel.get_by_placeholder(re.compile("^Other")).fill("woodcut")
    with canvas.page.expect_response("**/prompt") as response:
        ask.press("Send")
    assert canvas.host.wait(response.value.json()["prompt_id"])["status"]["status_str"] == "error"
    assert "woodcut" in inputs(canvas.api_form(), "EntropyQuery")["session"]

    server.script = World(3).server_script
    ask.panel.get_by_role("button", name=button).dispatch_event("click")
    expect(ask.panel).to_contain_text(shown)
    assert any(line.endswith(": woodcut") for line in ask.lines())


@pytest.fixture
def asking(canvas, server):
    """At the first question."""

    def asking(nodes_2=False, **inputs):
        server.script = World(1).server_script
        open_runnable(canvas, "ask_me", **{"Comfy.VueNodes.Enabled": nodes_2})
        canvas.set("EntropyQuery", **inputs)
        ask = Asking(canvas)
        ask.press("Ask me")
        ask.await_question(1)
        return ask

    return asking


def test_no_step_repeats_or_loses_what_the_artist_typed(asking, server):
    ask = asking()
    other, add = (ask.panel.get_by_placeholder(re.compile(f"^{p}")) for p in ("Other", "Add one"))
    add.fill("hat: blue")
    ask.options.first.click()
    ask.await_question(2)
    ask.press("Undo")
    ask.await_question(1)
    assert "hat: blue" in ask.lines()

    with server.holding_replies():
        other.fill("woodcut")
        ask.press("Send")
        add.press_sequentially("a sm")
    ask.await_question(2)
    ask.page.keyboard.type("all owl")
    assert {"hat: blue", "a small owl"} < set(ask.lines())
    expect(other).to_have_value("")

    ask.press("Generate now")
    expect(ask.panel).to_contain_text("Your prompt")
    assert sum("woodcut" in line for line in ask.lines()) == 1

    ask.canvas.set("EntropyQuery", prompt="a sleeping dragon")
    ask.press("Keep asking")
    ask.await_question(1)
    ask.press("Undo")
    expect(ask.panel).to_contain_text("Your prompt")
    assert not ask.canvas.errors, "\n".join(ask.canvas.errors)


def test_a_picture_is_saved_once_not_after_undo_and_opens_with_its_prompt(asking, server):
    ask = asking(seed=77)
    host, earlier = ask.canvas.host, saved_pictures(ask.canvas.host)
    with server.holding_replies():
        ask.press("Generate now")
        expect(ask.panel).to_contain_text("Writing the prompt")
        ask.press("Undo")
    ask.canvas.await_empty_queue()
    assert ask.await_question(1) and saved_pictures(host) == earlier

    ask.press("Generate now")
    expect(ask.panel).to_contain_text("Your prompt")
    ask.canvas.await_empty_queue()
    ask.canvas.run()
    [picture] = saved_pictures(host) - earlier
    prompt = ask.panel.locator(".atelier-text").inner_text()
    ask.page.set_input_files("#comfy-file-input", picture)
    ask.page.wait_for_function(
        "() => app.extensionManager.workflow.activeWorkflow.filename.startsWith('answer')"
    )
    expect(ask.panel.locator(".atelier-text")).to_have_text(prompt)


@both_renderers
def test_the_wheel_scrolls_a_long_list(asking, nodes_2):
    ask = asking(nodes_2)
    for number in range(14):
        ask.panel.get_by_placeholder(re.compile("^Add one")).last.fill(f"note {number}")
    scale, listed = (
        ask.page.evaluate("app.canvas.ds.scale"),
        ask.panel.locator(".atelier-requirements"),
    )
    ask.page.evaluate("document.activeElement.blur()")
    listed.evaluate("(list) => list.scrollTo(0, 0)")
    listed.hover()
    ask.page.mouse.wheel(0, 200)
    ask.page.wait_for_function("document.querySelector('.atelier-requirements').scrollTop > 0")
    assert ask.page.evaluate("app.canvas.ds.scale") == scale


@both_renderers
def test_the_session_can_be_shown_and_answered_on_a_subgraph_node(asking, nodes_2):
    ask = asking(nodes_2)
    ask.page.evaluate(
        """() => {
            const asker = app.graph.nodes.find((node) => node.type == "EntropyQuery");
            const { node, subgraph } = app.graph.convertToSubgraph(new Set([asker]));
            const [inner] = subgraph.nodes;
            for (const slot of inner.inputs.filter(({ name }) => /^(prompt|session)$/.test(name)))
                subgraph.inputNode.emptySlot.connect(slot, inner);
            node.setSize([600, 700]);
        }"""
    )
    ask.canvas.pause()  # The second view is added by a timer.
    ask.await_question(1)
    ask.options.first.dispatch_event("click")
    ask.await_question(2)
    ask.canvas.load(ask.page.evaluate("() => JSON.stringify(app.graph.rootGraph.serialize())"))
    ask.await_question(2)
    ask.options.first.dispatch_event("click")
    ask.await_question(3)
    ask.canvas.screenshot(f"ask-promoted-{'nodes2' if nodes_2 else 'classic'}")
