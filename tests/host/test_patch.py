import json

import pytest
import torch

from scripts.host import RunError
from testbed.graphs import node, sampling
from tests.support.patching import PATCH, PROMPTS, distance, patch, values

families = pytest.mark.parametrize("family", ["SD15", "SDXL", "SD3", "Flux", "QwenImage", "ZImage"])
unets = pytest.mark.parametrize("family", ["SD15", "SDXL"])
OTHERS = {PATCH: "sources", "PlainEquations": "batch"}


def assert_equals_the_equations(host, family, settings, edit=lambda graph: None, **sampler):
    def run(kind, **changes):
        own = {k: v for k, v in (settings | changes).items() if k != OTHERS[kind]}
        graph = sampling(family, PROMPTS, patch(kind, **own), **sampler)
        edit(graph)
        return values(host, graph)

    ours, plain, unpatched = run(PATCH), run("PlainEquations"), run(PATCH, rate=0)
    assert distance(ours, plain) < min(1e-4, distance(ours, unpatched) / 100)


@families
@pytest.mark.parametrize(("references", "batch"), [(0, 8), (1, 2), (2, 8)])
def test_the_patch_equals_equations_1_to_3(host, family, references, batch):
    assert_equals_the_equations(host, family, {"references": references, "batch": batch})


@families
def test_it_does_so_at_cfg_1(host, family):
    assert_equals_the_equations(host, family, {"start": 0.5, "rate": 0.3}, cfg=1)


@families
def test_it_does_so_with_cond_and_uncond_in_one_call(host, family):
    def stock_prompt(graph):
        graph["positive"] = node("CLIPTextEncode", clip=["tiny", 1], text="a fox")
        graph["negative"]["inputs"]["text"] = "a mess"

    assert_equals_the_equations(host, family, {}, stock_prompt, batch=3)


@families
def test_it_does_so_with_a_lora(host, family):
    def add_lora(graph):
        graph["lora"] = node("RandomLora", model=["tiny", 0])

    assert_equals_the_equations(host, family, {"model": "lora"}, add_lora)


@unets
@pytest.mark.parametrize("hints", [1, 4])
def test_it_does_so_with_a_controlnet_in_small_batches(host, family, hints):
    def add_control(graph):
        graph["control"] = node("TinyControlNet", family=family, count=hints)
        graph["guided"] = node(
            "ControlNetApplyAdvanced",
            positive=["positive", 0],
            negative=["negative", 0],
            control_net=["control", 0],
            image=["control", 1],
            strength=1,
            start_percent=0,
            end_percent=1,
        )
        graph["sampler"]["inputs"].update(positive=["guided", 0], negative=["guided", 1])

    assert_equals_the_equations(host, family, {"batch": 3}, add_control)


@families
def test_a_panel_borrows_from_the_references_of_its_own_cast(host, family):
    def add_cast(graph):
        graph["cast"] = node("TextList", texts=json.dumps(["Fox", "owl", "fox\nOwl", "owl"]))
        graph["positive"]["inputs"]["characters"] = ["cast", 0]

    settings = {"references": 1, "batch": 2, "sources": "[[], [], [0, 1], [1]]"}
    assert_equals_the_equations(host, family, settings, add_cast)


@families
def test_another_override_gets_the_joined_keys(host, family):
    def run(sharpen):
        other = node("OtherOverride", model=["tiny", 0], sharpen=sharpen, tag=family)
        return values(host, sampling(family, PROMPTS, patch(model="other")) | {"other": other})

    ours = values(host, sampling(family, PROMPTS, patch()))
    assert distance(run(1), ours) < 1e-4 < distance(run(2), ours)
    assert f"{family} sees 24 more keys" in (host.base / "log.txt").read_text(encoding="utf-8")


