import json
from typing import Literal

import pytest
import torch
import transformers
from PIL import Image
from pydantic import BaseModel, ConfigDict, Field

from prompt_atelier.backends.batch import Batch
from prompt_atelier.backends.local_model import LocalModel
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

    network, prompts = model._loaded.model.float().cpu(), [[5, 6, 7, 8], [5, 6, 9, 10, 11, 12]]
    with torch.no_grad():
        alone = torch.stack([network(torch.tensor([prompt])).logits[0, -1] for prompt in prompts])
        torch.testing.assert_close(
            Batch(network, StandaloneRuntime(device="cpu")).start(prompts), alone
        )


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
