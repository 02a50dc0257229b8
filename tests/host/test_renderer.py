"""The Renderer against the stock samplers, on the artist's own pipeline."""

import pytest
import torch

from scripts.host import RunError
from testbed.graphs import node, watch

SETTINGS = {"steps": 3, "cfg": 4, "sampler_name": "euler", "scheduler": "normal"}


def both_ways(family, **changes):
    """A set of three from seed 5 in "out", and the stock nodes' picture of seed 7 in "stock"."""
    parts = {"model": ["lora", 0], "clip": ["tiny", 1], "vae": ["tiny", 2]}
    size, settings = {"width": 96, "height": 64}, SETTINGS | changes
    stock = {"model": ["lora", 0], "positive": ["positive", 0], "negative": ["negative", 0]}
    return {
        "tiny": node("TinyCheckpoint", ckpt_name=family),
        "lora": node("RandomLora", model=["tiny", 0]),
        "renderer": node(
            "AtelierRenderer", **parts, **size, **settings, guidance=2, negative="blur"
        ),
        "set": node("AtelierRender", renderer=["renderer", 0], prompt="a fox", count=3, seed=5),
        "out": node("ShowTensor", images=["set", 0]),
        "fox": node("CLIPTextEncode", clip=["tiny", 1], text="a fox"),
        "blur": node("CLIPTextEncode", clip=["tiny", 1], text="blur"),
        "positive": node("FluxGuidance", conditioning=["fox", 0], guidance=2),
        "negative": node("FluxGuidance", conditioning=["blur", 0], guidance=2),
        "empty": node("EmptyLatentImage", **size, batch_size=1),
        "sampler": node(
            "KSampler", **stock, latent_image=["empty", 0], seed=7, **{"denoise": 1} | settings
        ),
        "decode": node("VAEDecode", samples=["sampler", 0], vae=["tiny", 2]),
        "stock": node("ShowTensor", images=["decode", 0]),
    }


def assert_equal_to_stock(host, graph):
    outputs = host.run(graph)
    ours, [stock] = (torch.tensor(outputs[name]["values"]) for name in ("out", "stock"))
    assert ours.shape == (3, 64, 96, 3)
    assert (ours[2] - stock).abs().max() < 1 / 255 < (ours[1] - stock).abs().mean()


@pytest.mark.parametrize("family", ["SDXL", "Flux", "ZImage", "Flux2", "QwenImage"])
def test_a_picture_of_the_set_is_what_ksampler_gives_with_its_seed(host, family):
    graph = both_ways(family)
    if family in ("Flux2", "QwenImage"):
        graph["vae"] = node("OwnVae", family=family)
        graph["renderer"]["inputs"]["vae"] = graph["decode"]["inputs"]["vae"] = ["vae", 0]
    if family == "Flux2":
        graph["empty"]["class_type"] = "EmptyFlux2LatentImage"
    assert_equal_to_stock(host, graph)


@pytest.mark.parametrize("sampler", ["euler_ancestral", "dpmpp_2m_sde", "dpm_adaptive", "uni_pc"])
def test_it_is_so_with_any_sampler(host, sampler):
    assert_equal_to_stock(host, both_ways("SD15", sampler_name=sampler))


def test_it_is_so_with_a_sampler_and_sigmas_of_the_artists_own(host):
    graph = both_ways("SD15")
    graph["kind"] = node("SamplerEulerAncestral", eta=0.6, s_noise=1)
    graph["sigmas"] = node("KarrasScheduler", steps=4, sigma_max=9, sigma_min=0.1, rho=5)
    own = {"sampler": ["kind", 0], "sigmas": ["sigmas", 0]}
    graph["renderer"]["inputs"] |= own
    given = graph["sampler"]["inputs"]
    given = {name: given[name] for name in ("model", "positive", "negative", "cfg", "latent_image")}
    graph["sampler"] = node("SamplerCustom", **given, **own, add_noise=True, noise_seed=7)
    assert_equal_to_stock(host, graph)


def test_it_is_so_from_a_masked_latent(host):
    graph = both_ways("SD15", denoise=0.6)
    graph["picture"] = node("EmptyImage", width=96, height=64, batch_size=1, color=0x3080C0)
    graph["encoded"] = node("VAEEncode", pixels=["picture", 0], vae=["tiny", 2])
    graph["mask"] = node("SolidMask", value=0.8, width=96, height=64)
    graph["empty"] = node("SetLatentNoiseMask", samples=["encoded", 0], mask=["mask", 0])
    graph["renderer"]["inputs"] |= {"latent": ["empty", 0], "width": 512}
    assert_equal_to_stock(host, graph)

    graph["picture"]["inputs"]["batch_size"] = 2
    with pytest.raises(RunError, match="batch_size to 1"):
        host.run(graph)


def test_it_is_so_with_a_controlnet(host):
    def controlled(positive):
        parts = {
            "control_net": ["control", 0],
            "image": ["control", 1],
            "negative": ["negative", 0],
        }
        span = {"strength": 1, "start_percent": 0, "end_percent": 1}
        return node("ControlNetApplyAdvanced", positive=[positive, 0], **parts, **span)

    graph = both_ways("SDXL") | {"control": node("TinyControlNet", family="SDXL", count=1)}
    graph |= {"for stock": controlled("positive"), "for us": controlled("negative")}
    graph["sampler"]["inputs"].update(positive=["for stock", 0], negative=["for stock", 1])
    graph["renderer"]["inputs"].update(
        conditioning=["for us", 0], negative_conditioning=["for us", 1]
    )
    assert_equal_to_stock(host, graph)


def test_a_batch_that_does_not_fit_is_halved(host):
    graph = both_ways("SD15")
    graph["set"]["inputs"]["count"] = 7
    roomy = torch.tensor(host.run(graph)["out"]["values"])
    batches = watch(host, graph, "lora", most=3)
    torch.testing.assert_close(
        torch.tensor(host.run(graph)["out"]["values"]), roomy, atol=0.005, rtol=0
    )
    assert batches() == [3, 3, 1]
