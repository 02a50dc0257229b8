"""A real GPT-2, trained by the commands on a planted preference."""

import json
import random

import pytest
import transformers

from prompt_atelier.backends.prompt_model import TrainedModel
from prompt_atelier.backends.standalone import StandaloneRuntime
from prompt_atelier.backends.store import find_model
from prompt_atelier.cli.main import main
from prompt_atelier.core.names import has_both
from prompt_atelier.methods.autocontra.objects import all_pairs, base_prompt
from prompt_atelier.methods.autocontra.rewrite import Writers, rewrite_and_rank
from prompt_atelier.methods.autocontra.split import split_of
from scripts.environment import MODELS
from testbed.tiny_models import save_trained
from testbed.world.sizes import rewrite, save_attempts

GPT2 = "openai-community/gpt2"
UNSEEN = [pair for pair in all_pairs() if split_of(pair) == "test"]


def accuracy(ranker):
    """On held-out pairs, whose two rewrites also differ in words that do not matter."""
    draw = random.Random(1)
    scores = [
        ranker.score(base_prompt(pair), [rewrite(pair, draw, True), rewrite(pair, draw, False)])
        for pair in UNSEEN[-20:]
    ]
    return sum(good > bad for good, bad in scores) / len(scores)


@pytest.fixture
def train(tmp_path, capsys):
    def train(role, *flags):
        capsys.readouterr()
        folders = [f"--models={tmp_path / 'models'}", f"--models={MODELS}"]
        status = main(["train", role, str(tmp_path), "--json", *folders, *flags])
        out, err = capsys.readouterr()
        return err if status else json.loads(out)

    return train


def test_the_rewriter_keeps_both_objects_and_the_ranker_learns_the_preference(
    train, tmp_path, runtime
):
    find_model(GPT2, runtime)
    save_attempts(tmp_path, 80)
    quick = [f"--base-model={GPT2}", "--epochs=1", "--batch-size=4"]
    train("rewriter", *quick, "--learning-rate=2e-4")
    train("ranker", *quick, "--learning-rate=4e-5")
    own = StandaloneRuntime([tmp_path / "models"])
    rewriter, ranker = TrainedModel("rewriter", own), TrainedModel("ranker", own)

    written = [
        (pair, text)
        for pair in UNSEEN[-4:]
        for text in rewriter.sample(base_prompt(pair), range(5), 0.6)
    ]
    assert sum(has_both(*each) for each in written) >= 0.9 * len(written), written
    assert accuracy(ranker) >= 0.9
    result = rewrite_and_rank(UNSEEN[-1], Writers(None, rewriter, ranker))
    assert (result.report()["rewriting"], result.report()["ranking"]) == ("trained", "trained")
    assert "pocket" in result.ranked[0].prompt
    untrained = transformers.GPT2LMHeadModel.from_pretrained(find_model(GPT2, runtime))
    ranker.loaded.model.load_state_dict(untrained.state_dict())
    assert accuracy(ranker) < 0.5


def test_training_stops_early_resumes_and_overwrites_nothing(train, tmp_path, runtime, monkeypatch):
    tokenizer = transformers.AutoTokenizer.from_pretrained(find_model(GPT2, runtime))
    save_trained(tmp_path / "models/tiny", tokenizer, "rewriter")
    assert "holds no attempts" in train("rewriter")
    save_attempts(tmp_path, 40)
    flags = ["--base-model=tiny", "--patience=1", "--learning-rate=0.3"]
    assert "Raise --max-length" in train("rewriter", *flags, "--max-length=16")
    assert "not a model name" in train("rewriter", "--name=../out")

    evaluate, epochs = transformers.Trainer.evaluate, []

    def counted(trainer, *arguments, **options):
        epochs.append(trainer.state.epoch)
        if len(epochs) == 2:
            raise KeyboardInterrupt
        return evaluate(trainer, *arguments, **options)

    monkeypatch.setattr(transformers.Trainer, "evaluate", counted)
    train("rewriter", *flags)
    assert not (tmp_path / "models/rewriter").exists()
    assert train("rewriter", *flags)["epochs"] < 20
    assert epochs[:3] == [1, 2, 2]
    assert "exists already" in train("rewriter", *flags)
    assert {path.name for path in (tmp_path / "models").iterdir()} == {"tiny", "rewriter"}
