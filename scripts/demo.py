"""Takes a poem to a painted page in a headless ComfyUI, with models small enough for a CPU."""

import argparse
import sys
from pathlib import Path

from safetensors import SafetensorError, safe_open

from prompt_atelier.backends.download import download_file
from prompt_atelier.backends.standalone import StandaloneRuntime
from prompt_atelier.backends.store import find_model
from prompt_atelier.cli.files import read_text
from prompt_atelier.core.errors import AtelierError, ModelError
from prompt_atelier.core.presets import SMALL
from prompt_atelier.methods.poemtale.poem import read_poem

from .environment import MODELS, WORK
from .host import RunError, running_host
from .workflows import Workflow, inputs, node_id, small_workflow

WRITER = "HuggingFaceTB/SmolLM2-360M-Instruct"
# SD1.5, distilled to paint in a few steps with no second pass for guidance. 2.1 GB.
PAINTER, PAINTER_FILE = "Lykon/dreamshaper-8-lcm", "DreamShaper8_LCM.safetensors"
_FEW_STEPS = {"steps": 5, "cfg": 1, "sampler_name": "lcm", "scheduler": "sgm_uniform"}


def main() -> None:
    parser = argparse.ArgumentParser(prog="dev.py demo", description=__doc__)
    parser.add_argument("poem", type=Path, nargs="?", help="A text file. Default: our own poem.")
    parser.add_argument(
        "--checkpoint", type=Path, metavar="FILE", help="Your SD1.5 or SDXL .safetensors file."
    )
    parser.add_argument(
        "--folder", type=Path, default=WORK / "demo", help="For the page, the log and the painter."
    )
    arguments = parser.parse_args()
    try:
        _run(arguments.poem, arguments.checkpoint, arguments.folder.absolute())
    except (AtelierError, RunError, OSError) as error:
        sys.exit(str(error))


def _run(poem_file: Path | None, own_checkpoint: Path | None, folder: Path) -> None:
    poem = read_text(poem_file) if poem_file else None
    if poem is not None:
        read_poem(poem)  # A bad poem is refused before any download.
    runtime = StandaloneRuntime([MODELS])
    checkpoint = own_checkpoint or _downloaded_painter(folder, runtime)
    workflow = _painting(checkpoint) if checkpoint else small_workflow("poem_prompts")
    if checkpoint and not own_checkpoint:
        inputs(workflow, "KSampler").update(_FEW_STEPS)
        inputs(workflow, "ConsistentSelfAttentionPatch")["start"] = 0.2
    if poem is not None:
        inputs(workflow, "EPESegment")["poem"] = poem
    inputs(workflow, "AtelierLanguageModel")["model"] = _downloaded_writer(runtime)
    inputs(workflow, "MSPRRefine")["max_rounds"] = 3
    for name in (SMALL.emotion_model, SMALL.entity_model, SMALL.text_embedder):
        find_model(name, runtime)

    folders = {"checkpoints": checkpoint.absolute().parent} if checkpoint else {}
    log = folder / "comfyui.log"
    print(f"Running on {runtime.device}. Two CPU cores need a few minutes. Log: {log}", flush=True)
    with running_host(folder, folders=folders, log_file=log) as host:
        outputs = host.run(workflow)

    for class_type in ("EPESegment", "MSPRRefine"):
        for card in outputs[node_id(workflow, class_type)]["atelier_cards"]:
            print("", *filter(None, (card["heading"], card["text"], card["note"])), sep="\n")
    print("\nThese prompts come from a very small model. The default one is far larger.")
    if not checkpoint:
        print("The page holds text only. Give --checkpoint FILE to paint the panels.")
    for page in outputs[node_id(workflow, "SaveImage")]["images"]:
        print(f"Saved {host.saved(page)}")


def _downloaded_painter(folder: Path, runtime: StandaloneRuntime) -> Path | None:
    file = folder / "models" / "checkpoints" / PAINTER_FILE
    try:
        download_file(PAINTER, file, runtime)
    except ModelError as error:
        print(f"{error} The page will be set with text in place of pictures.", flush=True)
        return None
    return file


def _downloaded_writer(runtime: StandaloneRuntime) -> str:
    try:
        find_model(WRITER, runtime)
    except ModelError:
        print(f"{WRITER} could not be downloaded, so {SMALL.language_model} writes.", flush=True)
        find_model(SMALL.language_model, runtime)
        return SMALL.language_model
    return WRITER


def _painting(checkpoint: Path) -> Workflow:
    try:
        with safe_open(checkpoint, "pt") as weights:
            is_xl = "model.diffusion_model.label_emb.0.0.weight" in list(weights.keys())
    except (OSError, SafetensorError) as error:
        sys.exit(f"{checkpoint} cannot be read: {error}. Give an SD1.5 or SDXL .safetensors file.")
    workflow = small_workflow("poem_storyboard")
    inputs(workflow, "CheckpointLoaderSimple")["ckpt_name"] = checkpoint.name
    if not is_xl:
        inputs(workflow, "EmptyLatentImage").update(width=512, height=384)
    return workflow


if __name__ == "__main__":
    main()
