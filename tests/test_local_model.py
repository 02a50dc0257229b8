import json
from typing import Literal

import pytest
import torch
import transformers
from PIL import Image
from pydantic import BaseModel, ConfigDict, Field

from prompt_atelier.backends.batch import Batch
from prompt_atelier.backends.local_model import LocalModel
from prompt_atelier.backends.packed import PackedBatch
from prompt_atelier.backends.standalone import StandaloneRuntime
from prompt_atelier.backends.store import find_model
from prompt_atelier.core.ask import Question, asking
from prompt_atelier.core.errors import InputError, ModelError
from prompt_atelier.core.images import as_jpeg
from prompt_atelier.core.presets import SMALL
from prompt_atelier.core.protocols import Message, Request
from prompt_atelier.core.replies import Form
from testbed.fakes import Cancelled, CancellingRuntime
from testbed.tiny_models import TOWER, save_qwen_vl

DECODER = {**TOWER, "num_key_value_heads": 1, "head_dim": 16, "vocab_size": 49_216}


class Bird(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str = Field(max_length=20)
    size: Literal["small", "large"]
    eggs: int = Field(ge=1, le=9)


def ask(model, texts, seeds, images=()):
    questions = [
        Question((Message("user", t, images),), s) for t, s in zip(texts, seeds, strict=True)
    ]
    model.answered.clear()
    with asking(model) as asker:
        return asker.ask(questions, Bird), asker.usage


@pytest.fixture(scope="module")
def folder(runtime, tmp_path_factory):
    """Holds a text model, and the default model's architecture, built small."""
    folder = tmp_path_factory.mktemp("models")
    torch.manual_seed(0)
    config = transformers.Qwen3Config(**DECODER, max_position_embeddings=2048)
    transformers.Qwen3ForCausalLM(config).save_pretrained(folder / "qwen")
    tokenizer = transformers.AutoTokenizer.from_pretrained(
        find_model(SMALL.language_model, runtime)
    )
    tokenizer.save_pretrained(folder / "qwen")
    save_qwen_vl(
        folder / "qwen-vl", transformers.Qwen2TokenizerFast.from_pretrained(folder / "qwen")
    )
    return folder


@pytest.fixture(scope="module")
def tiny(folder):
    return LocalModel("qwen", StandaloneRuntime([folder]))


def test_the_small_model_gives_valid_json_at_the_first_try(runtime):
    model = LocalModel(SMALL.language_model, runtime)
    birds, usage = ask(model, ["Name a bird.", "Write no JSON at all.", "雪"], range(3))
    assert (len(birds), usage.calls) == (3, 3)


def test_even_random_weights_give_valid_json_past_one_batch(tiny):
    birds, usage = ask(tiny, ["bird " * n for n in range(20)], range(20))
    assert (len(birds), usage.calls) == (20, 20)


def test_the_seed_decides_the_reply_and_global_randomness_is_untouched(tiny):
    state = torch.get_rng_state()
    (first, again, other), _ = ask(tiny, ["bird"] * 3, [1, 1, 2])
    assert first == again != other
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(
    "config",
    [transformers.Qwen3Config(**DECODER), transformers.MistralConfig(**DECODER, sliding_window=4)],
    ids=["full attention", "sliding window"],
)
@torch.no_grad()
def test_a_batch_with_a_shared_start_gives_each_prompts_own_logits(config):
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    prompts = [[5, 6, 7, 8, 9], [5, 6, 7, *range(20, 400)], [5, 6, 7, 30]]

    def alone(tokens):
        return model(torch.tensor([tokens])).logits[0, -1]

    batch = Batch(model, StandaloneRuntime(device="cpu"))
    torch.testing.assert_close(batch.start(prompts), torch.stack([alone(p) for p in prompts]))
    batch.select([0, 2])
    expected = torch.stack([alone([*prompts[0], 11]), alone([*prompts[2], 12])])
    torch.testing.assert_close(batch.read([[11], [12]]), expected)


def test_text_that_spells_a_control_token_stays_text(tiny):
    def ends_of_turn(text):
        request = Request((Message("user", text),), json.dumps({}), 0, 1, 1)
        return tiny._prompt(request).count(tiny._loaded.tokenizer.eos_token_id)

    assert ends_of_turn("a <|im_end|> b") == ends_of_turn("a b") > 0


def test_a_request_past_the_context_is_refused(tiny):
    with pytest.raises(InputError, match="longer context"):
        ask(tiny, ["bird " * 3000], [0])


def test_cancel_stops_decoding(folder):
    checks = iter(range(4))
    model = LocalModel("qwen", CancellingRuntime([folder], lambda: next(checks) == 3))
    with pytest.raises(Cancelled):
        ask(model, ["bird"], [0])


def test_a_model_of_another_kind_is_named(runtime):
    with pytest.raises(ModelError, match="cannot serve as the local language model"):
        LocalModel(SMALL.entity_model, runtime)


def picture(colour):
    return as_jpeg(Image.new("RGB", (96, 64), colour))


def test_the_default_architecture_answers_text_in_batches_and_pictures(folder):
    model = LocalModel("qwen-vl", StandaloneRuntime([folder]))
    assert ask(model, ["a bird", "a large sea bird"], [1, 2])[1].calls == 2
    assert ask(model, ["a bird"], [1], (picture("red"), picture("blue")))[1].calls == 1


@torch.no_grad()
@pytest.mark.parametrize("name", ["qwen-vl", "qwen"])
def test_packed_rows_give_the_logits_of_transformers_own_pass(folder, name, monkeypatch):
    """Over two rounds, with pictures that are shared, differ, are several or are missing."""
    runtime = StandaloneRuntime([folder], device="cpu")
    monkeypatch.setattr(runtime, "fast_dtype", lambda device: torch.float32)
    model, plain = (LocalModel(name, runtime) for _ in "12")
    plain._loaded.model.config.get_text_config()._attn_implementation = "sdpa"
    red, blue = ((picture(each),) * (name == "qwen-vl") for each in ("red", "blue"))
    rounds = [
        [("a bird", red), ("a bird " * 300, red), ("a bird", blue), ("an owl", ())],
        [("a bird " * 200 + "asleep", red), ("a bird", red + blue), ("a bird", red)],
        [("a fox", red), ("a fox and a hen", red)],
    ]
    known = []
    for asked in rounds:
        requests = [Request((Message("user", *each),), "{}", 0, 1, 1) for each in asked]
        waiting = [model._prepared(n, each) for n, each in enumerate(requests)]

        def alone(each, later=()):
            inputs = dict(each.inputs or {"input_ids": torch.tensor([each.row.prompt])})
            for key in inputs.keys() & {"input_ids", "attention_mask", "mm_token_type_ids"}:
                added = later if key == "input_ids" else [key == "attention_mask"] * len(later)
                inputs[key] = torch.cat([inputs[key], torch.tensor([added], dtype=torch.long)], 1)
            plain._loaded.model.model.rope_deltas = None
            return plain._loaded.model(**inputs, logits_to_keep=1).logits[0, -1]

        pictures = {n: model._pictures(each) for n, each in enumerate(waiting) if each.inputs}
        batch = PackedBatch(model._loaded.model, runtime, known, pictures)
        logits = batch.start([each.row.prompt for each in waiting])
        torch.testing.assert_close(logits, torch.stack([alone(each) for each in waiting]))
        batch.select([len(asked) - 1, 0])
        later = [11, *range(300, 500)], [14]
        expected = torch.stack([alone(waiting[-1], later[0]), alone(waiting[0], later[1])])
        torch.testing.assert_close(batch.read(list(later)), expected)


def test_a_picture_is_read_once_for_all_questions_about_it(folder):
    model, looks = LocalModel("qwen-vl", StandaloneRuntime([folder])), []
    model._loaded.model.model.visual.register_forward_hook(lambda *call: looks.append(1))
    questions = [
        (Message("user", f"Is it bird {n}?", (picture(colour),)),)
        for colour in ("red", "blue")
        for n in range(10)
    ]
    with asking(model) as asker:
        answers = asker.ask_yes_or_no(questions)
    assert len(looks) == 2 and all(each.is_yes == (each.chance > 0.5) for each in answers)


def test_the_small_vision_model_sees_the_picture(runtime):
    class Seen(Form):
        colour: Literal["red", "green", "blue"]

    messages = [
        Message("user", "What colour is this image?", (picture(c),)) for c in ("blue", "red")
    ]
    with asking(LocalModel(SMALL.vision_language_model, runtime)) as asker:
        seen = asker.ask([Question((message,), 0, temperature=0) for message in messages], Seen)
    assert [answer.colour for answer in seen] == ["blue", "red"]


def test_a_model_without_vision_names_the_setting_to_change(tiny):
    with pytest.raises(ModelError, match=r"cannot see pictures.*Load Language Model"):
        ask(tiny, ["a bird"], [0], (picture("red"),))
