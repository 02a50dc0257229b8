"""Each job as one of the bundled workflows, posted to a newly started ComfyUI."""

import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from prompt_atelier.core.presets import SMALL
from scripts.host import Host, RunError, running_host
from scripts.workflows import Workflow, inputs, node_id, small_workflow
from testbed.graphs import feeding, node
from testbed.stand_ins import install_stand_ins

from .cases import CHECKS, CLIP, NO_STYLE, SIDE, STEPS, Case

_PACK = """
from aiohttp import web
from server import PromptServer
from .stopwatch import Stopwatch

NODE_CLASS_MAPPINGS, stopwatch = {}, Stopwatch()

@PromptServer.instance.routes.get("/stopwatch")
async def read(request):
    return web.json_response(stopwatch.read())
"""


def _workflow(name: str, case: Case, **changes: dict[str, Any]) -> Workflow:
    workflow, size = small_workflow(name), {"width": SIDE, "height": SIDE}
    changes = {
        "EmptyLatentImage": size,
        "KSampler": {"steps": STEPS},
        "AtelierRenderer": size | {"steps": STEPS},
        **changes,
    }
    for key, each in workflow.items():
        own = each["inputs"]
        own |= changes.get(each["class_type"], {}) | ({"seed": case.seed} if "seed" in own else {})
        if own.get("model") == SMALL.clip_model:
            own["model"] = CLIP
        if each["class_type"] == "CheckpointLoaderSimple":
            workflow[key] = node("TinyCheckpoint", ckpt_name="SDXL")
    return workflow


def _with_pictures(workflow: Workflow, reader: str, paths: list[Path]) -> Workflow:
    for number, path in enumerate(paths):
        workflow[f"file {number}"] = node("LoadImage", image=path.name)
        shutil.copy(path, path.parents[1] / "input")
    batch = ["file 0", 0]
    for number in range(1, len(paths)):
        workflow[f"batch {number}"] = node("ImageBatch", image1=batch, image2=[f"file {number}", 0])
        batch = [f"batch {number}", 0]
    inputs(workflow, reader)["images"] = batch
    return feeding(workflow, node_id(workflow, reader))


def _segment(case: Case) -> Workflow:
    workflow = _workflow("poem_prompts", case, EPESegment={"poem": case.verses(40)})
    return feeding(workflow, node_id(workflow, "EPESegment"))


def _storyboard(case: Case) -> Workflow:
    poem = {"poem": case.verses(4), "panels": case.count(2)}
    rounds = {"max_rounds": 1, "copy_guard": False}
    return _workflow("poem_storyboard", case, EPESegment=poem, MSPRRefine=rounds)


def _scenes(case: Case) -> Workflow:
    return _workflow("scene_storyboard", case, AtelierScenes={"scenes": case.verses(2)})


def _invert(case: Case) -> Workflow:
    search = {"prompt": case.prompt, "search_steps": case.count(25)}
    workflow = _workflow("poet", case, PromptInversion=search)
    return _with_pictures(workflow, "PromptInversion", case.pictures(3))


def _expand(case: Case, name: str = "poet", **more: dict[str, Any]) -> Workflow:
    first = {"prompt": case.prompt, "count": 2}
    chosen = {"traits": "red, night", "candidates": case.count(2), "keep": 2}
    workflow = _workflow(name, case, AtelierRender=first, HomogeneityExpand=chosen, **more)
    del workflow[node_id(workflow, "PromptInversion")]
    return workflow


def _feedback(case: Case) -> Workflow:
    seeing = {"model": SMALL.vision_language_model}
    picks = {"rating": 4, "most_liked": 1, "least_liked": 2 * case.is_large}
    small = Case(case.folder, case.seed, is_large=False)
    return _expand(small, "poet_personalize", AtelierLanguageModel=seeing, AtelierFeedback=picks)


def _ask(case: Case) -> Workflow:
    query = {"prompt": case.prompt, "features": 4, "intents": case.count(4)}
    return _workflow("ask_me", case, EntropyQuery=query)


def _rewrite(case: Case, name: str = "size_swap", **more: dict[str, Any]) -> Workflow:
    small, big = case.pair
    own = {"small": small, "big": big, "candidates": case.count(4)}
    workflow = _workflow(name, case, RewriteAndRank=own, **more)
    return workflow if more else feeding(workflow, node_id(workflow, "RewriteAndRank"))


def _size(case: Case) -> Workflow:
    names = {"small": "stop sign", "big": "clock"}
    workflow = _workflow("size_score", case, CounterfactualSizeScore=names)
    return _with_pictures(workflow, "CounterfactualSizeScore", case.pictures(1))


def _verified(case: Case) -> Workflow:
    return _rewrite(case, "size_swap_verified", AtelierVerifiedRender={"budget": case.count(1)})


def _own_pictures(case: Case, count: int) -> dict[str, str]:
    paths = case.pictures(count)
    for path in paths:
        shutil.copy(path, case.folder / "input")
    return {"files": "\n".join(path.name for path in paths)}


def _check(case: Case) -> Workflow:
    files, checks = _own_pictures(case, 1), {"checks": CHECKS}
    return _workflow("check_pictures", case, AtelierLoadPictures=files, AtelierCheck=checks)


def _retry(case: Case) -> Workflow:
    """The stand-in paints noise, so the whole budget is spent."""
    brief = {"prompt": "a {} left of a {}".format(*case.pair)}
    brief["checks"] = brief["prompt"]
    budget = {"budget": case.count(2)}
    return _workflow("check_and_retry", case, AtelierDraftChecks=brief, AtelierRetry=budget)


def _mood(case: Case) -> Workflow:
    files, seeing = _own_pictures(case, 2), {"model": SMALL.vision_language_model}
    workflow = _workflow("mood_board", case, AtelierLoadPictures=files, AtelierLanguageModel=seeing)
    return feeding(workflow, node_id(workflow, "AtelierMoodBoard"))


def _book(case: Case) -> Workflow:
    story = {"scenes": case.verses(2), "cast": "Ada (all): a girl in a red scarf"}
    return _workflow("scene_book", case, AtelierScenes=story)


JOBS: dict[str, Callable[[Case], Workflow]] = {
    job.__name__[1:]: job
    for job in (
        _segment,
        _storyboard,
        _scenes,
        _invert,
        _expand,
        _feedback,
        _ask,
        _rewrite,
        _size,
        _verified,
        _check,
        _retry,
        _mood,
        _book,
    )
}


def measure(job: str, cases: Sequence[Case]) -> Iterator[tuple[float, Any]]:
    base = cases[0].folder
    if not (pack := base / "custom_nodes/stopwatch").exists():
        install_stand_ins(base)
        shutil.copytree(base / CLIP, base / "models/atelier" / CLIP)
        pack.mkdir()
        shutil.copy(Path(__file__).with_name("stopwatch.py"), pack)
        (pack / "__init__.py").write_text(_PACK)
    with running_host(base, log_file=base / "log.txt") as host:
        for case in cases:
            yield _timed(host, JOBS[job](case))


def _timed(host: Host, workflow: Workflow) -> tuple[float, Any]:
    """The end is read from the history, so that the pause between two polls does not count."""
    host.call("/stopwatch")
    start = time.time()
    ending, details = host.wait(host.queue(workflow))["status"]["messages"][-1]
    cause = details.get("exception_message", ending)
    if ending != "execution_success" and NO_STYLE not in cause:
        raise RunError(cause)
    return details["timestamp"] / 1000 - start, host.call("/stopwatch")
