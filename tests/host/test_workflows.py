import time

import pytest
from PIL import Image

from scripts.host import RunError
from scripts.workflows import inputs, node_id
from testbed import every_writer
from testbed.chat_server import storyteller
from testbed.graphs import bundled, node, report
from testbed.stage import writer as stage_writer


@pytest.mark.parametrize(("name", "family"), [("", "SD15"), ("", "SDXL"), ("_flux", "Flux")])
def test_the_full_workflow_saves_panels_and_a_page(host, server, name, family):
    workflow = bundled(f"poem_storyboard{name}", family)
    outputs = host.run(workflow)
    saved = [host.saved(image) for output in outputs.values() for image in output.get("images", [])]
    panels = [Image.open(path) for path in saved if path.name.startswith("panel")]
    [page] = [Image.open(path) for path in saved if path.name.startswith("storyboard")]
    assert [panel.size for panel in panels] == [(96, 64)] * 4
    assert len({panel.tobytes() for panel in panels}) == 4
    assert report(workflow, outputs, "AtelierStoryboard") == {
        "panels": 4,
        "text_only": False,
        "pages": [list(page.size)],
    }
    assert report(workflow, outputs, "EPESegment")["title"] == "The Keeper and the Fox"
    assert report(workflow, outputs, "MSPRRefine")["usage"]["calls"] == len(server.requests)


def test_only_a_new_seed_makes_new_requests(host, server):
    workflow = bundled("poem_prompts")
    first = report(workflow, host.run(workflow), "MSPRRefine")
    server.reset()
    host.run(workflow)
    inputs(workflow, "MSPRRefine")["cast"] = first["cast"].replace("grey all over", "in red")
    edited = report(workflow, host.run(workflow), "MSPRRefine")
    assert not server.requests
    assert "keeper, in red" in edited["panels"][0]["prompt"]

    inputs(workflow, "MSPRRefine")["seed"] = 2**64 - 1
    assert report(workflow, host.run(workflow), "MSPRRefine")["panels"] != edited["panels"]


@pytest.mark.parametrize(
    ("class_type", "change", "message"),
    [
        ("EPESegment", {"poem": " \n"}, "The poem is empty"),
        ("AtelierEmbedder", {"model": "absent model"}, "absent model is not in .*models.*\\nCheck"),
        ("AtelierEmbedder", {"model": "../../outside"}, "not a model name"),
        ("AtelierLanguageModel", {"endpoint": "keyless"}, "Set .* NOT_SET_ANYWHERE"),
        ("AtelierLanguageModel", {"endpoint": "nowhere"}, "no endpoint named 'nowhere'"),
    ],
)
def test_bad_input_gets_a_clear_error(host, server, class_type, change, message):
    workflow = bundled("poem_prompts")
    inputs(workflow, class_type).update(change)
    with pytest.raises(RunError, match=message):
        host.run(workflow)


def test_models_are_under_the_memory_manager_and_return_after_free(host, server):
    def loaded():
        outputs = host.run({"1": node("ShowLoadedModels", nonce=time.time_ns() % 2000)})
        return set(outputs["1"]["models"])

    workflow = bundled("poem_prompts")
    inputs(workflow, "EPESegment")["poem"] += "\nand one more line"
    show = {"show": node("ShowLoadedModels", nonce=0, after=[node_id(workflow, "MSPRRefine"), 1])}
    before = host.run(workflow | show)
    assert {"BertModel", "BertForTokenClassification"} <= set(before["show"]["models"])
    host.call("/free", {"unload_models": True, "free_memory": True})
    loaded()  # The host frees memory between runs.
    assert not loaded()
    after = host.run(workflow)
    assert report(workflow, after, "MSPRRefine") == report(workflow, before, "MSPRRefine")


def test_a_list_of_scenes_becomes_a_storyboard(host):
    workflow = bundled("scene_storyboard", "ZImage")
    inputs(workflow, "AtelierScenes")["scenes"] += "\r\n\n6. An empty road."
    outputs = host.run(workflow)
    panels = report(workflow, outputs, "AtelierScenes")["panels"]
    assert [len(panel["characters"]) for panel in panels] == [1, 2, 1, 1, 2, 0]
    assert panels[5]["prompt"] == "Gouache picture book in muted blues and ochre. An empty road."
    assert report(workflow, outputs, "AtelierStoryboard")["panels"] == 6


@pytest.mark.parametrize(
    ("name", "family", "script"),
    [
        ("poem_book_flux2", "Flux2", storyteller),
        ("poet_z_image", "ZImage", every_writer.script),
        ("ask_me_z_image", "ZImage", every_writer.script),
        ("check_and_retry_z_image", "ZImage", stage_writer.server_script),
    ],
)
def test_the_templates_for_current_models_run(host, server, name, family, script):
    server.script, workflow = script, bundled(name, family)
    workflow["vae"] = node("PlainVae", model=["tiny", 0], scale=16 if family == "Flux2" else 8)
    inputs(workflow, "AtelierRenderer")["vae"] = ["vae", 0]
    quick = {
        "AtelierDraftChecks": {"prompt": "a fox in the snow"},
        "AtelierStory": {"max_rounds": 1},
        "HomogeneityExpand": {"candidates": 3, "keep": 2},
    }
    for key, each in workflow.items():
        each["inputs"] |= quick.get(each["class_type"], {})
        if each["class_type"] == "AtelierDetector":
            workflow[key] = node("StageJudges")
    outputs = host.run(workflow)
    assert any(each.get("images") or each.get("atelier_turn") for each in outputs.values())
