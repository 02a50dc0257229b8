"""What must hold for each node that calls a language model."""

import json
import time

import pytest

from scripts.host import RunError
from scripts.workflows import inputs
from testbed.chat_server import completion
from testbed.every_writer import WRITERS, script, workflow_of
from testbed.graphs import node, report
from testbed.samples import KEY
from testbed.soak import soak

every_writer = pytest.mark.parametrize("kind", WRITERS)


@pytest.fixture(autouse=True)
def scripted(server):
    server.script = script


@every_writer
def test_only_a_new_seed_calls_again_and_the_report_counts_calls_and_tokens(host, server, kind):
    workflow = workflow_of(kind)
    host.run(workflow)
    server.reset(script)
    host.run(workflow)
    assert not server.requests
    inputs(workflow, kind)["seed"] = 2**64 - 1
    usage, calls = report(workflow, host.run(workflow), kind)["usage"], len(server.requests)
    assert usage == {"calls": calls, "prompt_tokens": 11 * calls, "reply_tokens": 7 * calls}
    assert 0 <= max(body["seed"] for body in server.requests) < 2**31


@every_writer
def test_reasoning_reaches_no_result_and_ollama_is_unloaded_once_for_each_node(host, server, kind):
    def thinking(body):
        answer = script(body)[1]["choices"][0]["message"]["content"]
        return completion(
            f'PONDER {{"prompt": "PONDER"}}</think>```json\n{answer}\n```', reasoning="PONDER"
        )

    server.script = thinking
    assert "PONDER" not in json.dumps(host.run(workflow_of(kind, "unloading")))
    assert len(server.unloads) == (2 if kind == "AtelierFeedback" else 1)


@every_writer
def test_a_run_that_fails_late_pays_for_nothing_twice(host, server, kind):
    host.run(workflow_of(kind))
    total, served = len(server.requests), []

    def out_of_credit(body):
        if len(served) >= total - 1:
            time.sleep(0.3)
            return 402, {"error": "no credit"}
        served.append(body)
        return script(body)

    server.script, workflow = out_of_credit, workflow_of(kind)
    with pytest.raises(RunError, match="Add credit"):
        host.run(workflow)
    server.reset(script)
    host.run(workflow)
    assert len(server.requests) == total - len(served)


@every_writer
def test_the_key_is_in_no_picture_log_report_or_history(host, server, kind):
    def echoing(body):
        return 200, json.dumps(script(body)[1]).replace("giant", KEY).replace("amber", KEY)

    server.script = echoing
    host.run(
        workflow_of(kind)
        | {
            "save": node("SaveImage", images=["blank", 0], filename_prefix="key"),
            "blank": node("EmptyImage", width=8, height=8, batch_size=1, color=len(kind)),
        }
    )
    assert server.headers[0]["Authorization"] == f"Bearer {KEY}"
    server.reset(lambda body: (401, {"error": f"{KEY} is wrong"}))
    with pytest.raises(RunError, match=r"\[key\] is wrong"):
        host.run(workflow_of(kind))
    files = [host.base / "log.txt", *(host.base / "output").rglob("*.*")]
    assert not [path for path in files if KEY.encode() in path.read_bytes()]
    assert KEY not in json.dumps(host.call("/history"))


def test_a_workflow_cannot_pass_the_cap_on_calls_by_lists_or_more_loaders(host, server):
    graph = {"names": node("TextList", texts=json.dumps([f"thing {n}" for n in range(3)]))}
    for copy in "abc":
        graph[f"model {copy}"] = node(
            "AtelierLanguageModel", endpoint="capped", model=copy, keep_loaded=False
        )
        names = {"small": ["names", 0], "big": "bus", "language_model": [f"model {copy}", 0]}
        graph[copy] = node("RewriteAndRank", **names, seed=0, candidates=3, temperature=0.6)
    with pytest.raises(RunError, match=r"over 20 calls.*max_calls"):
        host.run(graph)
    assert len(server.requests) == 20


def test_mixed_runs_with_faults_and_cancels_give_the_right_result_or_none(host, server):
    outcome = soak(host, server, runs=24, seed=0)
    assert (outcome["wrong"], outcome["hung"]) == (0, 0)
    assert min(outcome[name] for name in ("succeeded", "failed", "cancelled")) > 0
