"""Reads checks as an artist types them, one to a line."""

import re
import unicodedata
from collections.abc import Callable

from ...core import limits
from ...core.errors import InputError
from ...core.matching import ARTICLES, LINKS, lemma
from ...core.requirements import COLOURS, one_line
from ...core.words import split_feature, words
from .colours import colour_called
from .kinds import DIRECTIONS, SIZES, Check, Count, Lettering, Question, Relation, Thing

NUMBERS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "  # noqa: SIM905
    "fifteen sixteen seventeen eighteen nineteen twenty".split()
)
_NUMBER = rf"(?:\d{{1,3}}|{'|'.join(NUMBERS)})"
_BULLET = re.compile(r"^(?:[-*•–]|\d{1,2}[.)]|\[ ?x?\]) +")
_LETTERING = re.compile(
    r"""(?:the )?(?:text|lettering|words?)(?: says| reads)?:? ?["“„«'‘「]([^"“”]+)["”“»'’」]\.?"""
    r"""|(?:text|lettering): (?!no\b|none\b)([^"“”]+)|text ((?-i:[^a-z"“”]+))""",
    re.IGNORECASE,
)
_OTHER_WORDINGS = {
    "under": "below",
    "beneath": "below",
    "underneath": "below",
    "larger than": "bigger than",
}
_RELATIONS = "|".join([*DIRECTIONS, *SIZES, *_OTHER_WORDINGS])
_RELATION = re.compile(rf"(.+?) (?:(?:is|are) )?(?:(?:to|on) the )?({_RELATIONS}) (.+)")
# What each wording adds to its number for the least and the most. None leaves that side open.
_BOUNDS = {
    "": (0, 0),
    "exactly ": (0, 0),
    "only ": (0, 0),
    "at least ": (0, None),
    "more than ": (1, None),
    "at most ": (None, 0),
    "up to ": (None, 0),
    "no more than ": (None, 0),
    "fewer than ": (None, -1),
    "less than ": (None, -1),
}
_COUNT = re.compile(
    rf"({'|'.join(_BOUNDS)})({_NUMBER})(\+| or more|(?: ?[-–] ?| to | or )({_NUMBER}))?"
    r"(?: ?[x×])? (.+)"
)
# A name with one of these says more than a detector can check.
_NOT_IN_A_NAME = {*LINKS, *NUMBERS, *COLOURS, "no", "not", "many", "few", "several", "some"}
_NOT_IN_A_NAME |= {"all", "both", "each", "every", "other", "extra", "dozen", "hundred", "than"}
_NOT_IN_A_NAME |= {"max", "min", "couple", "pair", "more", "less", "only", "mm", "cm", "kg"}
# Other ways to say it, each with its plain form.
_REWORDINGS = [
    (r"^(?:nobody|no[ -]one)$", "no people"),
    (r" (?:visible|present|shown|in (?:the )?(?:picture|image|frame))$", ""),
    (r"^there (?:is|are) ", ""),
    (r"^(?:an? |just |one )?single ", "1 "),
    (r"^(.+) (?:max|maximum|at most)$", r"at most \1"),
    (r"^(.+) (?:min|minimum|at least)$", r"at least \1"),
    (rf"^({_NUMBER} .+) (?:only|exactly)$", r"\1"),
    (rf" (?:much|far|just|directly|slightly|right)(?= (?:{_RELATIONS}) )", ""),
]
# Nor are these objects.
_QUALITIES = {"text", "lettering", "watermark", "blur", "noise", "artifact", "artefact", "border"}
_IRREGULAR = {"people", "men", "women", "children", "mice", "geese", "teeth", "feet", "oxen"}
_ALWAYS_PLURAL = {"glasses", "sunglasses", "scissors", "jeans", "trousers", "shorts", "stairs"}
_LONGEST_NAME = 3


