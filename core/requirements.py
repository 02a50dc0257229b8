"""What a picture must have, such as "palette: amber": Ask Me's answers, and POET's locks."""

from collections.abc import Iterable, Sequence
from typing import Literal

import regex
from pydantic import BaseModel, ConfigDict

from . import limits
from .matching import content_words, key_of, mentions
from .words import split_feature

_BULLET = regex.compile(r"^([-*•– ]*[:：] ?|[-*•–] )+")
# In a feature's name, these only say which side of a thing is meant.
_ASPECTS = content_words("colour palette scheme kind type number")
COLOURS = content_words(
    "red orange yellow green blue purple pink brown black white grey gold golden silver teal amber "
    "turquoise crimson scarlet violet indigo navy beige cream maroon magenta cyan ochre lilac"
)
# Such a value may stand in a prompt for anything, so it counts only beside its feature.
_UNSPECIFIC = COLOURS | content_words(
    "dark light pale bright deep soft warm cool long short tall big large small tiny high low "
    "wide narrow thick thin round old young plain yes no none many few one two three four five six"
)


class Requirement(BaseModel):
    """A free note has no feature. `revised` is a value from the prompt that the artist changed."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    feature: str
    value: str
    source: Literal["prompt", "revised", "artist", "assumed"] = "artist"

    @property
    def key(self) -> str:
        return key_of(self.feature) if self.feature else f":{key_of(self.value)}"

    @property
    def line(self) -> str:
        return f"{self.feature}: {self.value}" if self.feature else self.value

    def is_met_by(self, prompt: str, elsewhere: str = "") -> bool:
        """`elsewhere` is text whose words may stand in `prompt` for another reason."""
        if not content_words(self.value):  # An emoji, say.
            return self.value in prompt
        thing = content_words(self.feature) - _ASPECTS
        is_unspecific = all(w in _UNSPECIFIC or w.isdecimal() for w in content_words(self.value))
        if thing and (is_unspecific or mentions(elsewhere, self.value)):
            wordings = ("{1} {0}", "{0} is {1}", "{0} of {1}", "{0} in {1}")
            return self.line.casefold() in prompt.casefold() or any(
                mentions(prompt, each.format(word, self.value))
                for each in wordings
                for word in thing
            )
        return mentions(prompt, self.value)

    def covers(self, trait: str) -> bool:
        """Whether varying `trait` would go against it."""
        named = content_words(self.feature) - _ASPECTS or content_words(self.feature or self.value)
        return (bool(named) and named <= content_words(trait)) or mentions(self.value, trait)


def unmet(requirements: Sequence[Requirement], prompt: str, idea: str = "") -> list[Requirement]:
    """Those that `prompt` lacks. A value that the `idea` or another has too is no sign."""

    def elsewhere(own: Requirement) -> str:
        others = [each.value for each in requirements if each is not own]
        return ", ".join([idea, *others])

    def is_met(own: Requirement) -> bool:
        # The idea says what its own words belong to: "fur: red" is met by its "red fox".
        is_quoted = own.source in ("prompt", "revised") and mentions(idea, own.value)
        if is_quoted and mentions(prompt, own.value):
            return True
        return own.is_met_by(prompt, elsewhere(own))

    return [each for each in requirements if not is_met(each)]


def one_line(text: str) -> str:
    return " ".join(regex.sub(r"[\p{Cc}\p{Cs}\ufeff]", " ", text).split())


def typed(feature: str, value: str) -> Requirement:
    size = max(len(feature), len(value))
    limit = limits.REQUIREMENT_CHARACTERS
    limits.check_limit(size, limit, "characters in a requirement", "Split it into several.")
    return Requirement(feature=feature_name(feature), value=one_line(value))


def feature_name(text: str) -> str:
    """Without the marks that would be misread once it stands in a line of text."""
    return " ".join(regex.sub(r"[:：]|^[-*•–\s]+", " ", text).split())


def read_requirements(text: str) -> list[Requirement]:
    """One "feature: value" or free note to a line. A feature with no value is left out."""
    lines = [line for line in text.splitlines() if line.strip()]
    limits.check_limit(len(lines), limits.REQUIREMENTS, "requirements", "Remove some.")
    found = []
    for line in lines:
        feature, value = split_feature(_BULLET.sub("", one_line(line)))
        if value:
            found.append(typed(feature, value))
    return found


def requirements_text(requirements: Iterable[Requirement]) -> str:
    return "\n".join(requirement.line for requirement in requirements)


def quoted(value: str) -> regex.Pattern[str]:
    """Finds `value` in a text, in any case, but not inside a longer word."""
    edge = r"[\p{Latin}\p{Cyrillic}\p{Greek}\d]"
    return regex.compile(rf"(?<!{edge}){regex.escape(value)}(?!{edge})", regex.IGNORECASE)
