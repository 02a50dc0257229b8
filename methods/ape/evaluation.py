"""Section 4: each method's prompt after each round with a simulated user, and its alignment."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

from PIL.Image import Image

from ...core.ask import asking
from ...core.errors import ReplyError
from ...core.images import as_jpeg
from ...core.pictures import RenderJob, images_of
from ...core.protocols import Embedder, LanguageModel, Renderer
from ...core.requirements import Requirement
from ...core.seeds import derive_seed
from ...evaluators.vision_judge import VisionJudge
from .lockstep import Lockstep
from .sampling import read_prompt
from .session import Session
from .settings import EvaluationSettings, QuerySettings
from .simulation import SimulatedUser, next_in_context, rewrite
from .synthesis import Writer, joined_prompt
from .turn import Brief, take_turn

METHODS = ("unoptimised", "rewrite", "in_context", "paper", "ours")


@dataclass(frozen=True)
class Case:
    name: str
    prompt: str
    description: str
    picture: Image | None = None


@dataclass(frozen=True)
class Models:
    language_model: LanguageModel
    user: LanguageModel
    text_embedder: Embedder
    renderer: Renderer | None = None
    image_embedder: Embedder | None = None


@dataclass(frozen=True)
class Trial:
    case: str
    method: str
    run: int
    prompts: list[str]
    """The opening prompt, then one for each round. A method that has stopped keeps its last."""
    error: str
    """Why it stopped early, if a model's replies could not be used."""
    scores: dict[str, list[float]]
    truncated: bool = False


def evaluate(
    cases: Sequence[Case],
    models: Models,
    query: QuerySettings,
    settings: EvaluationSettings,
    seed: int = 0,
) -> list[Trial]:
    """All cases, methods and runs advance together, so that their requests share batches."""
    renderer = models.renderer
    if renderer:
        cases = [
            replace(
                c,
                picture=c.picture
                or renderer.render([RenderJob(c.description, derive_seed(seed))])[0].image,
            )
            for c in cases
        ]
    lockstep = Lockstep()
    with ExitStack() as sessions:
        shared = {
            id(model): lockstep.model(model, sessions.enter_context(model.session()))
            for model in {id(m): m for m in (models.language_model, models.user)}.values()
        }
        paint = None
        if renderer and settings.user == "vision":
            paint = lockstep.batched(lambda jobs: images_of(renderer.render(jobs)))
        study = _Study(shared[id(models.language_model)], shared[id(models.user)], paint)
        plan = [(c, m, run) for c in cases for m in METHODS for run in range(settings.runs)]
        trials = lockstep.run(
            [partial(study.trial, c, m, run, query, settings, seed + run) for c, m, run in plan]
        )
    return [
        _scored(trial, case, models, settings, seed + run)
        for trial, (case, _, run) in zip(trials, plan, strict=True)
    ]


_Answer = Callable[[str, Sequence[str], Sequence[str]], str]
"""From a feature, its options' labels and their previews' prompts to the user's answer."""


@dataclass(frozen=True)
class _Study:
    model: LanguageModel
    user: LanguageModel
    paint: Callable[[Sequence[RenderJob]], Sequence[Image]] | None

    def trial(
        self,
        case: Case,
        method: str,
        run: int,
        query: QuerySettings,
        settings: EvaluationSettings,
        seed: int,
    ) -> Trial:
        prompts, error = [case.prompt], ""
        brief = Brief(case.prompt, settings.target_model, seed)
        picture = as_jpeg(case.picture) if case.picture and settings.user == "vision" else None
        with asking(self.user) as asker:
            user = SimulatedUser(asker, seed, case.description, picture)

            def answer(feature: str, labels: Sequence[str], previews: Sequence[str]) -> str:
                shown = (
                    self.paint([RenderJob(each, seed) for each in previews]) if self.paint else []
                )
                return user.answer(feature, labels, [as_jpeg(image) for image in shown])

            rounds = self._rounds(method, brief, query, answer)
            try:
                for _, prompt in zip(range(settings.rounds), rounds, strict=False):
                    prompts.append(prompt)
            except ReplyError as fault:
                error = str(fault)
        prompts += prompts[-1:] * (1 + settings.rounds - len(prompts))
        return Trial(case.name, method, run, prompts, error, {})

    def _rounds(
        self, method: str, brief: Brief, query: QuerySettings, answer: _Answer
    ) -> Iterator[str]:
        query = query.model_copy(update={"max_questions": sys.maxsize})  # The rounds bound it.
        if method == "rewrite":
            with asking(self.model) as asker:
                yield rewrite(asker, brief.prompt, brief.seed)
        elif method == "in_context":
            yield from self._in_context(brief, answer)
        elif method == "paper":
            published = {"rule": "paper", "assume_at": 1, "min_gain": 0}
            yield from self._elicited(brief, query.model_copy(update=published), answer)
        elif method == "ours":
            yield from self._elicited(brief, query, answer)

    def _in_context(self, brief: Brief, answer: _Answer) -> Iterator[str]:
        with asking(self.model) as asker:
            idea, writer = brief.prompt, Writer(asker, brief.target, {}, brief.seed)
            known = {each.key: each for each in read_prompt(asker, idea, brief.seed)}
            asked: list[str] = []
            while True:
                so_far = list(known.values())
                feature = next_in_context(asker, idea, so_far, asked, brief.seed)
                asked.append(feature.name)
                choices = [Requirement(feature=feature.name, value=v) for v in feature.options]
                previews = [joined_prompt(idea, so_far, choice) for choice in choices]
                if value := answer(feature.name, feature.options, previews):
                    known[feature.key] = Requirement(feature=feature.name, value=value)
                yield writer.write([(idea, list(known.values()))])[0].text

    def _elicited(self, brief: Brief, query: QuerySettings, answer: _Answer) -> Iterator[str]:
        session = Session()
        while question := (result := take_turn(session, brief, self.model, query)).turn.question:
            labels, previews = zip(*((o.label, o.prompt) for o in question.options), strict=True)
            value = answer(question.feature, labels, previews)
            move: dict[str, str | bool] = {"answer": value} if value else {"skip": True}
            session = result.session.then(**move)
            ended = take_turn(result.session.then(**move, generate=True), brief, self.model, query)
            assert ended.turn.outcome
            yield ended.turn.outcome.prompt


def _scored(
    trial: Trial, case: Case, models: Models, settings: EvaluationSettings, seed: int
) -> Trial:
    """The three kinds of measure of section 4.1.4, each once for a prompt that repeats."""
    distinct = list(dict.fromkeys(trial.prompts))
    texts = models.text_embedder.embed_texts([case.description, *distinct])
    scores = {"text-text": (texts.vectors[1:] @ texts.vectors[0]).tolist()}
    if models.renderer and models.image_embedder and case.picture:
        images = images_of(models.renderer.render([RenderJob(each, seed) for each in distinct]))
        vectors = models.image_embedder.embed_images([case.picture, *images])
        scores["image-image"] = (vectors[1:] @ vectors[0]).tolist()
        if settings.vqa_samples:
            judge = VisionJudge(models.user, case.description, settings.vqa_samples)
            scores["text-image"] = [verdict.score for verdict in judge.judge(images)]
    by_round = {
        name: [round(values[distinct.index(prompt)], 4) for prompt in trial.prompts]
        for name, values in scores.items()
    }
    return replace(trial, scores=by_round, truncated=any(texts.truncated))
