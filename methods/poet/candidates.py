"""New prompts that differ along the shared traits, section 3.2 of POET."""

import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...core import limits
from ...core.ask import Asker, Question
from ...core.errors import InputError, ReplyError
from ...core.matching import content_words, lemma, mentions
from ...core.pictures import RenderJob
from ...core.requirements import COLOURS, Requirement, read_requirements, unmet
from ...core.seeds import derive_seed
from ...core.words import split_feature, words
from .instructions import Rewrite, Trait, Traits, sorting_messages, writing_messages
from .profile import Profile, read_profile
from .settings import ExpansionSettings

_LEAD_IN = re.compile(r"^(?:no|any|anything with|too (?:much|many)) ", re.IGNORECASE)
_ABSENT = re.compile(r"\b(?:no|without)(?: any)? \w+", re.IGNORECASE)
# More changes than this crowd the artist's own words out of a prompt.
_MOST_CHANGES = 4
_SORTING_TOKENS = 1536


@dataclass(frozen=True)
class Brief:
    prompt: str
    shared: str
    """What the first pictures have in common, less the locked words. May be empty."""
    locks: tuple[Requirement, ...]
    profile: Profile
    profile_text: str
    """The profile as the artist typed it."""

    @property
    def locked(self) -> tuple[str, ...]:
        return tuple(lock.line for lock in self.locks)


@dataclass(frozen=True)
class Candidate:
    prompt: str
    changes: tuple[str, ...]
    seed: int

    @property
    def job(self) -> RenderJob:
        return RenderJob(self.prompt, self.seed)


def read_brief(prompt: str, traits: str = "", locked: str = "", profile: str = "") -> Brief:
    """`locked` is separated by commas or lines. Without `traits`, the language model guesses."""
    for name, text in (("prompt", prompt), ("traits", traits), ("locked traits", locked)):
        what = f"characters in the {name}"
        limits.check_limit(len(text), limits.PROMPT_CHARACTERS, what, "Shorten the text.")
    if not words(prompt):
        raise InputError("The prompt is empty. Type what the pictures should show.", about="prompt")
    kept = _read_locks(locked)
    forms = content_words(" ".join(lock.value for lock in kept))
    shared = " ".join(word for word in traits.split() if lemma(word.strip(",;.")) not in forms)
    return Brief(" ".join(prompt.split()), shared.strip(", "), kept, read_profile(profile), profile)


def write_candidates(
    brief: Brief, asker: Asker, settings: ExpansionSettings, seed: int
) -> tuple[list[Trait], list[Candidate]]:
    """One request sorts the traits, and one more for each candidate, sent together, writes it."""
    traits = _sort_traits(brief, asker, settings, seed)
    plans = plan_changes(traits, brief.profile, settings.candidates, seed)
    questions = [
        Question(
            writing_messages(brief.prompt, changes, brief.locked, brief.profile),
            derive_seed(seed, "rewrite", index),
            settings.temperature,
        )
        for index, changes in enumerate(plans)
    ]
    candidates = [
        Candidate(with_locks(answer.prompt, brief.locks), changes, derive_seed(seed, "image", i))
        for i, (answer, changes) in enumerate(
            zip(asker.ask(questions, Rewrite), plans, strict=True)
        )
        if content_words(answer.prompt) != content_words(brief.prompt)
        and not _is_avoided(answer.prompt, brief)
    ]
    if not candidates:
        raise ReplyError(
            "The language model only repeated the prompt, or wrote what the profile avoids. "
            "Try another seed, or a stronger model."
        )
    return traits, candidates


def plan_changes(
    traits: Sequence[Trait], profile: Profile, count: int, seed: int
) -> list[tuple[str, ...]]:
    """Alternatives for each candidate, drawn evenly. Traits in the artist's focus always change."""
    rng = random.Random(derive_seed(seed, "plan"))
    decks = [_dealt(trait.alternatives, rng) for trait in traits]
    focus = content_words(" ".join(profile.focus))
    in_focus = [bool(focus & content_words(f"{trait.group} {trait.trait}")) for trait in traits]
    plans = []
    for _ in range(count):
        order = sorted(range(len(traits)), key=lambda i: (not in_focus[i], rng.random()))
        plans.append(tuple(next(decks[i]) for i in sorted(order[:_MOST_CHANGES])))
    return plans


def with_locks(prompt: str, locks: Sequence[Requirement]) -> str:
    return ", ".join([prompt.rstrip(". "), *(lock.line for lock in unmet(locks, prompt))])


def _read_locks(text: str) -> tuple[Requirement, ...]:
    """Commas separate the phrases of a single line. In a requirement, they belong to its value."""
    phrases = re.split(r"[,;，]", text)
    is_list = len(text.strip().splitlines()) == 1 and not split_feature(phrases[0])[0]
    return tuple(read_requirements("\n".join(phrases) if is_list else text))


def _is_avoided(text: str, brief: Brief) -> bool:
    """What the artist's own prompt or locks ask for is wanted this time."""
    asked_for = ", ".join([brief.prompt, *brief.locked])
    phrases = (phrase for entry in brief.profile.avoids for phrase in avoided_in(entry))
    shown = _ABSENT.sub("", text)
    return any(mentions(shown, each) and not mentions(asked_for, each) for each in phrases)


def avoided_in(entry: str) -> Iterator[str]:
    """The things in "no snow (too cold), rain and night". Black and white is one thing."""
    for listed in re.split(r"[,;/，、]|\bor\b", re.sub(r"\(.*?\)", "", entry)):
        parts = re.split(r"\band\b|&", listed)
        is_one = len(parts) > 1 and content_words(" ".join(words(listed)[:3])) <= COLOURS
        for part in [listed] if is_one else parts:
            yield _LEAD_IN.sub("", part.strip())


def _sort_traits(brief: Brief, asker: Asker, settings: ExpansionSettings, seed: int) -> list[Trait]:
    """Locks and dislikes are enforced here too, since a model may overlook them."""
    messages = sorting_messages(brief.prompt, brief.shared, brief.locked, brief.profile)
    question = Question(messages, derive_seed(seed, "sort"), settings.temperature, _SORTING_TOKENS)
    [answer] = asker.ask([question], Traits)
    traits = []
    for trait in answer.traits:
        options = [
            option
            for option in dict.fromkeys(trait.alternatives)
            if option.casefold() != trait.trait.casefold() and not _is_avoided(option, brief)
        ]
        if options and not any(lock.covers(trait.trait) for lock in brief.locks):
            traits.append(trait.model_copy(update={"alternatives": options}))
    if not traits:
        raise ReplyError(
            "Nothing is left to vary: every trait that the language model named is locked, or has "
            "no alternative that the profile allows. Lock fewer traits, or try another seed."
        )
    return traits


def _dealt(options: Sequence[str], rng: random.Random) -> Iterator[str]:
    """Uniform like the paper's sampling, but each option comes up once before any comes again."""
    while True:
        yield from rng.sample(options, len(options))
