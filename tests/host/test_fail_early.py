"""What can be known before the first slow step is found before it, and shown where to mend it."""

import json
import re
import uuid

import pytest
from playwright.sync_api import expect

from prompt_atelier.core.presets import SMALL
from scripts.host import RunError
from scripts.workflows import inputs, node_id
from testbed.every_writer import script
from testbed.graphs import bundled, node
from tests.support.canvas import open_runnable


def assert_fails_at_once(host, server, workflow, blamed, message):
    """Nothing is sampled, and the language model is asked nothing."""
    tag, loader = uuid.uuid4().hex, node_id(workflow, "TinyCheckpoint")
    for each in workflow.values():
        if each["inputs"].get("model") == [loader, 0]:
            each["inputs"]["model"] = ["watched", 0]
    workflow["watched"] = node("ScarceMemory", model=[loader, 0], most=99, tag=tag)
    with pytest.raises(RunError, match=f"{blamed}( .node \\w+.)?: [^:]*.*{message}"):
        host.run(workflow)
    assert f"{tag} samples" not in (host.base / "log.txt").read_text("utf-8")
    assert not server.requests


@pytest.mark.parametrize(
    ("name", "blamed", "changes", "message"),
    [
        ("poet", "AtelierLanguageModel", {"endpoint": "stopped"}, "Start the server"),
        ("poet", "AtelierLanguageModel", {"endpoint": "keyless"}, "NOT_SET_ANYWHERE"),
        ("poet", "AtelierLanguageModel", {"model": "missing"}, "not found"),
        ("poet", "AtelierEmbedder", {"model": SMALL.text_embedder}, "open_clip format"),
        ("poet", "AtelierEmbedder", {"model": "../up"}, "not a model name"),
        ("poet", "HomogeneityExpand", {"keep": 30}, "above candidates"),
        ("poet", "HomogeneityExpand", {"profile": "I love fog"}, "Line 1 of the profile"),
        ("poet", "AtelierRender", {"prompt": " "}, "prompt is empty"),
        ("size_swap", "RewriteAndRank", {"small": "button"}, "does not know 'button'"),
        ("size_swap_verified", "RewriteAndRank", {"big": "walrus"}, "does not know"),
        ("poem_storyboard", "ConsistentSelfAttentionPatch", {"reroll": "9"}, "the last is 4"),
        ("poem_storyboard", "MSPRRefine", {"cast": "a fox"}, "Line 1 of the cast"),
    ],
)
def test_a_fault_further_down_stops_the_run_first(host, server, name, blamed, changes, message):
    workflow, server.script = bundled(name), script
    server.models = [inputs(workflow, "AtelierLanguageModel")["model"]]
    inputs(workflow, blamed).update(changes)
    assert_fails_at_once(host, server, workflow, blamed, message)


def test_a_name_is_checked_before_a_stock_sampler_even_when_the_loader_is_cached(host, server):
    workflow, server.script = bundled("size_swap"), script
    writer = node_id(workflow, "RewriteAndRank")
    del workflow[writer]
    for given in (each["inputs"] for each in workflow.values()):
        given |= {name: "a cup" for name, value in given.items() if value == [writer, 0]}
    inputs(workflow, "CounterfactualSizeScore").update(small="cup", big="bus")
    host.run(workflow)
    inputs(workflow, "CounterfactualSizeScore")["small"] = "button"
    assert_fails_at_once(host, server, workflow, "CounterfactualSizeScore", "does not know")


def test_a_finished_node_does_not_need_its_server_again(host, server):
    workflow = bundled("poem_prompts")
    host.run(workflow)
    server.reset()
    server.models = ["another"]
    inputs(workflow, "SaveImage")["filename_prefix"] = "again"
    assert host.run(workflow)[node_id(workflow, "SaveImage")]["images"]


@pytest.mark.parametrize("nodes_2", [False, True], ids=["classic", "nodes 2.0"])
def test_the_remedy_shows_in_the_node_that_must_change_and_cards_stay(canvas, server, nodes_2):
    open_runnable(canvas, "poem_prompts", **{"Comfy.VueNodes.Enabled": nodes_2})
    canvas.run()
    cards, faults = canvas.page.locator(".atelier-card"), canvas.page.locator(".atelier-fault")
    expect(cards.filter(has_text="Ready at studio")).to_have_count(1)

    canvas.set("MSPRRefine", cast="just a fox")
    canvas.run(ends_in="error")
    expect(canvas.result_of("MSPRRefine")).to_contain_text("Line 1 of the cast")
    expect(cards.filter(has_text="★")).to_have_count(4)

    canvas.set("MSPRRefine", cast="", seed=5)
    server.script = lambda body: (402, {"error": "no credit"})
    canvas.run(ends_in="error")
    expect(canvas.result_of("AtelierLanguageModel")).to_contain_text("Add credit")
    expect(cards.filter(has_text="Ready at")).to_have_count(0)
    expect(faults).to_have_count(1)
    canvas.screenshot(f"fault-{'nodes2' if nodes_2 else 'classic'}")

    server.reset()
    canvas.run()
    expect(faults).to_have_count(0)


@pytest.mark.parametrize("nodes_2", [False, True], ids=["classic", "nodes 2.0"])
def test_a_folded_loaders_fault_shows_on_its_subgraph_node(canvas, server, nodes_2):
    def heights():
        return [each["size"][1] for each in canvas.saved()["nodes"]]

    open_runnable(canvas, "poem_book", **{"Comfy.VueNodes.Enabled": nodes_2})
    canvas.set("AtelierEmbedder", model="../up")
    faults, before = canvas.page.locator(".atelier-fault").filter(visible=True), canvas.api_form()
    usual = heights()
    canvas.run(ends_in="error")
    expect(faults).to_contain_text(re.compile("Embedder: .*not a model name"))
    canvas.screenshot(f"folded-fault-{'nodes2' if nodes_2 else 'classic'}")
    saved = json.dumps(canvas.saved())
    assert nodes_2 or heights() == usual  # It covers no other node.

    canvas.set("AtelierEmbedder", model=SMALL.text_embedder)
    with server.holding_replies():
        canvas.page.get_by_role("button", name="Paint changes").dispatch_event("click")
        expect(faults).to_have_count(0)
        canvas.host.call("/interrupt", {})
    canvas.await_empty_queue()
    canvas.load(saved)
    assert canvas.api_form() == before
