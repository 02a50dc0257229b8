"""A story of 10 and of 100 panels on Story Board, through the API and in Chromium.

The trained UNet paints in one step, so that nearly all of the time is ours and the host's.
"""

import argparse
import json
import time
from collections.abc import Callable, Iterator
from typing import Any

from playwright.sync_api import expect, sync_playwright

from scripts.environment import OFFLINE_BROWSER, ROOT, find_browser
from scripts.host import Host
from testbed.graphs import node
from testbed.stage.graphs import stage_host, studio

_CAST = "the fox: a fox\nthe owl: an owl"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--panels", type=int, nargs="+", default=[10, 100])


def run(arguments: argparse.Namespace) -> Iterator[dict[str, Any]]:
    with stage_host() as host:
        _through_the_api(host, 2)
        for panels in arguments.panels:
            seconds, story = _through_the_api(host, panels)
            seconds |= _in_the_browser(host, story)
            yield {"case": f"{panels} panels", **{k: round(each, 2) for k, each in seconds.items()}}


def _timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def _through_the_api(host: Host, panels: int) -> tuple[dict[str, float], Any]:
    scenes = (f"The {('fox', 'owl')[n % 2]} on day {n} of {panels}." for n in range(panels))
    values = {"story": "", "seed": 0, "rate": 0.5, "references": 1, "max_rounds": 1}
    graph = studio("SD15", steps=1) | {
        "scenes": node("AtelierScenes", scenes="\n".join(scenes), cast=_CAST),
        "board": node(
            "AtelierStory",
            renderer=["renderer", 0],
            draft=["scenes", 3],
            paint_sheets=True,
            **values,
        ),
    }
    first, outputs = _timed(lambda: host.run(graph))
    story = outputs["board"]["report"][0]["story"]
    story["panels"][1]["seed"] += 1
    graph["board"]["inputs"]["story"] = json.dumps(story)
    return {"first_run_s": first, "one_reroll_s": _timed(lambda: host.run(graph))[0]}, story


def _in_the_browser(host: Host, story: Any) -> dict[str, float]:
    workflow = json.loads((ROOT / "workflows/scene_book.json").read_bytes())
    [board] = [each for each in workflow["nodes"] if each["type"] == "AtelierStory"]
    board["widgets_values"][0] = json.dumps(story)
    quiet = {"Comfy.TutorialCompleted": True, "Comfy.Workflow.ShowMissingModelsWarning": False}
    host.call("/settings", quiet | {"LiteGraph.Canvas.MaximumFps": 10})
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_browser(), args=OFFLINE_BROWSER)
        page = browser.new_page(viewport={"width": 1920, "height": 1080})
        page.goto(host.url)
        page.wait_for_function("() => window.app?.extensionManager?.workflow.activeWorkflow")

        def load() -> None:
            page.evaluate("(workflow) => app.loadGraphData(workflow)", workflow)
            expect(page.locator(".atelier-panel")).to_have_count(len(story["panels"]))

        opening, _ = _timed(load)
        typing = """(box) => {
            const start = performance.now();
            for (const letter of "twenty more letters.") {
                box.value += letter;
                box.dispatchEvent(new Event("input"));
            }
            return (performance.now() - start) / 20;
        }"""
        return {
            "opening_s": opening,
            "keystroke_ms": page.get_by_label("Scene").first.evaluate(typing),
        }
