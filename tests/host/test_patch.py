import pytest
import torch

from scripts.host import RunError
from tests.support.graphs import node, sampling

PATCH = "ConsistentSelfAttentionPatch"
PROMPTS = ["a fox", "an owl at night", "a long road " * 30, "a boat"]
families = pytest.mark.parametrize("family", ["SD15", "SDXL"])


def patch(kind=PATCH, model="tiny", **settings):
    defaults = {"rate": 0.5, "references": 2, "start": 0.25, "seed": 9}
    return node(kind, model=[model, 0], **defaults | settings)


def values(host, graph):
    return torch.tensor(host.run(graph)["out"]["values"])


def distance(a, b):
    return float((a - b).norm() / b.norm())


def assert_equals_the_equations(host, family, settings, edit=lambda graph: None, **sampler):
    def run(kind, **changes):
        graph = sampling(family, PROMPTS, patch(kind, **settings | changes), **sampler)
        edit(graph)
        return values(host, graph)

    ours, plain, unpatched = run(PATCH), run("PlainEquations"), run(PATCH, rate=0)
    assert distance(ours, plain) < min(1e-5, distance(ours, unpatched) / 100)


@families
@pytest.mark.parametrize("references", [0, 1, 2])
def test_the_patch_equals_equations_1_to_3(host, family, references):
    assert_equals_the_equations(host, family, {"references": references})


@families
def test_it_does_so_at_cfg_1(host, family):
    assert_equals_the_equations(host, family, {"start": 0.5, "rate": 0.3}, cfg=1)


@families
def test_it_does_so_with_cond_and_uncond_in_one_call(host, family):
    def stock_prompt(graph):
        graph["positive"] = node("CLIPTextEncode", clip=["tiny", 1], text="a fox")

    assert_equals_the_equations(host, family, {}, stock_prompt, batch=3)


@families
def test_it_does_so_with_a_lora(host, family):
    def add_lora(graph):
        graph["lora"] = node("RandomLora", model=["tiny", 0])

    assert_equals_the_equations(host, family, {"model": "lora"}, add_lora)


@families
def test_rate_0_equals_the_unpatched_model(host, family):
    unpatched = values(host, sampling(family, PROMPTS))
    assert torch.equal(values(host, sampling(family, PROMPTS, patch(rate=0))), unpatched)


def test_a_patched_run_leaves_the_model_as_it_was(host):
    first = values(host, sampling("SD15", PROMPTS))
    assert not torch.equal(values(host, sampling("SD15", PROMPTS, patch())), first)
    again = sampling("SD15", PROMPTS)
    again["negative"]["inputs"]["text"] = "blur "  # The same tokens, but not in the host's cache.
    assert torch.equal(values(host, again), first)


@families
def test_a_prompt_in_the_batch_paints_what_it_paints_alone(host, family):
    batched = values(host, sampling(family, PROMPTS))
    for index in (1, 2):
        alone = sampling(family, PROMPTS, batch=4)
        alone["positive"] = node("CLIPTextEncode", clip=["tiny", 1], text=PROMPTS[index])
        assert distance(values(host, alone)[index], batched[index]) < 1e-5


def encoded(host, prompts, stock=None):
    graph = sampling("SD15", prompts) | {"out": node("ShowTensor", text=["positive", 0])}
    if stock:
        graph["positive"] = node("CLIPTextEncode", clip=["tiny", 1], text=stock)
    return values(host, graph)


def test_brackets_in_a_prompt_are_text(host):
    ours = encoded(host, ["a (fox:1.8) {a|b}"])
    assert torch.equal(ours, encoded(host, [""], stock=r"a \(fox:1.8\) {a|b}"))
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


def test_an_unsupported_model_is_named(host):
    graph = sampling("SD15", PROMPTS, patch(model="flux"))
    with pytest.raises(RunError, match="does not support Flux"):
        host.run(graph | {"flux": node("TinyCheckpoint", ckpt_name="Flux")})
