"""AutoContra's nodes through the API, with real DETR and SAM."""

import json

import pytest
import transformers
from PIL import Image

from prompt_atelier.backends.store import find_model
from prompt_atelier.core.presets import SMALL
from prompt_atelier.methods.autocontra.records import read_records
from scripts.host import RunError
from scripts.workflows import inputs
from testbed.graphs import bundled, node, report
from testbed.tiny_models import save_trained
from testbed.world.sizes import server_script, street


def with_coco_objects(name):
    workflow = bundled(name)
    inputs(workflow, "RewriteAndRank").update(small="cups", big="A Bus", candidates=3)
    return workflow


def test_a_batch_of_hit_blank_hit_gives_three_aligned_results(host):
    frames = [street(140, 70), Image.new("RGB", (640, 400), "white"), street(140, 70)]
    (host.base / "input").mkdir(exist_ok=True)
    frames[0].save(host.base / "input/three.png", save_all=True, append_images=frames[1:])
    workflow = bundled("size_score")
    workflow["3"] = node("LoadImage", image="three.png")
    inputs(workflow, "CounterfactualSizeScore").update(
        small="stop sign", big="clock", small_references=["first", 0], big_references=["first", 0]
    )
    inputs(workflow, "CounterfactualSizeScore").update(verify_labels=True, embedder=["dino", 0])
    workflow["dino"] = node("AtelierEmbedder", model=SMALL.image_embedder)
    workflow["first"] = node("ImageFromBatch", image=["3", 0], batch_index=0, length=1)
    workflow["mask"] = node("MaskToImage", mask=["4", 2])
    workflow["shown"] = node("PreviewImage", images=["mask", 0])
    outputs = host.run(workflow)
    scored = report(workflow, outputs, "CounterfactualSizeScore")
    assert [each["score"] for each in scored["images"]] == [1.5, -3.375, 1.5]
    assert (scored["references"], list(scored["skipped"])) == (
        ["given"] * 2,
        ["adaptive_thresholds", "tiny_filter"],
    )
    masks = [Image.open(host.saved(file)).getbbox() for file in outputs["shown"]["images"]]
    assert masks[1] is None and masks[0] == masks[2] == pytest.approx((400, 130, 540, 270), abs=9)
    assert len(outputs["5"]["images"]) == 3


def test_the_papers_pipeline_runs_with_a_trained_ranker(host, server, runtime):
    tokenizer = transformers.AutoTokenizer.from_pretrained(
        find_model("openai-community/gpt2", runtime)
    )
    save_trained(host.base / "models/atelier/ranker", tokenizer, "ranker")
    server.script, workflow = server_script, with_coco_objects("size_swap")
    workflow["ranker"] = node("AtelierTrainedModel", model="ranker")
    inputs(workflow, "RewriteAndRank")["ranker"] = ["ranker", 0]
    outputs = host.run(workflow)
    ranked = report(workflow, outputs, "RewriteAndRank")
    scores = [each["score"] for each in ranked["candidates"]]
    assert (ranked["ranking"], len(scores), scores) == ("trained", 3, sorted(scores, reverse=True))
    assert report(workflow, outputs, "AtelierRender")["prompt"] == ranked["candidates"][0]["prompt"]
    assert len(report(workflow, outputs, "CounterfactualSizeScore")["images"]) == 1


def test_the_loop_says_that_none_passed_and_logs_its_attempts(host, server):
    server.script, workflow = server_script, with_coco_objects("size_swap_verified")
    inputs(workflow, "AtelierVerifiedRender").update(budget=2, log_attempts=True)
    outputs = host.run(workflow)
    result = report(workflow, outputs, "AtelierVerifiedRender")
    assert (result["passed"], len(result["attempts"])) == (False, 2)
    assert "None of 2 passed" in json.dumps(outputs) and not outputs.get("8", {}).get("images")
    [record] = read_records([host.base / "output/atelier"])
    assert record.model_dump()["attempts"] == result["attempts"]

    inputs(workflow, "RewriteAndRank")["small"] = "button"
    with pytest.raises(RunError, match="does not know 'button'"):
        host.run(workflow)


def test_mixed_sizes_and_channels_give_aligned_results_and_equal_names_an_error(host):
    workflow = bundled("size_score") | {"3": node("OddImages")}
    inputs(workflow, "CounterfactualSizeScore").update(small="cup", big="bus")
    outputs = host.run(workflow)
    assert len(report(workflow, outputs, "CounterfactualSizeScore")["images"]) == 4
    assert len(outputs["5"]["images"]) == 4
    inputs(workflow, "CounterfactualSizeScore")["big"] = "The Cups"
    with pytest.raises(RunError, match="two different objects"):
        host.run(workflow)
