"""Rewriting, ranking, and rendering until a picture passes."""

import json

import pytest
import torch
import transformers

from prompt_atelier.backends.local_model import LocalModel
from prompt_atelier.backends.prompt_model import TrainedModel
from prompt_atelier.backends.standalone import StandaloneRuntime
from prompt_atelier.backends.store import find_model
from prompt_atelier.core.errors import InputError, ModelError, ReplyError
from prompt_atelier.core.names import Pair, has_both
from prompt_atelier.core.presets import SMALL
from prompt_atelier.evaluators.retry import render_until_passed
from prompt_atelier.evaluators.size.scorer import SizeScorer
from prompt_atelier.evaluators.vision_judge import VisionJudge
from prompt_atelier.methods.autocontra.rewrite import Writers, rewrite_and_rank
from prompt_atelier.methods.autocontra.settings import RewriteSettings
from testbed.fakes import FakeModel
from testbed.tiny_models import save_trained
from testbed.world.sizes import BlockFinder, BlockRenderer, server_script

PAIR = Pair("button", "walrus")


@pytest.fixture(scope="module")
def tiny(runtime, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    tokenizer = transformers.AutoTokenizer.from_pretrained(
        find_model("openai-community/gpt2", runtime)
    )
    plain = save_trained(folder / "ranker", tokenizer, "ranker")
    return TrainedModel("ranker", StandaloneRuntime([folder])), plain, tokenizer


def test_a_language_model_writes_and_rates_and_the_report_says_so(command, server):
    server.script = server_script
    status, out, err = command(
        "rewrite", "The Buttons,walrus", "cup,Cups", "cup", "--llm=open:a", "--json"
    )
    good, same, lone = map(json.loads, out.splitlines())
    assert status == 1 and "two different" in same["error"] and "comma" in lone["error"] and err
    assert "no trained weights" in good["rewriting"] and "no trained weights" in good["ranking"]
    scores = [each["score"] for each in good["candidates"]]
    assert scores == sorted(scores, reverse=True) and set(scores) == {8, 3}
    assert {body["temperature"] for body in server.requests[:15]} == {0.6}


def test_the_small_model_keeps_both_objects_with_no_training(runtime):
    writers = Writers(LocalModel(SMALL.language_model, runtime))
    result = rewrite_and_rank(PAIR, writers, RewriteSettings(candidates=6))
    assert len(result.ranked) >= 3
    assert all(has_both(PAIR, each.prompt) and 1 <= each.score <= 9 for each in result.ranked)


def test_ten_seeds_give_ten_ideas_with_the_small_model(runtime):
    writers, settings = (
        Writers(LocalModel(SMALL.language_model, runtime)),
        RewriteSettings(candidates=4),
    )
    best = [rewrite_and_rank(PAIR, writers, settings, seed).ranked[0].prompt for seed in range(10)]
    assert len(set(best)) == 10 and not any("stands in its shadow" in each for each in best)


@pytest.mark.parametrize(
    ("prompt", "reason"),
    [
        ("A colossal button towers over a toy-sized walrus that stands in its shadow.", "example"),
        ("A giant button, a tiny walrus and a toy van.", "example"),
        ("I'm sorry, but I can't draw a button with a walrus.", "refusal"),
        ("A button and a walrus and a walrus and a walrus.", "repeats itself"),
    ],
)
def test_an_example_a_refusal_or_a_loop_is_no_candidate(prompt, reason):
    with pytest.raises(ReplyError, match=reason):
        rewrite_and_rank(PAIR, Writers(FakeModel(lambda request: json.dumps({"prompt": prompt}))))


def test_with_no_usable_candidate_or_writer_there_is_an_error(tiny, runtime):
    with pytest.raises(ReplyError, match=r"None of the 15 prompts.*loses an object"):
        rewrite_and_rank(PAIR, Writers(FakeModel(lambda request: '{"prompt": "A button."}')))
    with pytest.raises(InputError, match="Nothing writes"):
        Writers(ranker=tiny[0])
    with pytest.raises(InputError, match="is a ranker, but is given as the rewriter"):
        Writers(rewriter=tiny[0])
    with pytest.raises(ModelError, match="train did not make it"):
        TrainedModel("openai-community/gpt2", runtime)


def test_the_rankers_score_is_the_mean_log_likelihood_of_the_rewrites_tokens(tiny):
    ranker, plain, tokenizer = tiny
    rewrites = ["Big.", "A giant button beside a tiny walrus."] * 9
    expected = []
    for rewrite in rewrites[:2]:
        tokens = tokenizer(f"Base.\nRewrite: {rewrite}<|endoftext|>", return_tensors="pt").input_ids
        labels = tokens.clone()
        labels[0, : len(tokenizer("Base.\nRewrite:").input_ids)] = -100
        with torch.no_grad():
            expected.append(-plain(tokens, labels=labels).loss.item())
    assert ranker.score("Base.", rewrites) == pytest.approx(expected * 9, abs=1e-4)


def test_rendering_stops_at_the_first_pass_or_at_the_budget():
    def run(prompts, budget):
        renderer, scorer = BlockRenderer(), SizeScorer(PAIR, BlockFinder().finder)
        tried = list(render_until_passed(prompts, renderer, scorer, budget, 2**64 - 1))
        return [each.verdict.passed for each in tried], renderer.jobs

    assert run(["a", "toy", "b"], 9) == ([False, True], [("a", 2**64 - 1), ("toy", 0)])
    assert run(["a", "b"], 3) == ([False] * 3, [("a", 2**64 - 1), ("b", 0), ("a", 1)])
    with pytest.raises(InputError, match="no prompt"):
        run([" "], 1)


def test_the_loop_takes_any_judge():
    answers = iter(["no", "yes"])
    judge = VisionJudge(FakeModel(lambda _: json.dumps({"shown": next(answers)})), "a toy", 1)
    tried = list(render_until_passed(["a", "toy"], BlockRenderer(), judge, 5, 0))
    assert [each.verdict.passed for each in tried] == [False, True]
    assert tried[1].verdict.text == "1 of 1 answers say that it shows: a toy"
