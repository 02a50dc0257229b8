"""Character sheets and a panel's checks on Story Board, through the API and in Chromium."""

import json
from statistics import fmean

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from scripts.host import RunError
from scripts.workflows import inputs
from testbed.graphs import node
from testbed.stage import stories, world
from testbed.stage.graphs import FAMILIES, passes_through_the_model, studio
from testbed.stage.reading import read
from tests.support.canvas import open_on_stage

TALE = stories.tale(0)


def told(host, graph):
    return host.run(graph)["board"]["report"][0]


def edited(graph, story):
    graph["board"]["inputs"]["story"] = json.dumps(story)
    return graph


def pixels(host, story):
    return np.stack([stories.take(host, each["picture"]) for each in story["panels"]]).astype(int)


@pytest.mark.parametrize("family", FAMILIES)
def test_on_a_trained_painter_panels_take_the_traits_of_their_sheets(host, family):
    tales = [stories.tale(seed) for seed in (1, 2)]
    painted = stories.on_the_board(host, family, tales, own_sheets=True)
    held = [stories.measure(tale, *own) for tale, own in zip(tales, painted, strict=True)]
    shares = {name: fmean(each for own in held for each in own[name]) for name in held[0]}
    assert shares["with_reference"] > 0.7 and shares["place"] > 0.7 and shares["background"] > 0.9


def tiny_board(host, family, panels=slice(3, 6), **settings):
    graph = studio("SD15", steps=3, cfg=2) | {"painter": node("TinyCheckpoint", ckpt_name=family)}
    graph["vae"] = node("PlainVae", model=["painter", 0], scale=16 if family == "Flux2" else 8)
    graph["renderer"]["inputs"].update(
        vae=["vae", 0], width=96, negative="blur", scheduler="normal"
    )
    graph["board"] = stories.board(host, TALE, own_sheets=True, **settings)
    story = json.loads(graph["board"]["inputs"]["story"])
    return edited(graph, story | {"panels": story["panels"][panels]})


@pytest.mark.parametrize("family", ["SDXL", "SD3", "Flux", "Flux2", "QwenImage", "ZImage"])
def test_through_attention_a_panel_depends_on_its_sheets_and_on_no_other_panel(host, family):
    def painted(panels, **settings):
        graph = tiny_board(host, family, panels, sheet_route="attention", **settings)
        graph["renderer"]["inputs"]["denoise"] = 0.7  # So that most steps follow the sheets.
        story = told(host, graph)["story"]
        last = pixels(host, story)[-1]
        (host.base / "input/atelier/takes" / story["panels"][-1]["picture"]).unlink()
        host.call("/free", {"free_memory": True})
        host.run({"1": node("ShowLoadedModels", nonce=4)})
        return last

    together = painted(slice(3, 6), likeness=4)
    alone, plain = (np.abs(painted(slice(5, 6), likeness=each) - together) for each in (4, 0))
    assert alone.max() <= 1 and plain.mean() > 10 * alone.mean() + 0.005


@pytest.mark.parametrize("family", ["Flux2", "Flux", "QwenImage"])
def test_reference_pictures_give_what_the_stock_nodes_give(host, family):
    route = "automatic" if family == "Flux2" else "reference pictures"
    graph = tiny_board(host, family, slice(5, 6), sheet_route=route)
    story = told(host, graph)["story"]
    [job], word = story["panels"][0]["takes"][0]["jobs"], "Picture" if "Qwen" in family else "image"
    legend = [
        f"{m['name']} is the character in {word} {n}." for n, m in enumerate(story["cast"], 1)
    ]
    prompt = " ".join([*legend, "Keep each one's look exactly, in a new scene.", job["prompt"]])

    clip, vae = ["painter", 1], ["vae", 0]
    stock = {key: graph[key] for key in ("painter", "vae")}
    for n, member in enumerate(story["cast"], 1):
        stock[f"image{n}"] = node("LoadImage", image=member["sheet"]["file"])
        stock[f"latent{n}"] = node("VAEEncode", pixels=[f"image{n}", 0], vae=vae)
    for name, text in (("positive", prompt), ("negative", "blur")):
        stock[f"{name}0"] = node("CLIPTextEncode", clip=clip, text=text)
        for n in (1, 2):
            earlier = {"conditioning": [f"{name}{n - 1}", 0], "latent": [f"latent{n}", 0]}
            stock[f"{name}{n}"] = node("ReferenceLatent", **earlier)
        if family == "QwenImage":
            images = {key: [key, 0] for key in ("image1", "image2")}
            stock[f"{name}2"] = node(
                "TextEncodeQwenImageEditPlus", clip=clip, prompt=text, vae=vae, **images
            )
        stock[name] = node("FluxGuidance", conditioning=[f"{name}2", 0], guidance=1)
    empty = "EmptyFlux2LatentImage" if family == "Flux2" else "EmptyLatentImage"
    stock["empty"] = node(empty, width=96, height=64, batch_size=1)
    given = {name: [name, 0] for name in ("positive", "negative")}
    given |= {
        "model": ["painter", 0],
        "latent_image": ["empty", 0],
        "seed": job["seed"],
        "denoise": 1,
    }
    given |= {
        k: graph["renderer"]["inputs"][k] for k in ("steps", "cfg", "sampler_name", "scheduler")
    }
    stock["sampler"] = node("KSampler", **given)
    stock["decode"] = node("VAEDecode", samples=["sampler", 0], vae=vae)
    outputs = host.run(stock | {"out": node("ShowTensor", images=["decode", 0])})
    assert np.abs(255 * np.array(outputs["out"]["values"]) - pixels(host, story)).max() < 1


