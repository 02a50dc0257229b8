import json
import random

from playwright.sync_api import expect

from scripts.workflows import inputs
from testbed.chat_server import completion
from testbed.graphs import bundled, node, report
from testbed.world.people import World
from testbed.world.scenes import draw, random_scene
from tests.support.canvas import open_runnable


def script(body):
    if isinstance(body["messages"][-1]["content"], list):
        return completion(json.dumps({"subject": "a star", "style": ["green", "night", "desert"]}))
    return World(1).server_script(body)


def test_own_pictures_give_a_style_line_that_stays_and_feeds_the_questions(
    canvas, server, tmp_path
):
    rng, files = random.Random(1), [tmp_path / f"{n} é.png" for n in range(4)]
    for file in files:
        draw(random_scene(rng) | {"colour": "green", "background": "desert"}, rng).save(file)
    server.script, page = script, canvas.page
    open_runnable(canvas, "mood_board")
    canvas.run(ends_in="error")
    expect(page.get_by_role("alert").filter(has_text="no pictures yet").first).to_be_attached()
    page.locator(".atelier-result input[type=file]").set_input_files(files)
    expect(page.locator(".atelier-choice")).to_have_count(4)
    canvas.run()
    expect(canvas.result_of("AtelierMoodBoard")).to_contain_text("green: in 4 of 4")
    style = inputs(canvas.api_form(), "AtelierMoodBoard")["style"]
    assert set(style.split(", ")) == {"green", "desert"} and style in json.dumps(
        server.requests[-1]
    )
    canvas.screenshot("mood-board")

    server.reset(script)
    canvas.set("AtelierMoodBoard", style="green, woodcut")
    canvas.run()
    assert "image_url" not in json.dumps(server.requests) and "woodcut" in json.dumps(
        server.requests
    )


def test_a_style_line_becomes_the_storys_until_the_artist_edits_that(host):
    workflow = bundled("scene_book") | {"line": node("PrimitiveString", value="linocut")}
    board = inputs(workflow, "AtelierStory")
    board.update(style=["line", 0], paint_sheets=False)
    inputs(workflow, "AtelierScenes")["scenes"] = "A road."
    story = report(workflow, host.run(workflow), "AtelierStory")["story"]
    assert story["panels"][0]["takes"][0]["jobs"][0]["prompt"] == "Linocut. A road."
    board["story"] = json.dumps(story | {"style": "oil"})
    assert report(workflow, host.run(workflow), "AtelierStory")["story"]["style"] == "oil"
