"""Story Board through the API and in Chromium."""

import json
import re

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from scripts.host import RunError, running_host
from scripts.workflows import inputs
from testbed.graphs import bundled, node, report, watch
from testbed.stand_ins import install_stand_ins
from tests.support.canvas import open_runnable


def run(host, workflow, story=None):
    if story:
        inputs(workflow, "AtelierStory")["story"] = json.dumps(story)
    return report(workflow, host.run(workflow), "AtelierStory")


def pixels(host, story):
    files = (host.base / "input/atelier/takes" / panel["picture"] for panel in story["panels"])
    return np.stack([Image.open(file) for file in files]).astype(int)


def test_after_a_restart_nothing_is_written_or_painted_and_one_correction_costs_one(
    server, endpoints_file, tmp_path
):
    def started():
        variables = {"PROMPT_ATELIER_ENDPOINTS": str(endpoints_file)}
        return running_host(tmp_path, variables=variables, log_file=tmp_path / "log.txt")

    install_stand_ins(tmp_path)
    workflow = bundled("poem_book", endpoint="open")
    with started() as host:
        batches = watch(host, workflow, "8")
        story = run(host, workflow)["story"]
        first = pixels(host, story)
    server.reset()
    with started() as host:
        inputs(workflow, "AtelierStory")["story"] = json.dumps(story)
        outputs = host.run(workflow)
        assert not (batches() or server.requests or server.probes) and "3" not in outputs
        assert host.saved(report(workflow, outputs, "AtelierBook")["pdf"]).is_file()

        story["panels"][2]["scene"] = "A lantern in the surf."
        result = run(host, workflow, story)
        assert (result["painted"], server.requests) == (1, [])
        assert (pixels(host, result["story"]) == first).all((1, 2, 3)).tolist() == [1, 1, 0, 1]
        page = max((tmp_path / "output/atelier").glob("page_*"))
        assert "A lantern in the surf." in Image.open(page).info["prompt"]


@pytest.mark.parametrize(
    ("family", "sampler"), [("SDXL", "dpmpp_2m"), ("SD15", "euler_ancestral"), ("ZImage", "euler")]
)
def test_a_panel_that_borrows_is_the_same_alone_and_differs_from_one_that_does_not(
    host, family, sampler
):
    workflow = bundled("scene_book", family)
    inputs(workflow, "AtelierStory")["paint_sheets"] = False
    inputs(workflow, "AtelierRenderer").update(sampler_name=sampler, steps=3)
    story = run(host, workflow)["story"]
    together = pixels(host, story)
    (host.base / "input/atelier/takes" / story["panels"][-1]["picture"]).unlink()
    host.call("/free", {"free_memory": True})
    host.run({"1": node("ShowLoadedModels", nonce=2)})
    assert run(host, workflow, story)["painted"] == 1
    assert np.abs(pixels(host, story) - together).max() <= 1

    inputs(workflow, "AtelierStory")["rate"] = 0
    apart = pixels(host, run(host, workflow, story)["story"])
    assert np.abs(apart - together)[0].max() <= 1 < np.abs(apart - together)[-1].max()


@pytest.mark.parametrize(
    ("kind", "change", "message"),
    [
        ("AtelierScenes", {"scenes": "A rune \U0010f123"}, "No installed font"),
        ("AtelierBook", {"other_trim": "big"}, "trim size"),
        ("AtelierBook", {"filename_prefix": "../../out"}, "inside the output folder"),
    ],
)
def test_what_would_spoil_the_book_is_found_before_painting(host, kind, change, message):
    workflow = bundled("scene_book")
    batches = watch(host, workflow, "8")
    inputs(workflow, kind).update(change)
    with pytest.raises(RunError, match=message):
        host.run(workflow)
    assert not batches()


