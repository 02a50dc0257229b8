"""Runs the poem workflow in a headless ComfyUI with the small models, and saves the storyboard."""

import argparse
import sys
from pathlib import Path

from safetensors import SafetensorError, safe_open

from .environment import WORK
from .host import RunError, running_host
from .workflows import Workflow, inputs, node_id, small_workflow


def main() -> None:
    parser = argparse.ArgumentParser(prog="dev.py demo", description=__doc__)
    parser.add_argument(
        "--checkpoint", type=Path, metavar="FILE", help="An SD1.5 or SDXL .safetensors file."
    )
    checkpoint = parser.parse_args().checkpoint
    workflow = _painting(checkpoint) if checkpoint else small_workflow("poem_prompts")
    folders = {"checkpoints": checkpoint.absolute().parent} if checkpoint else {}
    base = WORK / "demo"
    log = base / "comfyui.log"
    print(f"Starting ComfyUI. The first run downloads 1 GB of models. Log: {log}", flush=True)
    try:
        with running_host(base, folders=folders, log_file=log) as host:
            print("Running the workflow. It takes about a minute on two CPU cores.", flush=True)
            outputs = host.run(workflow)
    except RunError as error:
        sys.exit(str(error))

    for class_type in ("EPESegment", "MSPRRefine"):
        for card in outputs[node_id(workflow, class_type)]["atelier_cards"]:
            print("", *filter(None, (card["heading"], card["text"], card["note"])), sep="\n")
    print("\nThese prompts come from a very small model. The default one is 15 times its size.")
    if not checkpoint:
        print("The page holds text only. Give --checkpoint FILE to paint the panels.")
    for page in outputs[node_id(workflow, "SaveImage")]["images"]:
        print(f"Saved {host.saved(page)}")


def _painting(checkpoint: Path) -> Workflow:
    try:
        with safe_open(checkpoint, "pt") as weights:
            is_xl = "model.diffusion_model.label_emb.0.0.weight" in list(weights.keys())
    except (OSError, SafetensorError) as error:
        sys.exit(f"{checkpoint} cannot be read: {error}. Give an SD1.5 or SDXL .safetensors file.")
    workflow = small_workflow("poem_storyboard")
    inputs(workflow, "CheckpointLoaderSimple")["ckpt_name"] = checkpoint.name
    if not is_xl:
        inputs(workflow, "EmptyLatentImage").update(width=576, height=448)
    return workflow


if __name__ == "__main__":
    main()
