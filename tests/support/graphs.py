"""API graphs for the host tests."""

import json
import uuid

from scripts.workflows import inputs, node_id, small_workflow


def node(class_type, **inputs):
    return {"class_type": class_type, "inputs": inputs}


def bundled(name, family="SD15", endpoint="studio"):
    """A bundled workflow on the scripted server, with a tiny model in place of the checkpoint."""
    workflow = small_workflow(name)
    # A name of its own keeps earlier tests' cached replies out.
    inputs(workflow, "AtelierLanguageModel").update(endpoint=endpoint, model=uuid.uuid4().hex)
    if name == "poem_storyboard":
        loader = node_id(workflow, "CheckpointLoaderSimple")
        workflow[loader] = node("TinyCheckpoint", ckpt_name=family)
        inputs(workflow, "EmptyLatentImage").update(width=96, height=64)
        inputs(workflow, "KSampler").update(steps=3)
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
            **{"seed": 1, "steps": 4, "cfg": 4, "denoise": 1} | sampler,
            sampler_name="euler",
            scheduler="normal",
        ),
        "out": node("ShowTensor", latent=["sampler", 0]),
    }
    return graph | ({"patch": patch} if patch else {})
