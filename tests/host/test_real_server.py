"""Every node that calls a language model, against llama.cpp's server with a real model."""

import json

import pytest

from prompt_atelier.backends.store import find_model
from prompt_atelier.core.presets import SMALL
from scripts.environment import find_llama_server
from scripts.workflows import inputs
from testbed.every_writer import WRITERS, workflow_of
from testbed.graphs import report
from testbed.llama_server import running_llama_server

pytestmark = pytest.mark.skipif(not find_llama_server(), reason="llama-server is not installed")
RESULTS = {
    "MSPRRefine": "panels",
    "HomogeneityExpand": "kept",
    "AtelierFeedback": "profile",
    "EntropyQuery": "question",
    "RewriteAndRank": "candidates",
}


@pytest.fixture(scope="module", autouse=True)
def llama(runtime, tmp_path_factory, llama_port):
    folder, scratch = (
        find_model(SMALL.vision_language_model, runtime),
        tmp_path_factory.mktemp("llama"),
    )
    with running_llama_server(find_llama_server(), folder, scratch, llama_port):
        yield


@pytest.mark.parametrize("kind", WRITERS)
def test_the_node_gets_valid_replies(host, kind):
    workflow = workflow_of(kind, "llama")
    inputs(workflow, "AtelierLanguageModel")["model"] = "small"
    if kind == "MSPRRefine":
        inputs(workflow, "EPESegment")["poem"] = "The kettle hums all winter long."
        inputs(workflow, kind).update(copy_guard=False, max_rounds=1)  # This model only copies.
    if kind == "EntropyQuery":
        inputs(workflow, kind)["intents"] = 4
    result = report(workflow, host.run(workflow), kind)
    assert result[RESULTS[kind]] and min(result["usage"].values()) > 0
    if kind == "EntropyQuery":
        move = {"answer": "a woodcut", "generate": True}
        inputs(workflow, kind)["session"] = json.dumps(result["session"] | {"move": move})
        assert "woodcut" in report(workflow, host.run(workflow), kind)["outcome"]["prompt"]
