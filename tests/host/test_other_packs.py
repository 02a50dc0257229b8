"""Other nodes before or after ours give the right result, or a refusal that names them."""

import pytest
import torch

from scripts.host import RunError
from testbed.graphs import node, sampling
from tests.support.patching import PROMPTS, distance, patch, values

OTHERS = {
    "Self-Attention Guidance": node("SelfAttentionGuidance", scale=0.5, blur_sigma=2),
    "ToMe": node("TomePatchModel", ratio=0.3),
    "HyperTile": node("HyperTile", tile_size=32, swap_size=1, max_depth=1, scale_depth=False),
    "EasyCache": node(
        "EasyCache", reuse_threshold=0.2, start_percent=0.1, end_percent=0.9, verbose=False
    ),
}


def beside(other, family, order, **settings):
    """The story with `other` "before" or "after" our patch."""
    source = "tiny" if order == "before" else "patch"
    graph = sampling(
        family, PROMPTS, patch(model="other" if order == "before" else "tiny", **settings)
    )
    graph["other"] = node(other["class_type"], model=[source, 0], **other["inputs"])
    graph["sampler"]["inputs"]["model"] = ["patch" if order == "before" else "other", 0]
    return graph


@pytest.mark.parametrize("order", ["before", "after"])
@pytest.mark.parametrize("name", OTHERS)
def test_a_patch_that_needs_the_whole_story_is_refused_across_batches(host, name, order):
    with pytest.raises(RunError, match=f"{name}.* needs all panels in one batch"):
        host.run(beside(OTHERS[name], "SDXL", order, batch=2))


@pytest.mark.parametrize("name", ["Self-Attention Guidance", "ToMe"])
def test_in_one_batch_both_patches_take_effect(host, name):
    def run(graph):
        graph["empty"]["inputs"].update(width=96, height=96)
        return values(host, graph)

    both, other = (run(beside(OTHERS[name], "SD15", "before", rate=rate)) for rate in (0.5, 0))
    assert (
        min(distance(both, other), distance(both, run(sampling("SD15", PROMPTS, patch())))) > 1e-4
    )


def test_hypertile_is_refused_in_one_batch_too(host):
    with pytest.raises(RunError, match=r"HyperTile.*Keep one of the two"):
        host.run(beside(OTHERS["HyperTile"], "SD15", "before"))


@pytest.mark.parametrize("order", ["before", "after"])
def test_torch_compile_changes_nothing(host, order):
    compiled = beside(node("TorchCompileModel", backend="cudagraphs"), "SDXL", order)
    assert torch.equal(values(host, compiled), values(host, sampling("SDXL", PROMPTS, patch())))


@pytest.mark.parametrize("family", ["SDXL", "Flux"])
def test_the_patch_knows_when_it_was_not_reached(host, family):
    with pytest.raises(RunError, match="never reached"):
        host.run(beside(node("OwnAttention"), family, "before"))


def with_added_tokens(graph, kind):
    graph["more"] = node("CLIPTextEncode", clip=["tiny", 1], text="in gouache")
    graph["style"] = node("TinyStyle")
    graph["added"] = {
        "concat": node(
            "ConditioningConcat", conditioning_to=["positive", 0], conditioning_from=["more", 0]
        ),
        "style": node(
            "StyleModelApply",
            conditioning=["positive", 0],
            style_model=["style", 0],
            clip_vision_output=["style", 1],
            strength=1,
            strength_type="multiply",
        ),
    }[kind]
    graph["sampler"]["inputs"]["positive"] = ["added", 0]
    return graph


@pytest.mark.parametrize(
    ("family", "kind"),
    [("SD15", "concat"), ("SDXL", "concat"), ("SD3", "concat"), ("Flux", "style")],
)
def test_added_tokens_reach_each_panel_as_they_would_alone(host, family, kind):
    batched = values(host, with_added_tokens(sampling(family, PROMPTS, patch(rate=0)), kind))
    for index in (1, 2):
        alone = with_added_tokens(sampling(family, PROMPTS, batch=4), kind)
        alone["positive"] = node("CLIPTextEncode", clip=["tiny", 1], text=PROMPTS[index])
        assert distance(values(host, alone)[index], batched[index]) < 1e-4


@pytest.mark.parametrize("family", ["QwenImage", "ZImage"])
def test_added_tokens_are_refused_where_their_position_counts(host, family):
    with pytest.raises(RunError, match=r"Conditioning \(Concat\) and Apply Style Model cannot"):
        host.run(with_added_tokens(sampling(family, PROMPTS, patch()), "concat"))


def test_panels_on_the_wrong_side_of_concat_are_refused(host):
    graph = with_added_tokens(sampling("SD15", PROMPTS, patch()), "concat")
    graph["added"]["inputs"].update(conditioning_to=["more", 0], conditioning_from=["positive", 0])
    with pytest.raises(RunError, match="Connect Encode Panel Prompts to conditioning_to"):
        host.run(graph)
