"""API graphs for the host tests."""

import json
import re
import uuid

from prompt_atelier.core.presets import SMALL
from scripts.environment import ROOT
from scripts.workflows import inputs, node_id, small_workflow

WORKFLOWS = sorted(path.stem for path in (ROOT / "workflows/api").iterdir())
QUICK = {
    "EmptyLatentImage": {"width": 96, "height": 64},
    "EmptySD3LatentImage": {"width": 96, "height": 64},
    "KSampler": {"steps": 3},
    "AtelierRenderer": {"width": 96, "height": 64, "steps": 2},
    "Flux2Scheduler": {"steps": 2},
    "PromptInversion": {"search_steps": 50},
}


def report(workflow, outputs, class_type):
    return outputs[node_id(workflow, class_type)]["report"][0]


def node(class_type, **inputs):
    return {"class_type": class_type, "inputs": inputs}


def our_nodes(host):
    schemas = host.call("/object_info").items()
    return {name: each for name, each in schemas if each["python_module"].endswith("-atelier")}


def feeding(workflow, key):
    """The node `key` and all that it reads from."""
    kept, waiting = {}, [key]
    while waiting:
        key = waiting.pop()
        kept[key] = workflow[key]
        waiting += [value[0] for value in kept[key]["inputs"].values() if isinstance(value, list)]
    return kept


def bundled(name, family="SD15", endpoint="studio"):
    """A bundled workflow on the scripted server, with a tiny model in place of the checkpoint."""
    return on_stand_ins(small_workflow(name), family, endpoint)


def on_stand_ins(workflow, family="SD15", endpoint="studio"):
    kinds = ["UNETLoader", "CLIPLoader", "VAELoader"]
    loaders = {
        k: kinds.index(n["class_type"]) for k, n in workflow.items() if n["class_type"] in kinds
    }
    if loaders:
        workflow = {key: each for key, each in workflow.items() if key not in loaders}
        workflow["tiny"] = node("TinyCheckpoint", ckpt_name=family)
    for key, each in workflow.items():
        if each["class_type"] == "CheckpointLoaderSimple":
            workflow[key] = node("TinyCheckpoint", ckpt_name=family)
        for name, value in each["inputs"].items():
            if isinstance(value, list) and value[0] in loaders:
                each["inputs"][name] = ["tiny", loaders[value[0]]]
        if each["class_type"] == "AtelierEncoderModel":
            each = workflow[key] = node("AtelierLanguageModel", keep_loaded=False)
        if each["class_type"] == "AtelierLanguageModel":
            # A name of its own keeps earlier tests' cached replies out.
            each["inputs"].update(endpoint=endpoint, model=uuid.uuid4().hex)
        if each["inputs"].get("model") == SMALL.clip_model:
            each["inputs"]["model"] = "world"
        each["inputs"] |= QUICK.get(each["class_type"], {})
    return workflow


def sampling(family, prompts, patch=None, batch=None, **sampler):
    """Samples `prompts` as one batch of a size that is not square. The latent is shown by "out"."""
    graph = {
        "tiny": node("TinyCheckpoint", ckpt_name=family),
        "texts": node("TextList", texts=json.dumps(prompts)),
        "positive": node("AtelierEncodePanels", clip=["tiny", 1], prompts=["texts", 0]),
        "negative": node("CLIPTextEncode", clip=["tiny", 1], text="blur"),
        "empty": node("EmptyLatentImage", width=96, height=64, batch_size=batch or ["positive", 1]),
        "sampler": node(
            "KSampler",
            model=["patch" if patch else "tiny", 0],
            positive=["positive", 0],
            negative=["negative", 0],
            latent_image=["empty", 0],
            **{"seed": 1, "steps": 4, "cfg": 4, "denoise": 1, "sampler_name": "euler"} | sampler,
            scheduler="normal",
        ),
        "out": node("ShowTensor", latent=["sampler", 0]),
    }
    return graph | ({"patch": patch} if patch else {})


def watch(host, graph, source, most=100):
    """Puts a watch between the model and the renderer. Returns a reader of its batch sizes."""
    tag = uuid.uuid4().hex
    graph["watch"] = node("ScarceMemory", model=[source, 0], most=most, tag=tag)
    inputs(graph, "AtelierRenderer")["model"] = ["watch", 0]
    log = host.base / "log.txt"
    return lambda: [int(n) for n in re.findall(rf"{tag} samples (\d+)", log.read_text("utf-8"))]
