"""Checking, retrying and pruning on the trained painters, through the API and in Chromium."""

import json
import re

import numpy as np
import pytest
import torch
from PIL import Image
from playwright.sync_api import expect

from scripts.host import RunError
from testbed.graphs import node
from testbed.stage import reading, world, writer
from testbed.stage.graphs import passes_through_the_model, retry, studio
from tests.support.canvas import open_on_stage

LOOK = ("red", "bow", "smooth", "boots")


def saved_as(source):
    return node("SaveImage", images=source, filename_prefix="checked")


def test_pictures_of_any_size_are_sorted_with_overlays_and_masks(host):
    owls = [world.Figure("owl", LOOK, "tiny", column, 2) for column in (0, 4)]
    (host.base / "input/owls").mkdir(parents=True, exist_ok=True)
    world.picture(owls, "snow", 128).save(host.base / "input/owls/a.png")
    world.picture(owls[:1], "night").save(host.base / "input/owls/b.png")
    given = {"images": ["own", 0], "checks": "2 owls", "requirements": "number of foxes: 0"}
    graph = {
        "judges": node("StageJudges"),
        "own": node("AtelierLoadPictures", files="owls"),
        "check": node("AtelierCheck", **given, outline_all=False, detector=["judges", 0]),
        "mask": node("MaskToImage", mask=["check", 3]),
        "masks": saved_as(["mask", 0]),
        **{str(place): saved_as(["check", place]) for place in (0, 1, 2, 4)},
    }

    def shown(key):
        return [Image.open(host.saved(file)) for file in outputs.get(key, {}).get("images", ())]

    outputs = host.run(graph)
    assert [[each.width for each in shown(key)] for key in "014"] == [[128], [64], [128, 128, 64]]
    boxes = [(0, 16, 16, 40), (0, 32, 32, 80), (64, 32, 96, 80)]
    assert sorted(each.getbbox() for each in shown("masks")) == boxes and len(shown("2")) == 4

    graph["check"]["inputs"]["checks"] = "a frog"
    outputs = host.run(graph)
    assert (len(shown("0")), len(shown("1")), len(shown("masks"))) == (0, 2, 0)
    graph["own"]["inputs"]["files"] = "../log.txt"
    with pytest.raises(RunError, match="is not inside"):
        host.run(graph)


def test_only_a_picture_that_passes_is_saved_and_a_hopeless_line_costs_no_render(host):
    graph = studio("SD15") | {"passed": saved_as(["loop", 0]), "nearest": saved_as(["loop", 4])}
    outputs = host.run(graph | {"loop": retry("three owls in the snow", "3 owls", 0, budget=20)})
    [image] = outputs["passed"]["images"]
    assert len(reading.read(Image.open(host.saved(image))).of_kind("owl")) == 3
    assert "nearest" not in outputs

    outputs = host.run(graph | {"loop": retry("a fox", "9 foxes", 0, budget=2)})
    assert "passed" not in outputs and outputs["nearest"]["images"]
    passes_through_the_model(host, graph)
    with pytest.raises(RunError, match="needs a vision model"):
        host.run(graph | {"loop": retry("an owl", "an owl\nIs it awake?", 0)})
    assert passes_through_the_model(host, graph) == 0


@pytest.mark.parametrize(("family", "sampler"), [("SD15", "dpmpp_2m"), ("Flux", "euler")])
def test_a_picture_that_survives_pruning_equals_its_job_alone(host, server, family, sampler):
    server.script, graph = writer.server_script, studio(family, sampler_name=sampler, steps=24)
    graph["first"] = node("EmptyImage", width=64, height=64, batch_size=1, color=0)
    models = {
        "language_model": ["writer", 0],
        "embedder": ["judges", 1],
        "renderer": ["renderer", 0],
    }
    brief = {"prompt": "a fox", "traits": "", "locked": "", "profile": "", "seed": 1}
    values = {"candidates": 5, "keep": 2, "faithfulness": 0.1, "spread": 1, "temperature": 1}
    graph["set"] = node(
        "HomogeneityExpand", first_images=["first", 0], prune=True, **models, **brief, **values
    )
    passes_through_the_model(host, graph)
    outputs = host.run(graph | {"out": node("ShowTensor", images=["set", 1])})
    [found], pruned = outputs["set"]["report"], passes_through_the_model(host, graph)
    assert not all(each["finished"] for each in found["dropped"])

    alone, last = studio(family, sampler_name=sampler, steps=24), found["kept"][-1]
    job = {"prompt": last["prompt"], "seed": last["seed"], "count": 1}
    alone["one"] = node("AtelierRender", renderer=["renderer", 0], **job)
    [expected] = host.run(alone | {"out": node("ShowTensor", images=["one", 0])})["out"]["values"]
    assert (torch.tensor(outputs["out"]["values"][-1]) - torch.tensor(expected)).abs().max() < 0.005
    assert (pruned, passes_through_the_model(host, alone)) == (2 * (5 * 6 + 2 * 24), 2 * 24)


def test_a_pruned_loop_finishes_the_nearest_when_none_passes(host):
    graph = studio("SD15") | {"loop": retry("a fox", "9 foxes", 0, budget=2, prune=True)}
    passes_through_the_model(host, graph)
    [found] = host.run(graph)["loop"]["report"]
    assert [each["finished"] for each in found["attempts"]] == [False, False, False, True]
    assert passes_through_the_model(host, graph) == 2 * (3 * 6 + 20)


@pytest.mark.parametrize(
    ("sampling", "message"),
    [
        ({"steps": 8}, "saves nothing at 8 steps"),
        ({"sampler_name": "euler_ancestral"}, "euler_ancestral.*such as euler"),
    ],
)
def test_pruning_is_refused_where_it_cannot_help(host, sampling, message):
    with pytest.raises(RunError, match=message):
        host.run(studio("SD15", **sampling) | {"loop": retry("a fox", "a fox", 0, prune=True)})


def test_an_artist_edits_drafted_checks_and_sees_each_attempt(canvas, server):
    server.script = writer.server_script
    open_on_stage(canvas, "check_and_retry")
    canvas.set("AtelierDraftChecks", prompt="an owl above a fox in the forest")
    canvas.set("AtelierRetry", budget=12)
    outputs = canvas.run()
    result = canvas.result_of("AtelierRetry")
    expect(result).to_contain_text(re.compile("Passed on attempt.*Attempt 1 .*Seed 0", re.DOTALL))
    assert np.array(Image.open(canvas.host.saved(outputs["8"]["images"][0]))).any()
    canvas.screenshot("check-and-retry")

    canvas.page.get_by_role("button", name="Edit", exact=True).dispatch_event("click")
    assert canvas.api_form()["20"]["inputs"]["checks"] == "an owl above a fox"
    canvas.set("AtelierDraftChecks", checks="7 owls")
    canvas.set("AtelierRetry", budget=2)
    assert "8" not in canvas.run()
    canvas.reload()
    expect(result).to_contain_text("None of 2 passed")
    assert not canvas.errors, json.dumps(canvas.errors)


def test_typed_checks_load_no_language_model(host):
    missing = node("AtelierLanguageModel", endpoint="local", model="no/such", keep_loaded=False)
    typed = node("AtelierDraftChecks", language_model=["model", 0], prompt="owls", checks="2 owls")
    assert host.run({"model": missing, "draft": typed})["draft"]["report"] == [
        {"checks": ["2 owls"]}
    ]