@families
@pytest.mark.parametrize("sampler", ["dpmpp_2m", "euler_ancestral"])
def test_a_long_story_in_small_batches_equals_it_in_one(host, family, sampler):
    prompts = [f"scene {'far ' * number}" for number in range(9)]
    whole = sampling(family, prompts, patch(batch=9), sampler_name=sampler, steps=2)
    parts = sampling(family, prompts, patch(model="small", batch=4), sampler_name=sampler, steps=2)
    parts["small"] = node("LargestBatch", model=["tiny", 0], most=4)
    assert distance(values(host, parts), values(host, whole)) < 1e-4


@pytest.mark.parametrize("family", ["SDXL", "ZImage"])
@pytest.mark.parametrize("sampler", ["euler", "euler_ancestral"])
def test_a_rerolled_panel_changes_alone_even_if_it_is_a_reference(host, family, sampler):
    def run(reroll):
        return values(host, sampling(family, PROMPTS, patch(reroll=reroll), sampler_name=sampler))

    first = run("")
    for reroll, changed in (("3: 7", [2]), ("Panel 1", [0]), ("2=5; 4=5", [1, 3])):
        moved = [n for n, panel in enumerate(run(reroll)) if distance(panel, first[n]) > 1e-4]
        assert moved == changed


def test_a_panel_does_not_depend_on_how_many_follow_it(host):
    short, long = (
        values(host, sampling("Flux", PROMPTS[:n], patch(reroll="3: 7"))) for n in (3, 4)
    )
    assert distance(long[:3], short) < 1e-4


@pytest.mark.parametrize(("reroll", "message"), [("5: 1", "the last is 4"), ("two", "as in 3: 17")])
def test_a_bad_reroll_is_an_error(host, reroll, message):
    with pytest.raises(RunError, match=message):
        host.run(sampling("SD15", PROMPTS, patch(reroll=reroll)))


def test_padded_prompts_are_refused_without_the_patch(host):
    with pytest.raises(RunError, match=r"differ in length.*Connect it before the sampler"):
        host.run(sampling("QwenImage", PROMPTS))


@unets
def test_rate_0_equals_the_unpatched_model(host, family):
    unpatched = values(host, sampling(family, PROMPTS))
    assert torch.equal(values(host, sampling(family, PROMPTS, patch(rate=0))), unpatched)


def test_a_patched_run_leaves_the_model_as_it_was(host):
    first = values(host, sampling("SD15", PROMPTS))
    assert not torch.equal(values(host, sampling("SD15", PROMPTS, patch())), first)
    again = sampling("SD15", PROMPTS)
    again["negative"]["inputs"]["text"] = "blur "  # The same tokens, but not in the host's cache.
    assert torch.equal(values(host, again), first)


def test_a_cancel_inside_the_model_leaves_it_as_it_was(host):
    plain = sampling("ZImage", PROMPTS[:1])
    first, other = (
        values(host, plain),
        node("OtherOverride", model=["tiny", 0], sharpen=1, tag="cancel"),
    )
    with pytest.raises(RunError, match="execution_interrupted"):
        host.run(sampling("ZImage", PROMPTS, patch(model="other")) | {"other": other})
    assert torch.equal(values(host, plain), first)


@families
def test_a_prompt_in_the_batch_paints_what_it_paints_alone(host, family):
    batched = values(host, sampling(family, PROMPTS, patch(rate=0)))
    for index in (1, 2):
        alone = sampling(family, PROMPTS, batch=4)
        alone["positive"] = node("CLIPTextEncode", clip=["tiny", 1], text=PROMPTS[index])
        assert distance(values(host, alone)[index], batched[index]) < 1e-4


def encoded(host, prompts, stock=None):
    graph = sampling("SD15", prompts) | {"out": node("ShowTensor", text=["positive", 0])}
    if stock:
        graph["positive"] = node("CLIPTextEncode", clip=["tiny", 1], text=stock)
    return values(host, graph)


