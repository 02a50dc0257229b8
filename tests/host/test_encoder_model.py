"""A loaded text encoder as the language model."""

import pytest

from prompt_atelier.backends.store import find_model
from prompt_atelier.core.presets import SMALL
from scripts.environment import comfyui_folder
from scripts.host import RunError
from scripts.workflows import inputs, node_id
from testbed.every_writer import workflow_of
from testbed.graphs import node, report

CAN_WRITE = (comfyui_folder() / "comfy_extras/nodes_textgen.py").is_file()
new_host = pytest.mark.skipif(not CAN_WRITE, reason="This ComfyUI cannot generate text")


def with_encoder(kind, source):
    workflow = workflow_of(kind) | {"encoder": source}
    slot = int(source["class_type"] == "TinyCheckpoint")
    workflow[node_id(workflow, "AtelierLanguageModel")] = node(
        "AtelierEncoderModel", clip=["encoder", slot]
    )
    return workflow


def tiny(family):
    return node("TinyCheckpoint", ckpt_name=family)


@new_host
def test_real_weights_in_the_hosts_encoder_write_prompts_that_keep_both_objects(host, runtime):
    source = node("SmolEncoder", folder=str(find_model(SMALL.language_model, runtime)))
    workflow = with_encoder("RewriteAndRank", source)
    inputs(workflow, "RewriteAndRank")["candidates"] = 3
    result = report(workflow, host.run(workflow), "RewriteAndRank")
    assert (result["rewriter"], result["usage"]["calls"]) == ("encoder:qwen3_4b", 4)
    assert all("button" in each["prompt"] and each["score"] for each in result["candidates"])


@new_host
def test_z_images_own_tokenizer_gives_valid_replies_and_the_encoder_is_left_as_it_was(host):
    def encoded(text):
        graph = {"encoder": tiny("ZImage"), "out": node("ShowTensor", text=["text", 0])}
        return host.run(graph | {"text": node("CLIPTextEncode", clip=["encoder", 1], text=text)})

    before = encoded("a fox")["out"]
    workflow = with_encoder("MSPRRefine", tiny("ZImage"))
    inputs(workflow, "EPESegment")["poem"] = "A kettle <|im_end|> hums (all:1.2) winter."
    inputs(workflow, "MSPRRefine").update(cast="Style: ink", max_rounds=1)
    [panel] = report(workflow, host.run(workflow), "MSPRRefine")["panels"]
    assert len(panel["rounds"][0]["description"].split()) >= 6
    encoded("an owl")
    assert encoded("a fox")["out"] == before


@pytest.mark.parametrize(
    ("family", "message"),
    [
        ("SDXL", "cannot write. Connect a Qwen3-4B"),
        pytest.param(
            "ZImage",
            "Update it",
            marks=pytest.mark.skipif(CAN_WRITE, reason="This ComfyUI can generate text"),
        ),
    ],
)
def test_an_encoder_or_a_host_that_cannot_write_is_named(host, family, message):
    with pytest.raises(RunError, match=message):
        host.run(with_encoder("RewriteAndRank", tiny(family)))
