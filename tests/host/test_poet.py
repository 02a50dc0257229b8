import json

import pytest
from PIL import Image

from scripts.host import RunError
from scripts.workflows import inputs, node_id
from testbed.graphs import bundled, node, report, watch
from testbed.world.writer import server_script


@pytest.fixture(autouse=True)
def world_writer(server):
    server.script = server_script


@pytest.mark.parametrize("family", ["SD15", "SDXL", "Flux"])
def test_the_workflow_saves_ten_pictures_and_a_sheet(host, family):
    workflow = bundled("poet", family)
    outputs = host.run(workflow)
    saved = [host.saved(image) for output in outputs.values() for image in output.get("images", [])]
    assert [Image.open(p).size for p in saved if p.name.startswith("picture")] == [(96, 64)] * 10
    assert sum(path.name.startswith("sheet") for path in saved) == 1
    expansion = report(workflow, outputs, "HomogeneityExpand")
    assert (expansion["renderer"], len(expansion["dropped"])) == (family, 14)
    assert report(workflow, outputs, "PromptInversion")["steps"] == 50


def test_choosing_again_renders_nothing_and_asks_nothing(host, server):
    workflow = bundled("poet")
    batches = watch(host, workflow, node_id(workflow, "TinyCheckpoint"))
    first = report(workflow, host.run(workflow), "HomogeneityExpand")
    assert sum(batches()) == 10 + 24
    server.reset(server_script)
    inputs(workflow, "HomogeneityExpand").update(keep=4, faithfulness=2)
    again = report(workflow, host.run(workflow), "HomogeneityExpand")
    assert (sum(batches()), server.requests) == (10 + 24, [])
    assert len(again["kept"]) == 4
    assert again["kept"][0]["score"] != first["kept"][0]["score"]


def test_a_headless_client_carries_the_profile_into_the_next_round(host, server):
    workflow = bundled("poet_personalize")
    assert report(workflow, host.run(workflow), "AtelierFeedback")["usage"]["calls"] == 0
    inputs(workflow, "AtelierFeedback").update(rating=3, most_liked=1, least_liked=10)
    profile = report(workflow, host.run(workflow), "AtelierFeedback")["profile"]
    parts = server.requests[-1]["messages"][-1]["content"]
    assert [part["type"] for part in parts] == ["image_url", "image_url", "text"]
    assert "Avoid: striped" in profile and "Rated 3/7: an inventor at work" in profile

    inputs(workflow, "HomogeneityExpand").update(profile=profile, traits="dotted, fog")
    kept = report(workflow, host.run(workflow), "HomogeneityExpand")["kept"]
    assert not any("striped" in each["prompt"] for each in kept)


def inversion(**changes):
    workflow = bundled("poet")
    wanted = {
        key: workflow[key]
        for key in (node_id(workflow, t) for t in ("AtelierEmbedder", "PromptInversion"))
    }
    inputs(wanted, "PromptInversion").update({"images": ["images", 0], "prompt": ""} | changes)
    return wanted | {"images": node("OddImages")}


def test_mixed_sizes_and_channels_with_an_empty_prompt(host):
    graph = inversion()
    found = report(graph, host.run(graph), "PromptInversion")
    assert found["images"] == 4
    assert "fog" in found["traits"]  # The world's word for grey.


def test_one_image_and_a_prompt_past_the_token_budget(host):
    graph = inversion(prompt="a very long prompt " * 100)
    graph["images"] = node("EmptyImage", width=64, height=64, batch_size=1, color=0x0F0F2D)
    found = report(graph, host.run(graph), "PromptInversion")
    assert (found["images"], found["truncated"], len(found["prompt"].split())) == (1, True, 15)


def test_inversion_still_gets_gradients_after_free(host):
    graph = inversion(seed=3)
    before = report(graph, host.run(graph), "PromptInversion")
    host.call("/free", {"unload_models": True, "free_memory": True})
    host.run({"1": node("ShowLoadedModels", nonce=1)})
    assert report(graph, host.run(graph), "PromptInversion") == before


@pytest.mark.parametrize(
    ("class_type", "change", "message"),
    [
        ("AtelierRender", {"prompt": " "}, "The prompt is empty"),
        ("AtelierEmbedder", {"model": "sentence-transformers/all-MiniLM-L6-v2"}, "Load Embedder"),
        ("HomogeneityExpand", {"keep": 30}, "above candidates"),
        ("HomogeneityExpand", {"profile": "I like fog"}, "Line 1 of the profile"),
        ("AtelierRenderer", {"width": 4096, "height": 4096}, "pixels to render"),
    ],
)
def test_bad_input_gets_a_clear_error(host, class_type, change, message):
    workflow = bundled("poet")
    inputs(workflow, class_type).update(change)
    inputs(workflow, "AtelierRender")["count"] = 30 if "width" in change else 2
    with pytest.raises(RunError, match=message):
        host.run(workflow)


def test_every_saved_picture_has_its_own_prompt_and_seed_and_they_stay_paired(host):
    workflow = bundled("poet")
    inputs(workflow, "HomogeneityExpand").update(keep=3, candidates=4)
    workflow["text"] = node("StringLength", string=["8", 0])
    workflow["scaled"] = node(
        "ImageScale",
        image=["8", 1],
        upscale_method="area",
        width=["text", 0],
        height=8,
        crop="disabled",
    )
    workflow["shown"] = node("PreviewImage", images=["scaled", 0])
    outputs = host.run(workflow)
    kept = report(workflow, outputs, "HomogeneityExpand")["kept"]
    assert len(outputs["shown"]["images"]) == 3
    for each, file in zip(kept, outputs["10"]["images"], strict=True):
        texts = Image.open(host.saved(file)).info
        prompt, negative, settings = texts["parameters"].splitlines()
        assert negative == "Negative prompt: text, watermark, blurry"
        assert prompt == each["prompt"] and "prompt" in texts
        assert settings.startswith("Steps: 2, Sampler: ") and f"Seed: {each['seed']}," in settings


def test_stock_nodes_between_proposing_and_choosing_keep_what_expand_prompt_keeps(host):
    small = {"keep": 2, "candidates": 4, "steps": 2}

    def kept(name, kind):
        workflow = bundled(name)
        inputs(workflow, "AtelierRender")["count"] = 2
        for each in workflow.values():
            for widget in small.keys() & each["inputs"].keys():
                each["inputs"][widget] = small[widget]
        return [
            (e["prompt"], e["seed"]) for e in report(workflow, host.run(workflow), kind)["kept"]
        ]

    assert kept("poet_own_graph", "AtelierChoose") == kept("poet", "HomogeneityExpand")


def test_picks_belong_to_their_pictures_and_the_artists_own_can_be_liked(host, server):
    workflow = bundled("poet_personalize")
    inputs(workflow, "HomogeneityExpand").update(keep=3, candidates=4)
    shown = report(workflow, host.run(workflow), "AtelierFeedback")["pictures"]
    picks = [each | {"liked": place < 2} for place, each in enumerate(shown)]
    workflow["own"] = node("EmptyImage", width=32, height=32, batch_size=1, color=255)
    inputs(workflow, "AtelierFeedback").update(picks=json.dumps(picks), liked_images=["own", 0])
    inputs(workflow, "HomogeneityExpand")["seed"] = 99
    host.run(workflow)
    *pictures, text = server.requests[-1]["messages"][-1]["content"]
    assert len(pictures) == 4
    assert f'Picture 4 is disliked. Its prompt: "{shown[2]["prompt"]}"' in text["text"]
