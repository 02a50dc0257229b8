"""What holds for every node: help, defaults that work, a shown result, and models loaded once."""

import json
import re

from prompt_atelier.core.presets import SMALL
from scripts.environment import ROOT
from scripts.workflows import with_small_models
from testbed.every_writer import script
from testbed.graphs import QUICK, node, our_nodes


def test_every_node_has_a_help_page_a_result_area_and_a_tooltip_on_every_socket(host):
    nodes = our_nodes(host)
    assert nodes.keys() == {page.stem for page in (ROOT / "web/docs").iterdir()}
    for name, schema in nodes.items():
        inputs = schema["input"]["required"] | schema["input"].get("optional", {})
        assert any("atelier_result_height" in options for _, options in inputs.values()), name
        assert all(options.get("tooltip") for _, options in inputs.values()), name
        assert all(schema["output_tooltips"]) and schema["description"], name


def test_newly_added_nodes_run_with_their_defaults_and_show_a_result(host, server):
    """Only models, picture sizes and long searches are made small."""
    schemas, graph = our_nodes(host), {"tiny": node("TinyCheckpoint", ckpt_name="SD15")}

    def add(kind, **given):
        specs = schemas[kind]["input"]["required"].items()
        defaults = {
            name: options["default"] if "default" in options else options["options"][0]
            for name, (_, options) in specs
            if name not in given
        }
        defaults = json.loads(with_small_models(json.dumps(defaults)))
        graph[kind] = node(kind, **defaults | QUICK.get(kind, {}) | given)
        return [[kind, index] for index in range(len(schemas[kind]["output"]))]

    [writer] = add("AtelierLanguageModel", endpoint="studio")
    [embedder], [tagger] = add("AtelierEmbedder"), add("AtelierLineTagger")
    assert graph["AtelierEmbedder"]["inputs"]["model"] == SMALL.clip_model
    graph["AtelierEmbedder"]["inputs"]["model"] = "world"
    [renderer] = add("AtelierRenderer", model=["tiny", 0], clip=["tiny", 1], vae=["tiny", 2])
    models = {"language_model": writer, "embedder": embedder}
    add("MSPRRefine", **models, segments=add("EPESegment", tagger=tagger)[0])
    prompts, captions, *_ = add("AtelierScenes")
    first = add("AtelierRender", renderer=renderer)[0]
    add("PromptInversion", embedder=embedder, images=first)
    expanded = add("HomogeneityExpand", **models, renderer=renderer, first_images=first)
    add("AtelierFeedback", language_model=writer, images=expanded[1], expansion=expanded[4])
    add("EntropyQuery", language_model=writer)
    add("AtelierSave", images=expanded[1], prompts=expanded[0], seeds=expanded[5])
    story = add("AtelierStory", renderer=renderer, draft=["AtelierScenes", 3])
    add("AtelierBook", images=story[0], captions=story[1])
    add("RewriteAndRank", language_model=writer)
    for number, source in enumerate(
        [
            add("AtelierEncodePanels", clip=["tiny", 1], prompts=prompts)[-1],
            add("ConsistentSelfAttentionPatch", model=["tiny", 0])[-1],
            add("AtelierStoryboard", captions=captions)[-1],
        ]
    ):
        graph[f"end {number}"] = node("PreviewAny", source=source)

    server.script = script
    host.call("/free", {"free_memory": True})  # A cached loader may be left out of the history.
    host.run({"1": node("ShowLoadedModels", nonce=3)})
    outputs = host.run(graph)
    for kind in graph.keys() & schemas.keys():
        shown = ("atelier_cards", "atelier_turn", "atelier_story", "images")
        assert any(map(outputs[kind].get, shown)), kind


def test_loaders_that_name_one_model_share_it(host):
    graph = {
        "a": node("AtelierEmbedder", model=SMALL.text_embedder),
        "b": node("AtelierEmbedder", model=f"{SMALL.text_embedder} "),
        "c": node("AtelierEmbedder", model="world"),
        "d": node("AtelierDetector", detector=SMALL.detector, segmenter=SMALL.segmenter),
        "e": node("AtelierDetector", detector=f" {SMALL.detector}", segmenter=SMALL.segmenter),
    }
    for first, second in ("ab", "ac", "de"):
        graph[first + second] = node("ShowEqual", first=[first, 0], second=[second, 0])
    outputs = host.run(graph)
    assert [outputs[pair]["equal"] for pair in ("ab", "ac", "de")] == [[True], [False], [True]]


def test_start_up_imports_settings_but_no_method_or_model(host):
    [loaded] = host.run({"1": node("ShowStartUpModules")})["1"]["modules"]
    methods = [name for name in loaded if re.search(r"atelier\.(methods|evaluators)\.\w+\.", name)]
    assert methods and all(name.endswith(".settings") for name in methods)
    assert not {"open_clip", "llguidance", "diffusers"} & set(loaded)
