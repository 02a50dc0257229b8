"""Ask, validate, retry: the one way every method talks to a language model."""

import json
import re
import threading
from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from cachetools import FIFOCache

from .errors import ReplyError
from .protocols import Chat, LanguageModel, Message, Reply, Request
from .replies import Answer, Form, parse_reply, without_reasoning
from .seeds import derive_seed

ATTEMPTS = 3
REMEMBERED_REPLIES = 100_000
_CUT_OFF = "the reply was cut off at the token limit"
_REMEMBERING = threading.Lock()  # An evaluation's threads share one model.


@dataclass(frozen=True)
class Question:
    messages: tuple[Message, ...]
    seed: int
    temperature: float = 0.7
    max_tokens: int = 1024


class YesOrNo(NamedTuple):
    is_yes: bool
    chance: float | None
    """Of a yes. None where the model gives no probabilities."""


class _OneWord(Form):
    answer: Literal["yes", "no"]


@dataclass
class Usage:
    calls: int = 0
    prompt_tokens: int = 0
    reply_tokens: int = 0


class Asker:
    """Asks questions within one session, and counts what they cost."""

    def __init__(self, model: LanguageModel, chat: Chat) -> None:
        self.usage = Usage()
        self._model = model
        self._chat = chat

    def ask(self, questions: Sequence[Question], answer_type: type[Answer]) -> list[Answer]:
        """Answer all questions at once. Those with a bad reply are asked again, told the fault."""
        return self.ask_each([(question, answer_type) for question in questions])

    def ask_each(self, questions: Sequence[tuple[Question, type[Answer]]]) -> list[Answer]:
        """The same where each question has a form of its own."""
        schemas = {form: json.dumps(form.model_json_schema()) for form in {f for _, f in questions}}
        requests = [
            Request(q.messages, schemas[form], derive_seed(q.seed), q.temperature, q.max_tokens)
            for q, form in questions
        ]

        def parsed(index: int, text: str) -> Answer:
            question, form = questions[index]
            return parse_reply(text, form, given=question.messages[-1].text)

        answers = {}
        for index, request in enumerate(requests):
            with suppress(ReplyError):  # Then it is not known, and is asked for.
                answers[index] = parsed(index, self._model.answered.get(request.digest, ""))
        pending = {i: r for i, r in enumerate(requests) if i not in answers}
        fault = ""
        for _ in range(ATTEMPTS):
            for index, reply in self._send(dict(pending)):
                try:
                    answers[index] = parsed(index, reply.text)
                except ReplyError as error:
                    fault = _CUT_OFF if reply.cut_off else str(error)
                    pending[index] = _retry(requests[index], pending[index].seed, fault)
                else:
                    del pending[index]
                    with _REMEMBERING:
                        self._model.answered[requests[index].digest] = reply.text
        if pending:
            raise ReplyError(
                f"{self._model.name} gave no usable reply in {ATTEMPTS} tries. The last fault: "
                f"{fault}. Try another seed, or a stronger instruct model."
            )
        return [answers[i] for i in range(len(questions))]

    def ask_yes_or_no(self, questions: Sequence[tuple[Message, ...]]) -> list[YesOrNo]:
        """Each question must itself ask for a yes or a no."""
        schema = json.dumps(_OneWord.model_json_schema())
        requests = [Request(messages, schema, 0, 0, 128, True) for messages in questions]
        answers = {
            index: YesOrNo(*json.loads(self._model.answered[request.digest]))
            for index, request in enumerate(requests)
            if request.digest in self._model.answered
        }
        for index, reply in self._send({i: r for i, r in enumerate(requests) if i not in answers}):
            said = re.search(r"\b(yes|no)\b", without_reasoning(reply.text), re.IGNORECASE)
            if not said:
                raise ReplyError(
                    f"{self._model.name} said neither yes nor no, but {reply.text[:100]!r}. "
                    "Reword the question, or choose another model."
                )
            answers[index] = YesOrNo(said[1].lower() == "yes", reply.chance_of_yes)
            with _REMEMBERING:
                self._model.answered[requests[index].digest] = json.dumps(answers[index])
        return [answers[i] for i in range(len(questions))]

    def _send(self, requests: dict[int, Request]) -> Iterator[tuple[int, Reply]]:
        indices = list(requests)
        for position, reply in self._chat(list(requests.values())) if requests else ():
            self.usage.calls += 1
            self.usage.prompt_tokens += reply.prompt_tokens
            self.usage.reply_tokens += reply.reply_tokens
            yield indices[position], reply


def reply_memory() -> MutableMapping[str, str]:
    """For `LanguageModel.answered`."""
    return FIFOCache(REMEMBERED_REPLIES)


@contextmanager
def asking(model: LanguageModel) -> Iterator[Asker]:
    with model.session() as chat:
        yield Asker(model, chat)


def task_messages(
    system: str, fields: Mapping[str, Any], task: str, jpegs: Sequence[bytes] = ()
) -> tuple[Message, ...]:
    """Each value is one line of JSON, so that none can pass for a line of our own."""
    lines = [f"{k}: {json.dumps(v, ensure_ascii=False)}" for k, v in fields.items() if v]
    return Message("system", system), Message("user", "\n".join([*lines, task]), tuple(jpegs))


def _retry(request: Request, last_seed: int, fault: str) -> Request:
    *earlier, last = request.messages
    note = f"\n\nYour last reply could not be used ({fault}). Reply with the JSON object alone."
    messages = (*earlier, replace(last, text=last.text + note))
    return replace(request, messages=messages, seed=derive_seed(last_seed))