def read_checks(text: str) -> list[Check]:
    remedy = "Remove some."
    limits.check_limit(len(text), limits.CHECK_CHARACTERS, "characters in the checks", remedy)
    plain = (one_line(line) for line in unicodedata.normalize("NFKC", text).splitlines())
    lines = list(dict.fromkeys(_BULLET.sub("", line) for line in plain if words(line)))
    limits.check_limit(len(lines), limits.CHECKS, "checks", remedy)
    return [read_check(line) for line in lines]


def read_check(line: str) -> Check:
    size, most = len(line), limits.REQUIREMENT_CHARACTERS
    limits.check_limit(size, most, "characters in a check", "Split it into several lines.")
    if lettering := _LETTERING.fullmatch(line):
        return Lettering(line, next(filter(None, lettering.groups())))
    if line.endswith("?"):
        return Question(line, line)
    feature, value = split_feature(line)  # As Ask Me gives its requirements.
    said = line.lower().rstrip(".,;!")
    if feature.lower().startswith("number of "):
        said = f"{value} {feature[len('number of ') :]}".lower()
    for wording, plain in _REWORDINGS:
        said = re.sub(wording, plain, said)
    about_objects = _relation(line, said) or _count(line, said) or _presence(line, said)
    return about_objects or Question(line, f"Is this true of the picture: “{line}”?")


def bare_object(line: str, is_object: Callable[[str], bool]) -> Count | None:
    """For a line such as "cat" or "teddy bear", where the name is known to be that of an object."""
    thing = _thing(line.lower().rstrip("."))
    return Count(line, thing, 1, None) if thing and is_object(thing.name) else None


def _relation(line: str, said: str) -> Relation | None:
    if not (match := _RELATION.fullmatch(said)):
        return None
    subject, other = _thing(match[1]), _thing(match[3])
    relation = _OTHER_WORDINGS.get(match[2], match[2])
    return Relation(line, subject, relation, other) if subject and other else None


def _count(line: str, said: str) -> Count | None:
    match = _COUNT.fullmatch(re.sub(r"^(?:no(?! more than)|without(?: any)?) ", "0 ", said))
    if not (match and (thing := _thing(match[5]))):
        return None
    number, (to_least, to_most) = _number(match[2]), _BOUNDS[match[1]]
    least = 0 if to_least is None else number + to_least
    most = None if to_most is None else number + to_most
    if match[3]:
        most = _number(match[4]) if match[4] else None
    if most is not None and most < least:
        raise InputError(f"No picture can meet the check {line!r}. Correct its numbers.")
    return Count(line, thing, least, most)


def _presence(line: str, said: str) -> Count | None:
    """Bare words such as "soft light" are more often a quality than an object."""
    if turned := re.fullmatch(r"(?:the |an? )?(.+) (?:is|are) (\w+)", said):
        said = f"a {turned[2]} {turned[1]}" if colour_called(turned[2]) else ""
    thing = _thing(said)
    if thing and (thing.colour or said.split()[0] in ARTICLES):
        return Count(line, thing, 1, None)
    return None


def _thing(text: str) -> Thing | None:
    parts = text.split()
    parts = parts[1:] if parts[1:] and parts[0] in ARTICLES else parts
    colour = colour_called(parts[0]) if parts[1:] else ""
    *kind, noun = (parts[1:] if colour else parts) or [""]
    is_one_pair = noun in _ALWAYS_PLURAL and kind[-1:] != ["wine"]
    if (noun.endswith("s") and not is_one_pair) or noun in _IRREGULAR:
        noun = lemma(noun)
    is_name = (
        len(kind) < _LONGEST_NAME
        and all(part.replace("-", "").isalpha() for part in (*kind, noun))
        and not {*kind, noun} & (_NOT_IN_A_NAME - ({"orange"} if not kind else set()))
        and not (kind and noun.endswith("ing"))
        and noun not in _QUALITIES
    )
    return Thing(" ".join([*kind, noun]), colour) if is_name else None


def _number(text: str) -> int:
    return int(text) if text.isdecimal() else NUMBERS.index(text)