def test_brackets_in_a_prompt_are_text(host):
    ours = encoded(host, ["a (fox:1.8) {a|b}"])
    assert torch.equal(ours, encoded(host, [""], stock=r"a \(fox:1.8\) {a|b}"))
    assert torch.equal(ours, encoded(host, [r"a \(fox:1.8\) {a|b}"]))
    assert not torch.equal(encoded(host, ["a embedding:fox"]), encoded(host, ["a"]))


def test_long_prompts_that_differ_at_the_end_encode_differently(host):
    fox, owl = encoded(host, ["word " * 150 + "fox", "word " * 150 + "owl"])
    assert not torch.allclose(fox, owl)


@pytest.mark.parametrize("patched", [True, False])
@pytest.mark.parametrize("batch", [2, 8])
def test_a_prompt_count_that_differs_from_the_batch_is_an_error(host, patched, batch):
    with pytest.raises(RunError, match=rf"prompts \(4\) differs .* size \({batch}\). Connect"):
        host.run(sampling("SD15", PROMPTS, patch() if patched else None, batch))


def test_a_list_of_prompts_sampled_one_by_one_is_an_error(host):
    graph = sampling("SD15", PROMPTS, patch(), batch=1)
    graph["positive"] = node("CLIPTextEncode", clip=["tiny", 1], text=["texts", 0])
    with pytest.raises(RunError, match="got one image"):
        host.run(graph)


def test_a_story_of_one_panel_is_painted_and_the_patch_says_that_it_is_idle(host):
    assert len(values(host, sampling("SD15", ["a fox"], patch()))) == 1
    assert "nothing to share" in (host.base / "log.txt").read_text(encoding="utf-8")


def test_flux2_shares_and_paints_each_prompt_of_a_batch_as_it_does_alone(host):
    def run(prompts, **own):
        graph = sampling("Flux2", prompts, patch(**own), steps=2)
        graph["empty"]["class_type"] = "EmptyFlux2LatentImage"
        return graph

    prompts = ["a fox", "an owl in the snow", "far " * 520]
    batched = values(host, run(prompts, rate=0))
    for index in (0, 2):
        alone = run(prompts, rate=0)
        alone["positive"] = node("CLIPTextEncode", clip=["tiny", 1], text=prompts[index])
        alone["empty"]["inputs"]["batch_size"] = 3
        assert distance(values(host, alone)[index], batched[index]) < 1e-4
    shared = values(host, run(prompts, references=1, rate=1))
    assert distance(shared[0], batched[0]) < 1e-4 < distance(shared[1], batched[1])


def test_an_unsupported_model_is_named(host):
    graph = sampling("SD15", PROMPTS, patch(model="other"))
    with pytest.raises(RunError, match="does not support Lumina2"):
        host.run(graph | {"other": node("TinyCheckpoint", ckpt_name="Lumina2")})


def test_a_reference_is_rerolled_under_a_mask_and_the_denoised_output_is_whole(host):
    def run(reroll):
        graph = sampling("SD15", PROMPTS, patch(reroll=reroll))
        given = {k: graph["sampler"]["inputs"][k] for k in ("model", "positive", "negative", "cfg")}
        graph["mask"] = node("SolidMask", value=1, width=96, height=64)
        graph["masked"] = node("SetLatentNoiseMask", samples=["empty", 0], mask=["mask", 0])
        graph["euler"] = node("KSamplerSelect", sampler_name="euler")
        graph["sigmas"] = node(
            "BasicScheduler", model=["tiny", 0], scheduler="normal", steps=3, denoise=1
        )
        given |= {"sampler": ["euler", 0], "sigmas": ["sigmas", 0], "latent_image": ["masked", 0]}
        graph["sampler"] = node("SamplerCustom", **given, add_noise=True, noise_seed=1)
        return values(host, graph | {"out": node("ShowTensor", latent=["sampler", 1])})

    first, second = run(""), run("2: 5")
    assert [distance(*both) > 1e-4 for both in zip(first, second, strict=True)] == [
        False,
        True,
        False,
        False,
    ]
