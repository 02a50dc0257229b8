"""Mixed runs with server faults and cancels, each compared with a clean run."""

import json
import random
import threading
import time
from collections import Counter
from statistics import median
from typing import Any

import psutil

from scripts.host import Host
from scripts.workflows import node_id
from testbed.chat_server import completion
from testbed.every_writer import WRITERS, script, workflow_of

_PATIENCE_SECONDS = 120
_PASSING = [
    (429, {"error": {"code": "rate_limit_exceeded"}}),
    (503, {"error": "Loading model"}),
    (200, {"error": {"code": 502, "message": "provider error"}}),
    completion('{"cut": "of', "length"),
    completion(""),
    completion("I cannot help with that."),
]
_FINAL = [
    (429, {"error": {"code": "insufficient_quota"}}),
    (401, {"error": "bad key"}),
    (200, "<p>"),
]
_KINDS = (
    "clean",
    "passing",
    "passing",
    "final",
    "cancel",
    "cancel when silent",
    "cancel in a wait",
)


def soak(host: Host, server: Any, runs: int, seed: int) -> dict[str, Any]:
    draw, process = random.Random(seed), psutil.Process(host.process.pid)
    server.reset(script)
    expected = {kind: _result(kind, host.run(workflow_of(kind))) for kind in WRITERS}
    counts = Counter(dict.fromkeys(("succeeded", "failed", "cancelled", "wrong", "hung"), 0))
    delays, memory = [0.0], []
    for number in range(runs):
        kind, fault = draw.choice(list(WRITERS)), _KINDS[number % len(_KINDS)]
        struck = _inject(server, fault, draw)
        run_id = host.queue(workflow_of(kind))
        if fault.startswith("cancel"):
            struck.wait(_PATIENCE_SECONDS)
            time.sleep(draw.uniform(0, 0.1))
            host.call("/interrupt", {})
        start = time.monotonic()
        while not host.call(f"/history/{run_id}") and time.monotonic() < start + _PATIENCE_SECONDS:
            time.sleep(0.02)
        if not host.call(f"/history/{run_id}"):
            return {**counts, "hung": 1}
        delays += [time.monotonic() - start] if fault.startswith("cancel") else []
        counts[_outcome(host.wait(run_id), fault, kind, expected[kind])] += 1
        memory.append(process.memory_info().rss / 1e6)
    quarters = [memory[n * runs // 4 : (n + 1) * runs // 4] for n in range(4)]
    return {
        **counts,
        "slowest_cancel_s": round(max(delays), 2),
        "median_mb_by_quarter": [round(median(quarter)) for quarter in quarters],
        "threads": process.num_threads(),
    }


def _result(kind: str, outputs: dict[str, Any]) -> str:
    """The report, less what differs between equal runs: the model's name, calls and file names."""
    report = outputs[node_id(workflow_of(kind), kind)]["report"][0]
    varying = {"language_model", "rewriter", "ranker", "usage", "image", "preview"}
    kept = json.loads(
        json.dumps(report), object_hook=lambda d: {k: d[k] for k in d.keys() - varying}
    )
    return json.dumps(kept, sort_keys=True)


def _outcome(entry: dict[str, Any], fault: str, kind: str, expected: str) -> str:
    ending, details = entry["status"]["messages"][-1]
    if ending == "execution_success":
        is_right = fault != "final" and _result(kind, entry["outputs"]) == expected
        return "succeeded" if is_right else "wrong"
    if ending == "execution_interrupted":
        return "cancelled" if fault.startswith("cancel") else "wrong"
    return "failed" if fault == "final" and "ServerError" in details["exception_type"] else "wrong"


def _inject(server: Any, fault: str, draw: random.Random) -> threading.Event:
    """Sets the server up for one run. The event is set by the run's first request."""
    struck = threading.Event()
    faults = {"passing": draw.sample(_PASSING, 2), "final": [draw.choice(_FINAL)]}.get(fault, [])

    def answer(body: dict[str, Any]) -> Any:
        struck.set()
        if fault == "cancel when silent":
            server.closing.wait(30)
        if fault == "cancel in a wait":
            return 429, {}, {"Retry-After": "60"}
        return next(waiting, None) or script(body)

    waiting = iter(faults)
    server.reset(answer)
    return struck
