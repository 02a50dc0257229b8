"""Section 3.4: the opening requirements, the growing feature space, and the sampled intents."""

from ...core.ask import Asker, Question
from ...core.requirements import Requirement, feature_name, quoted
from ...core.seeds import derive_seed
from . import instructions
from .session import OTHER, Belief, Feature, Turn
from .settings import MOST_FEATURES, QuerySettings

# Asked for one intent at a time, a model gives its favourite again and again.
_INTENTS_PER_REQUEST = 4
_LATER_FEATURES = 4
_TOKENS_PER_PROPOSAL = 160
_TOKENS_PER_PICK = 48


def read_prompt(asker: Asker, prompt: str, seed: int) -> list[Requirement]:
    """R0. A value that the prompt does not hold is the model's invention, and is dropped."""
    question = Question(instructions.reading_messages(prompt), derive_seed(seed, "read"), 0.2)
    [reply] = asker.ask([question], instructions.Stated)
    found = [
        Requirement(feature=feature_name(each.feature), value=each.value, source="prompt")
        for each in reply.stated
        if quoted(each.value).search(prompt)
    ]
    return list({each.key: each for each in found}.values())


def sample_belief(
    asker: Asker, turn: Turn, earlier: list[Feature], settings: QuerySettings, seed: int
) -> Belief:
    """Two round trips: one adds to the `earlier` features, and one samples all the intents."""
    features = [*earlier, *_propose(asker, turn, earlier, settings, seed)][:MOST_FEATURES]
    still_open = [feature for feature in features if feature.key not in turn.closed]
    intents = []
    for choices in _imagine(asker, turn, still_open, settings.intents, seed):
        picked = dict(zip((feature.name for feature in still_open), choices, strict=True))
        intents.append([picked.get(feature.name, OTHER) for feature in features])
    return Belief(
        features=features, intents=intents, given=turn.certain, asked=turn.asked, seed=seed
    )


def _propose(
    asker: Asker, turn: Turn, earlier: list[Feature], settings: QuerySettings, seed: int
) -> list[Feature]:
    count = min(settings.features, _LATER_FEATURES) if earlier else settings.features
    listed = [feature.name for feature in earlier]
    question = Question(
        instructions.proposing_messages(turn.idea, turn.certain, listed, count),
        derive_seed(seed, "propose", turn.asked),
        max_tokens=256 + _TOKENS_PER_PROPOSAL * count,
    )
    [reply] = asker.ask([question], instructions.proposals_form(count, needed=not earlier))
    taken = turn.closed | {feature.key for feature in earlier}
    new: dict[str, Feature] = {}
    for feature in filter(None, (proposal.as_feature() for proposal in reply.features)):
        if feature.key not in taken:
            new.setdefault(feature.key, feature)
    return list(new.values())[:count]


def _imagine(
    asker: Asker, turn: Turn, features: list[Feature], count: int, seed: int
) -> list[list[int]]:
    if not features:
        return []
    each = _INTENTS_PER_REQUEST
    messages = instructions.imagining_messages(turn.idea, turn.certain, features, each)
    tokens = 256 + _TOKENS_PER_PICK * each * len(features)
    questions = [
        Question(messages, derive_seed(seed, "imagine", turn.asked, first), 1.0, tokens)
        for first in range(0, count, each)
    ]
    replies = asker.ask(questions, instructions.people_form(features, each))
    return [choices for reply in replies for choices in reply.people][:count]