def test_a_sheet_that_is_saved_again_repaints_its_panels_alone_and_bad_ones_are_named(host):
    graph = studio("SD15", steps=4) | {"board": stories.board(host, TALE, own_sheets=True)}
    story = told(host, graph)["story"]
    graph["board"]["inputs"]["rate"] = 0.3  # Panels with sheets do not use it.
    assert told(host, edited(graph, story))["painted"] == 0
    file = host.base / "input" / story["cast"][0]["sheet"]["file"]
    world.picture(TALE.cast[:1], "snow").save(file)
    assert told(host, graph)["painted"] == 4
    file.unlink()  # The copy among the takes is enough.
    assert told(host, graph)["painted"] == 0

    Image.new("RGB", (9, 9), "white").save(file)
    for name, message in (
        (file.name, "is blank"),
        ("gone.png", "is not in"),
        ("../a", "not inside"),
    ):
        story["cast"][0]["sheet"] = {"file": name}
        with pytest.raises(RunError, match=message):
            host.run(edited(graph, story))


def test_asking_for_sheets_first_paints_those_that_are_asked_for_or_else_everyones(host):
    graph = studio("SD15") | {"board": stories.board(host, TALE)}
    story = json.loads(graph["board"]["inputs"]["story"]) | {"only_sheets": True}
    assert told(host, edited(graph, story))["painted"] == 2
    story["cast"][0]["sheet"] = {"seed": 5}
    assert [bool(m["sheet"]) for m in told(host, edited(graph, story))["story"]["cast"]] == [1, 0]


def test_a_panel_is_tried_until_it_passes_its_checks_and_is_then_left_alone(host):
    graph = studio("SD15") | {"board": stories.board(host, TALE, budget=20)}
    panels = [
        {"id": "a", "scene": "four frogs in the snow", "checks": "3 frogs"},
        {"id": "b", "scene": "an owl in the snow"},
    ]
    with pytest.raises(RunError, match=r"Panel 1: .*needs a detector"):
        host.run(edited(graph, {"panels": panels}))
    graph["board"]["inputs"]["detector"] = ["judges", 0]
    story = told(host, graph)["story"]
    checked, other = story["panels"]
    assert checked["checked"]["passed"] and len(other["takes"]) == 1
    assert len(read(stories.take(host, checked["picture"])).of_kind("frog")) == 3
    passes_through_the_model(host, graph)
    assert told(host, edited(graph, story))["story"] == story
    assert passes_through_the_model(host, graph) == 0


def test_an_illustrator_approves_one_sheet_and_brings_another(canvas, tmp_path):
    def press(name):
        page.get_by_role("button", name=name, exact=True).dispatch_event("click")
        canvas.await_empty_queue()
        return json.loads(inputs(canvas.api_form(), "AtelierStory")["story"])

    open_on_stage(canvas, "scene_book")
    page, sheets = canvas.page, canvas.page.locator(".atelier-sheet img")
    scenes = "The fox on the left in the snow.\nThe owl on the right in the forest."
    canvas.set("AtelierScenes", scenes=scenes, cast="the fox: a fox\nthe owl: an owl")
    first = press("Sheets first")
    expect(sheets).to_have_count(2)
    assert not any(panel["takes"] for panel in first["panels"])
    second = press("Paint a sheet of the fox")
    assert [a == b for a, b in zip(first["cast"], second["cast"], strict=True)] == [False, True]
    approved = press("Approve the sheet of the fox")["cast"][0]

    assert press("Paint a sheet of the fox")["cast"][0] != approved == press("Undo")["cast"][0]

    own = world.Figure("owl", ("yellow", "cap", "belted", "skates"), "tiny", 3, 2)
    world.picture([own], "plain", 256).save(tmp_path / "my owl.png")
    page.locator(".atelier-member input[type=file]").nth(1).set_input_files(tmp_path / "my owl.png")
    expect(page.get_by_role("button", name="Approve the sheet of the owl")).to_have_count(0)
    canvas.set("AtelierScenes", cast="Style: ink\nthe fox: a sly fox\nthe owl: an owl")
    story = press("Paint changes")
    assert story["cast"][0]["sheet"] == approved["sheet"] and "sly" in story["cast"][0]["look"]
    [owl] = read(stories.take(canvas.host, story["panels"][1]["picture"])).of_kind("owl")[:1]
    assert sum(a == b for a, b in zip(owl.look, own.look, strict=True)) >= 3
    canvas.screenshot("sheets")
    canvas.reload()
    expect(sheets).to_have_count(2)
    assert press("Paint changes") == story

    press("Remove the sheet of the fox")
    press("Paint a sheet of the fox")
    canvas.reload()  # Undo does not outlast this.
    press("Go back to an earlier sheet of the fox")
    back = press("Paint changes")
    assert (back["panels"], back["cast"][0]["sheet"]) == (story["panels"], approved["sheet"])
    assert not canvas.errors
