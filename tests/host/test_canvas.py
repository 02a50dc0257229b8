"""The bundled workflows in Chromium."""

import json
import re

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from scripts.environment import ROOT
from scripts.workflows import inputs, with_small_models
from testbed.every_writer import script
from testbed.graphs import on_stand_ins
from testbed.world import sizes
from testbed.world.writer import server_script
from tests.support.canvas import assert_nodes_stand_apart_in_titled_groups, open_runnable

RELEASED = sorted((ROOT / "tests/data").glob("*-api.json"))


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

    canvas.page.get_by_role("button", name="Edit", exact=True).click()
    box = (
        canvas.page.get_by_placeholder(re.compile("^cast", re.IGNORECASE))
        .or_(canvas.page.get_by_label("cast", exact=True))
        .filter(visible=True)
    )
    expect(box).to_have_value(re.compile("Style: ink and wash"))
    box.fill(box.input_value().replace("ink and wash", "a red coat"))
    canvas.run()
    expect(canvas.page.locator(".atelier-card", has_text="★")).to_contain_text("A red coat")
    canvas.screenshot(f"prompts-{'nodes2' if nodes_2 else 'classic'}")

    before = canvas.api_form()
    canvas.load(json.dumps(canvas.saved()))
    assert canvas.api_form() == before
    assert not canvas.errors, "\n".join(canvas.errors)


def test_poet_shows_each_words_contribution_and_the_kept_prompts(canvas, server):
    server.script = server_script
    open_runnable(canvas, "poet")
    canvas.run()
    expect(canvas.page.locator(".atelier-bar").first).to_be_visible()
    expect(
        kept := canvas.result_of("HomogeneityExpand").locator(".atelier-with-picture")
    ).to_have_count(10)
    canvas.look_at("HomogeneityExpand")
    canvas.screenshot("poet")
    assert_nodes_stand_apart_in_titled_groups(canvas.saved())

    kept.nth(1).get_by_role("button", name="Take further").dispatch_event("click")
    outputs = canvas.run()
    saved = outputs["10"]["images"][1], outputs[max(outputs, key=int)]["images"][0]
    before, further = (Image.open(canvas.host.saved(file)) for file in saved)
    assert before.info["parameters"] == further.info["parameters"]
    assert np.abs(np.array(before).astype(int) - further).max() <= 1
    assert not canvas.errors, "\n".join(canvas.errors)


@pytest.mark.parametrize("nodes_2", [False, True], ids=["classic", "nodes 2.0"])
def test_feedback_becomes_a_profile_that_is_saved_and_steers_the_next_round(
    canvas, server, nodes_2
):
    def profile():
        return inputs(canvas.api_form(), "HomogeneityExpand")["profile"]

    def shown_number(name):
        row = canvas.page.locator(".lg-node-widget", has_text=name)
        return row.locator("input").input_value()

    server.script = server_script
    open_runnable(canvas, "poet_personalize", **{"Comfy.VueNodes.Enabled": nodes_2})
    canvas.set("HomogeneityExpand", candidates=10)
    canvas.run()
    choices = canvas.page.locator(".atelier-choice")
    for place in (1, 4, 6, 6):
        choices.nth(place).dispatch_event("click")
    canvas.set("AtelierFeedback", rating=5, least_liked=8)
    picks = json.loads(inputs(canvas.api_form(), "AtelierFeedback")["picks"])
    assert [each["liked"] for each in picks] == [True, True, False, False]
    canvas.set("HomogeneityExpand", seed=3)
    canvas.run()
    expect(choices.filter(has_text="Earlier")).to_have_count(4)
    assert picks[0]["prompt"] in server.requests[-1]["messages"][-1]["content"][-1]["text"]
    canvas.look_at("HomogeneityExpand")
    use = canvas.page.get_by_role("button", name="Use next round")
    expect(use).to_have_count(1)
    canvas.screenshot(f"personalize-{'nodes2' if nodes_2 else 'classic'}")
    if nodes_2:  # It keeps its own copy of each value that it shows.
        assert shown_number("least_liked") == "0" and shown_number("rating") == "5"
    else:
        assert_nodes_stand_apart_in_titled_groups(canvas.saved())

    canvas.set("HomogeneityExpand", profile="Note: for a poster")
    use.dispatch_event("click")
    assert profile() == "Note: for a poster"
    canvas.run()
    server.reset(server_script)
    use.dispatch_event("click")
    canvas.await_empty_queue()
    assert inputs(canvas.api_form(), "HomogeneityExpand")["seed"] == 4
    if nodes_2:
        assert shown_number("rating") == "0"
    canvas.load(json.dumps(canvas.saved()))
    assert {"Like: snow", "Note: for a poster"} <= set(profile().splitlines())
    assert inputs(canvas.api_form(), "AtelierFeedback")["rating"] == 0
    assert 'The artist likes: ["snow"]' in server.requests[0]["messages"][-1]["content"]
    assert not canvas.errors, "\n".join(canvas.errors)


@pytest.mark.parametrize("saved", RELEASED, ids=lambda path: path.name)
def test_a_released_workflow_loads_with_the_same_values_and_runs(canvas, server, saved):
    text = saved.with_name(saved.name.replace("-api", "")).read_text(encoding="utf-8")
    canvas.open(text, **{"Comfy.Workflow.ShowMissingModelsWarning": False})
    loaded = canvas.api_form()
    for key, each in json.loads(saved.read_bytes()).items():
        assert each["inputs"] == {name: loaded[key]["inputs"][name] for name in each["inputs"]}
    workflow = on_stand_ins(json.loads(with_small_models(saved.read_text(encoding="utf-8"))))
    if "size" in saved.name:
        inputs(workflow, "RewriteAndRank").update(small="cup", big="bus")
        inputs(workflow, "AtelierVerifiedRender")["budget"] = 1
    server.script = script
    assert canvas.host.run(workflow)


def test_the_verified_loop_shows_its_candidates_and_attempts(canvas, server):
    server.script = sizes.server_script
    open_runnable(canvas, "size_swap_verified")
    canvas.set("RewriteAndRank", small="cup", big="bus")
    canvas.set("AtelierVerifiedRender", budget=1)
    canvas.run()
    expect(canvas.page.locator(".atelier-card", has_text="None of 1 passed")).to_be_visible()
    expect(canvas.page.locator(".atelier-card", has_text="Kept 15 of 15")).to_be_visible()
    canvas.screenshot("verified")
    assert not canvas.errors, "\n".join(canvas.errors)


def test_a_cancelled_loop_keeps_its_attempts(canvas, server):
    server.script = sizes.server_script
    open_runnable(canvas, "size_swap_verified")
    canvas.set("RewriteAndRank", small="cup", big="bus")
    canvas.set("AtelierVerifiedRender", budget=200)
    canvas.page.get_by_test_id("queue-button").get_by_text("Run").click()
    result = canvas.result_of("AtelierVerifiedRender")
    expect(result).to_contain_text("Attempt 2")
    canvas.host.call("/interrupt", {})
    expect(result).to_contain_text(re.compile(r"Cancelled.*Attempt 1.*Seed 0.*Attempt 2"))
