import json
import re
from typing import Annotated

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, TypeAdapter

from prompt_atelier.core.ask import Question, asking
from prompt_atelier.core.errors import ReplyError
from prompt_atelier.core.prose import Phrase, prose
from prompt_atelier.core.protocols import Message
from prompt_atelier.core.replies import parse_reply
from testbed.fakes import FakeModel


class Word(BaseModel):
    word: str


class Scene(BaseModel):
    text: Annotated[str, prose(2, 30, "It shows")]


def questions(*texts):
    return [Question((Message("user", text),), seed=1) for text in texts]


@given(
    st.text().filter(lambda text: "<" not in text),
    st.sampled_from(
        [
            "@",
            "```json\n@\n```",
            'Sure {here} is {"a": 1} the answer: @ Enjoy!',
            '<think>{"word": "draft"}</think>@',
            'maybe {"word": "draft"}</think>\n@',
            '@<think>or {"word": "draft"}',
        ]
    ),
)
def test_the_answer_is_found_however_it_is_wrapped(word, wrapping):
    assert parse_reply(wrapping.replace("@", json.dumps({"word": word})), Word).word == word


@pytest.mark.parametrize(
    "text", ["", "I cannot help.", '{"word": "cut of', '<think>{"word": "draft"}', '{"word": 3}']
)
def test_a_reply_without_an_answer_is_an_error(text):
    with pytest.raises(ReplyError):
        parse_reply(text, Word)


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ("It shows a fox.", "a fox."),
        ("A  red\nfox.", "A red fox."),
        ("It shows a red fox. It runs over the h.", "a red fox."),
    ],
)
def test_prose_loses_its_opening_and_a_forced_ending(written, kept):
    assert Scene(text=written).text == kept


def test_only_the_bad_replies_are_asked_again_and_told_why():
    def script(request):
        text = request.messages[-1].text
        return "no" if text == "b" else json.dumps({"word": text[0]})

    model = FakeModel(script)
    with asking(model) as asker:
        assert [answer.word for answer in asker.ask(questions("a", "b", "c"), Word)] == list("abc")
    [retry] = model.batches[1]
    assert "no complete JSON" in retry.messages[-1].text
    assert retry.seed != model.batches[0][1].seed
    assert (asker.usage.calls, asker.usage.prompt_tokens, asker.usage.reply_tokens) == (4, 12, 8)


def test_retries_are_bounded_and_good_replies_are_not_paid_for_twice():
    model = FakeModel(lambda request: '{"word": "a"}' if request.messages[-1].text == "a" else "no")
    for _ in range(2):
        with asking(model) as asker, pytest.raises(ReplyError, match="no usable reply in 3 tries"):
            asker.ask(questions("a", "b"), Word)
    assert [len(batch) for batch in model.batches] == [2, 1, 1, 1, 1, 1]


class Text(BaseModel):
    text: Annotated[str, prose(1, 200)]


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("oil, oil and wick, oil and wick, oil and wick", "repeats itself"),
        ("a fox, red, a hill, red, a moon, red", "repeats itself"),
        ("soft soft soft light", "repeats itself"),
        ("I'm sorry, but I can't help with that.", "refusal"),
        ("I’m unable to write this", "refusal"),
        ("As an AI, pictures are beyond me", "refusal"),
        ("ink and pale watercol", "middle of a word"),
    ],
)
def test_nonsense_in_valid_json_is_asked_again_and_then_an_error(text, fault):
    model = FakeModel(lambda request: json.dumps({"text": text}))
    with asking(model) as asker, pytest.raises(ReplyError, match=fault):
        asker.ask(questions("a"), Text)
    assert len(model.batches) == 3


@pytest.mark.parametrize(
    "text",
    [
        "a very very old fox",
        "the fox and the owl and the moon",
        "soft bokeh",
        "a robot as an AI icon",
    ],
)
def test_ordinary_text_is_not_taken_for_nonsense(text):
    assert Text(text=text).text == text


@pytest.mark.parametrize(
    "text", ["a card that says I'm sorry", "ho ho ho", "a poster for Glastonb"]
)
def test_the_artists_own_words_pass(text):
    with asking(FakeModel(lambda request: json.dumps({"text": text}))) as asker:
        assert asker.ask(questions(text.lower()), Text)[0].text == text


@pytest.mark.parametrize("text", ["3D render", "1920s"])
def test_a_decoder_may_start_a_value_with_a_digit(text):
    assert re.match(Text.model_json_schema()["properties"]["text"]["pattern"], text)


@pytest.mark.parametrize(
    "text",
    [
        "a small girl in a blue dress chasing a yellow butterfly",
        "soft watercolour with ink outlines in muted blue and green",
        "delicate ink and watercolour in the style of Studio Ghibli",
        "a boy walking a shiba inu",
        'a sign saying "I am sorry"',
    ],
)
def test_a_whole_phrase_stays_whole(text):
    assert TypeAdapter(Phrase).validate_python(text) == text


@pytest.mark.parametrize(
    "text", ["Sorry, but that is not allowed", "I'm not comfortable with it", "Unable to generate"]
)
def test_a_refusal_in_other_words_is_no_phrase(text):
    with pytest.raises(ValueError, match="refusal"):
        TypeAdapter(Phrase).validate_python(text)
