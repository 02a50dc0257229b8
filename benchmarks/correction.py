"""Correcting one panel of 14, against painting the story again, through ComfyUI's API.

The model is SD1.5 at its real size with random weights, which take the same time as trained ones.
One baseline is the paper's workflow, which paints all panels for any change. The other is our own
board, painting all of them. The ratio is against the faster of the two.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from scripts.host import Host, running_host
from scripts.workflows import Workflow, inputs, node_id, small_workflow
from testbed.graphs import feeding, node, report
from testbed.stand_ins import install_stand_ins

_CAST = "Style: gouache\nAda: a girl in a red scarf\nthe heron: a tall grey heron"
# By the number of characters in the panel that is corrected.
_CORRECTED = {1: 8, 2: 11}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--side", type=int, default=192, help="In pixels.")
    parser.add_argument("--steps", type=int, default=5)
    parser.add_argument("--cfg", type=float, default=1, help="Above 1, a step takes two passes.")


def run(arguments: argparse.Namespace) -> Iterator[dict[str, Any]]:
    board, paper = (_workflow(name, arguments) for name in ("scene_book", "scene_storyboard"))
    with tempfile.TemporaryDirectory() as base:
        install_stand_ins(Path(base))
        with running_host(Path(base), log_file=Path(base, "log.txt")) as host:
            _timed(host, _with_scenes(board, ["Ada waits."]))  # Loads the model.
            by_paper, _ = _timed(host, paper)
            by_board, outputs = _timed(host, board)
            story = report(board, outputs, "AtelierStory")["story"]
            for characters, place in _CORRECTED.items():
                story["panels"][place]["scene"] += " It has begun to snow."
                inputs(board, "AtelierStory")["story"] = json.dumps(story)
                ours, outputs = _timed(host, board)
                story = report(board, outputs, "AtelierStory")["story"]
                yield {
                    "case": f"one panel of 14, with {characters} of the cast in it",
                    "ours_s": round(ours, 2),
                    "paper_workflow_s": round(by_paper, 2),
                    "whole_board_s": round(by_board, 2),
                    "ratio": round(min(by_paper, by_board) / ours, 2),
                }


def _workflow(name: str, arguments: argparse.Namespace) -> Workflow:
    """Up to the painted panels, without the pages."""
    workflow, side = small_workflow(name), arguments.side
    loader = node("FullSizeCheckpoint", dtype="float32")
    workflow[node_id(workflow, "CheckpointLoaderSimple")] = loader
    for given in (each["inputs"] for each in workflow.values()):
        sizes = {"width": side, "height": side, "steps": arguments.steps, "cfg": arguments.cfg}
        given |= {name: value for name, value in sizes.items() if name in given}
    who = ["Ada", "The heron", "Ada", "Ada and the heron"]
    scenes = [f"{who[n % len(who)]} at milestone {n}." for n in range(14)]
    last = node_id(workflow, "AtelierStory") if name == "scene_book" else "15"
    return _with_scenes(feeding(workflow, last), scenes)


def _with_scenes(workflow: Workflow, scenes: list[str]) -> Workflow:
    changed = json.loads(json.dumps(workflow))
    inputs(changed, "AtelierScenes").update(scenes="\n".join(scenes), cast=_CAST)
    return changed


def _timed(host: Host, workflow: Workflow) -> tuple[float, dict[str, Any]]:
    start = time.perf_counter()
    outputs = host.run(workflow)
    return time.perf_counter() - start, outputs
