import re
import uuid

import pytest
import torch
from PIL import Image

from scripts.host import RunError
from scripts.workflows import inputs, node_id
from testbed.graphs import bundled, node, report
from testbed.world.writer import server_script


@pytest.fixture(autouse=True)
def world_writer(server):
    server.script = server_script


def watch(host, graph, source, most=100):
    """Puts a watch between the model and the renderer. Returns a reader of its batch sizes."""
    tag = uuid.uuid4().hex
    graph["watch"] = node("ScarceMemory", model=[source, 0], most=most, tag=tag)
    inputs(graph, "AtelierRenderer")["model"] = ["watch", 0]
    log = host.base / "log.txt"
    return lambda: [int(n) for n in re.findall(rf"{tag} samples (\d+)", log.read_text("utf-8"))]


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


def rendering(family, count):
    settings = {"steps": 3, "cfg": 4, "sampler_name": "euler", "scheduler": "normal"}
    parts = {"model": ["tiny", 0], "clip": ["tiny", 1], "vae": ["tiny", 2]}
    size = {"width": 96, "height": 64}
    return settings, {
        "tiny": node("TinyCheckpoint", ckpt_name=family),
        "renderer": node(
            "AtelierRenderer", **parts, **size, **settings, guidance=2.0, negative="blur"
        ),
        "set": node("AtelierRender", renderer=["renderer", 0], prompt="a fox", count=count, seed=5),
        "out": node("ShowTensor", images=["set", 0]),
    }


@pytest.mark.parametrize("family", ["SDXL", "Flux"])
def test_a_picture_of_the_set_is_what_ksampler_gives_with_its_seed_and_a_lora(host, family):
    settings, graph = rendering(family, 3)
    graph |= {
        "lora": node("RandomLora", model=["tiny", 0]),
        "fox": node("CLIPTextEncode", clip=["tiny", 1], text="a fox"),
        "guided": node("FluxGuidance", conditioning=["fox", 0], guidance=2.0),
        "blur": node("CLIPTextEncode", clip=["tiny", 1], text="blur"),
        "negative": node("FluxGuidance", conditioning=["blur", 0], guidance=2.0),
        "empty": node("EmptyLatentImage", width=96, height=64, batch_size=1),
        "sampler": node(
            "KSampler",
            model=["lora", 0],
            positive=["guided", 0],
            negative=["negative", 0],
            latent_image=["empty", 0],
            seed=7,
            denoise=1,
            **settings,
        ),
        "decode": node("VAEDecode", samples=["sampler", 0], vae=["tiny", 2]),
        "stock": node("ShowTensor", images=["decode", 0]),
    }
    graph["renderer"]["inputs"]["model"] = ["lora", 0]
    outputs = host.run(graph)
    ours, [stock] = (torch.tensor(outputs[name]["values"]) for name in ("out", "stock"))
    assert (ours[2] - stock).abs().max() < 1 / 255 < (ours[1] - stock).abs().mean()


def test_a_batch_that_does_not_fit_is_halved(host):
    _, graph = rendering("SD15", 7)
    roomy = torch.tensor(host.run(graph)["out"]["values"])
    batches = watch(host, graph, "tiny", most=3)
    torch.testing.assert_close(
        torch.tensor(host.run(graph)["out"]["values"]), roomy, atol=0.005, rtol=0
    )
    assert batches() == [3, 3, 1]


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
