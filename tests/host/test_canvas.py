"""The bundled workflows in Chromium."""

import json
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from scripts.environment import ROOT
from scripts.workflows import inputs
from testbed.world import sizes
from testbed.world.writer import server_script
from tests.support.canvas import open_runnable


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

    canvas.page.locator(".atelier-button").click()
    box = (
        canvas.page.get_by_placeholder(re.compile("^cast", re.IGNORECASE))
        .or_(canvas.page.get_by_label("cast", exact=True))
        .filter(visible=True)
    )
    expect(box).to_have_value(re.compile("Style: ink and wash"))
    box.fill(box.input_value().replace("ink and wash", "a red coat"))
    canvas.run()
    expect(canvas.page.locator(".atelier-card", has_text="★")).to_contain_text("a red coat")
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
        canvas.page.locator(".atelier-heading", has_text=re.compile(r"^Picture \d"))
    ).to_have_count(10)
    canvas.screenshot("poet")
    assert not canvas.errors, "\n".join(canvas.errors)


@pytest.mark.parametrize("nodes_2", [False, True], ids=["classic", "nodes 2.0"])
def test_feedback_becomes_a_profile_that_is_saved_and_steers_the_next_round(
    canvas, server, nodes_2
):
    def profile():
        return inputs(canvas.api_form(), "HomogeneityExpand")["profile"]

    server.script = server_script
    open_runnable(canvas, "poet_personalize", **{"Comfy.VueNodes.Enabled": nodes_2})
    canvas.set("AtelierFeedback", rating=5, most_liked=2, least_liked=7)
    canvas.run()
    use = canvas.page.get_by_role("button", name="Use next round")
    expect(use).to_have_count(1)
    canvas.screenshot(f"personalize-{'nodes2' if nodes_2 else 'classic'}")

    canvas.set("HomogeneityExpand", profile="Note: for a poster")
    use.dispatch_event("click")
    assert profile() == "Note: for a poster"
    canvas.run()
    use.dispatch_event("click")
    canvas.load(json.dumps(canvas.saved()))
    assert {"Like: snow", "Note: for a poster"} <= set(profile().splitlines())
    assert inputs(canvas.api_form(), "AtelierFeedback")["rating"] == 0

    server.reset(server_script)
    canvas.run()
    assert 'The artist likes: ["snow"]' in server.requests[0]["messages"][-1]["content"]
    assert not canvas.errors, "\n".join(canvas.errors)


def test_a_workflow_of_release_0_1_loads_with_the_same_values(canvas):
    saved = ROOT / "tests/data/poem_storyboard-0.1"
    canvas.open(Path(f"{saved}.json").read_text(encoding="utf-8"))
    expected = json.loads(Path(f"{saved}-api.json").read_bytes())
    expected["9"]["inputs"] |= {"batch": 8, "reroll": ""}
    assert canvas.api_form() == expected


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
