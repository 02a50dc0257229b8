"""One turn of the conversation: apply the artist's move, then ask (Eq. 3) or write the prompt."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

from ...core import limits
from ...core.ask import Asker, Usage, asking
from ...core.errors import InputError
from ...core.protocols import LanguageModel
from ...core.requirements import Requirement
from .belief import Posterior
from .moves import apply_move, is_rewording, reworded
from .sampling import read_prompt, sample_belief
from .session import OTHER, Belief, Feature, Move, Option, Outcome, Query, Reason, Session, Turn
from .settings import QuerySettings
from .synthesis import Writer, joined_prompt

# After this many questions, the model is asked which new features the answers have raised.
_QUESTIONS_PER_BELIEF = 4


@dataclass(frozen=True)
class Brief:
    prompt: str
    target: str = ""
    """The image model that the prompt is for."""
    seed: int = 0

    def __post_init__(self) -> None:
        for text, what in ((self.prompt, "the prompt"), (self.target, "target_model")):
            size = len(text)
            limits.check_limit(
                size, limits.PROMPT_CHARACTERS, f"characters in {what}", "Shorten it."
            )
        if not self.prompt.strip():
            raise InputError("The prompt is empty. Type a few words about the picture you want.")


@dataclass(frozen=True)
class Elicited:
    session: Session
    model: str
    usage: Usage

    @property
    def turn(self) -> Turn:
        return self.session.turns[-1]

    def report(self) -> dict[str, Any]:
        shown = self.turn.model_dump(include={"requirements", "notes", "question", "outcome"})
        session = self.session.model_dump(exclude_none=True)
        return {
            "language_model": self.model,
            "usage": asdict(self.usage),
            **shown,
            "session": session,
        }


def take_turn(
    session: Session,
    brief: Brief,
    model: LanguageModel,
    settings: QuerySettings | None = None,
    status: Callable[[str], None] = lambda text: None,
) -> Elicited:
    """With no move in the session, this gives its last turn again and calls no model."""
    with asking(model) as asker:
        interview = _Interview(asker, session, brief, settings or QuerySettings(), status)
        return Elicited(interview.advance(), model.name, asker.usage)


class _Interview:
    def __init__(
        self,
        asker: Asker,
        session: Session,
        brief: Brief,
        settings: QuerySettings,
        status: Callable[[str], None],
    ) -> None:
        self._asker, self._settings, self._status = asker, settings, status
        self._prompt, self._seed = " ".join(brief.prompt.split()), brief.seed
        self._turns, self._move = list(session.turns), session.move or Move()
        self._writer = Writer(asker, brief.target, session.guidelines, brief.seed)

    def advance(self) -> Session:
        turns, move = self._turns, self._move
        ended = turns[-1].outcome if turns and not move.more else None
        if not turns:
            turns.append(apply_move(self._opened(None), move))
        elif move != Move():
            turns.append(apply_move(turns[-1], move))
        if turns[-1].prompt != self._prompt:
            ended = ended if is_rewording(turns[-1].prompt, self._prompt) else None
            turns.append(self._opened(turns[-1]))
        limits.check_limit(len(turns), limits.TURNS, "turns in the session", "Start over.")

        reason: Reason | None = "asked_to" if move.generate else ended.reason if ended else None
        turn = turns[-1]
        if reason is None and turn.asked >= self._settings.max_questions and not turn.open_ended:
            reason = "question_limit"
        turns[-1] = self._finished(turn, reason) if reason else self._continued(turn)
        return Session(guidelines=self._writer.guidelines, turns=turns)

    def _opened(self, last: Turn | None) -> Turn:
        self._status("Reading your idea")
        prompt = self._prompt
        stated = read_prompt(self._asker, prompt, self._seed)
        if last and is_rewording(last.prompt, prompt):
            return reworded(last, prompt, stated)
        notes = ["A new idea, so new questions. Undo brings back the last one."] if last else []
        return Turn(prompt=prompt, idea=prompt, requirements=stated, notes=notes)

    def _continued(self, turn: Turn) -> Turn:
        belief = self._latest_belief()
        if belief is None or self._is_stale(belief, turn):
            self._status("Thinking up questions")
            earlier = belief.features if belief and belief.seed == self._seed else []
            belief = sample_belief(self._asker, turn, earlier, self._settings, self._seed)
            turn = turn.model_copy(update={"belief": belief})
        gain, feature = self._best(belief, turn)
        if feature is None:
            return self._finished(turn, "nothing_to_ask", belief)
        if gain < self._settings.min_gain and turn.asked and not turn.open_ended:
            return self._finished(turn, "little_to_gain", belief)
        assumed = [each for each in self._assumed(belief, turn) if each.key != feature.key]
        question = self._query(turn, feature, gain)
        update = {"requirements": turn.certain + assumed, "question": question, "outcome": None}
        return turn.model_copy(update=update)

    def _latest_belief(self) -> Belief | None:
        for turn in reversed(self._turns):
            if turn.prompt != self._prompt:
                break
            if turn.belief:
                return turn.belief
        return None

    def _is_stale(self, belief: Belief, turn: Turn) -> bool:
        questions = turn.asked - belief.asked
        if belief.seed != self._seed or not _explains(belief, turn):
            return True
        if questions >= (1 if self._settings.rule == "paper" else _QUESTIONS_PER_BELIEF):
            return True
        gain, feature = self._best(belief, turn)
        if feature is None and self._move.more:
            return True
        return questions > 0 and (feature is None or gain < self._settings.min_gain)

    def _best(self, belief: Belief, turn: Turn) -> tuple[float, Feature | None]:
        """Eq. 3."""
        closed = turn.closed
        is_open = [feature.key not in closed for feature in belief.features]
        if not any(is_open):
            return 0, None
        posterior = Posterior(belief, turn.certain)
        by_paper = self._settings.rule == "paper"
        gains = (posterior.paper_gains() if by_paper else posterior.joint_gains(is_open)).tolist()
        best = max((i for i in range(len(gains)) if is_open[i]), key=gains.__getitem__)
        return gains[best], belief.features[best]

    def _assumed(self, belief: Belief | None, turn: Turn) -> list[Requirement]:
        if belief is None or not _explains(belief, turn):
            # Nothing new can be inferred, so those that the artist saw and left alone stand.
            shown = (each for each in turn.requirements if each.source == "assumed")
            return [each for each in shown if each.key not in turn.skipped]
        likeliest, closed = Posterior(belief, turn.certain).probabilities.max(-1), turn.closed
        return [
            Requirement(feature=feature.name, value=feature.options[choice], source="assumed")
            for feature, chance, choice in zip(belief.features, *likeliest, strict=True)
            if chance >= self._settings.assume_at
            and choice < len(feature.options)
            and feature.key not in closed
        ]

    def _query(self, turn: Turn, feature: Feature, gain: float) -> Query:
        choices = [Requirement(feature=feature.name, value=label) for label in feature.options]
        if self._settings.written_previews:
            written = self._writer.write([(turn.idea, [*turn.certain, each]) for each in choices])
            prompts = [each.text for each in written]
        else:
            prompts = [joined_prompt(turn.idea, turn.certain, each) for each in choices]
        return Query(
            feature=feature.name,
            text=f"Which {feature.name} do you have in mind?",
            gain=round(gain, 4),
            options=[
                Option(label=c.value, prompt=p) for c, p in zip(choices, prompts, strict=True)
            ],
        )

    def _finished(self, turn: Turn, reason: Reason, belief: Belief | None = None) -> Turn:
        target, seed, earlier = self._writer.target, self._seed, turn.outcome
        assumed = self._assumed(belief or self._latest_belief(), turn)
        if reason == "asked_to":  # The artist has approved the list as it stood, and nothing more.
            assumed = [each for each in assumed if each in turn.requirements]
        wanted = turn.certain + assumed
        if earlier and (earlier.target, earlier.seed, turn.requirements) == (target, seed, wanted):
            return turn
        self._status("Writing the prompt")
        [written] = self._writer.write([(turn.idea, wanted)])
        outcome = Outcome(
            reason=reason, prompt=written.text, appended=written.appended, target=target, seed=seed
        )
        return turn.model_copy(
            update={"requirements": wanted, "question": None, "outcome": outcome}
        )


def _explains(belief: Belief, turn: Turn) -> bool:
    """Whether all that has changed since the intents were sampled is a pick among its options."""
    features = {feature.key: feature for feature in belief.features}
    return set(belief.given) <= set(turn.certain) and all(
        each.key in features and features[each.key].choice(each.value) != OTHER
        for each in set(turn.certain) - set(belief.given)
    )