class Board:
    def __init__(self, canvas):
        self.canvas, self.cards = canvas, canvas.page.locator(".atelier-panel")

    def press(self, name, card=None):
        box = self.canvas.page.locator(".atelier-story") if card is None else self.cards.nth(card)
        box.get_by_role("button", name=name, exact=True).dispatch_event("click")

    def paint(self):
        """The places of the cards that got a new picture."""
        before = self.column("picture")
        self.press("Paint changes")
        self.canvas.await_empty_queue()
        expect(self.cards.locator("img")).to_have_count(len(self.column("id")))
        return [n for n, picture in enumerate(self.column("picture")) if picture not in before]

    def column(self, name):
        story = json.loads(inputs(self.canvas.api_form(), "AtelierStory")["story"] or "{}")
        return [panel[name] for panel in story.get("panels", ())]


@pytest.mark.parametrize("nodes_2", [False, True], ids=["classic", "nodes 2.0"])
def test_an_illustrator_corrects_a_story_in_rounds(canvas, server, nodes_2):
    open_runnable(canvas, "poem_book", **{"Comfy.VueNodes.Enabled": nodes_2})
    canvas.set("AtelierStory", max_rounds=1, seed=int(nodes_2))
    canvas.look_at("AtelierStory")
    board, books = Board(canvas), lambda: len(list(canvas.host.base.rglob("book*.pdf")))
    earlier = books()
    assert board.paint() == [0, 1, 2, 3]
    assert (board.paint(), books()) == ([], earlier + 1)
    ids, pictures = board.column("id"), board.column("picture")

    board.cards.nth(1).get_by_label("Scene").fill("A <b>gale</b> at the glass.")
    board.press("Reroll", 3)
    assert board.paint() == [1, 3]
    board.press("Earlier take", 3)
    assert (board.column("picture")[3], board.column("kept")[3]) == (pictures[3], True)

    board.press("Split at the caption's cursor", 0)
    assert board.column("caption")[1].startswith("The gulls go home")
    board.press("Insert a panel after", 2)
    board.cards.nth(3).get_by_label("Scene").press_sequentially("Two gulls asleep.")
    board.press("Move later", 3)
    assert board.paint() == [1, 4]
    canvas.screenshot(f"story-{'nodes2' if nodes_2 else 'classic'}")

    board.press("Delete", 2)
    board.press("Merge with the next", 1)
    assert board.paint() == [1]
    board.press("Undo")
    board.press("Undo")
    assert board.paint() == [] and [each for each in board.column("id") if each in ids] == ids

    poem = inputs(canvas.api_form(), "EPESegment")["poem"]
    canvas.set("EPESegment", poem=poem.replace("lantern in her teeth", "a rope around her waist"))
    with server.holding_replies():
        with canvas.page.expect_response("**/prompt"):
            board.press("Paint changes")
        board.cards.nth(0).get_by_label("Caption", exact=True).fill("Typed during the run.")
    canvas.await_empty_queue()
    assert "a rope" in board.column("caption")[3] and "Typed" in board.column("caption")[0]

    assert not canvas.errors, "\n".join(canvas.errors)
    before = canvas.api_form()
    canvas.reload()
    expect(board.cards).to_have_count(6)
    assert canvas.api_form() == before


def test_a_result_goes_to_the_tab_that_ran_and_cards_outlast_a_reload(canvas, server):
    def to_tab(place):
        canvas.page.locator(".workflow-tab").nth(place).click()
        canvas.pause()

    open_runnable(canvas, "poem_prompts")
    canvas.set("MSPRRefine", max_rounds=1)
    other, written = json.dumps(canvas.saved()), canvas.page.locator(".atelier-card", has_text="★")
    with server.holding_replies():
        with canvas.page.expect_response("**/prompt"):
            canvas.page.get_by_test_id("queue-button").get_by_text("Run").click()
        canvas.open_tab("other.json", other)
    canvas.await_empty_queue()
    expect(written).to_have_count(0)
    to_tab(-2)
    expect(written).to_have_count(4)
    to_tab(-1)
    expect(written).to_have_count(0)

    canvas.run()  # Every node is cached, and its cards come all the same.
    expect(written).to_have_count(4)
    expect(canvas.page.locator(".atelier-card", has_text=re.compile("^Ready"))).to_have_count(3)
    canvas.reload()
    expect(written).to_have_count(4)
