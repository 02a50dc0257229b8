"""Has a language model write the cast, and holds it to the poem's own words."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from ...core.ask import Asker, Question
from ...core.matching import ARTICLES, content_words, key_of, lemma
from ...core.seeds import derive_seed
from ...core.words import words
from . import instructions
from .beings import beings_in, kind_of
from .cast import Cast, Character, plain_name
from .presence import panels_naming

SPEAKER = "the speaker"
_FIRST_PERSON = {"i", "me", "my", "we", "us", "our"}
_NAMES_FOR_THE_SPEAKER = _FIRST_PERSON | {"speaker", "narrator", "poet"}
_PRONOUNS = {"he", "she", "it", "they", "him", "them", "you", "thou", "thee", "i", "me", "we", "us"}
_PRONOUNS |= {"one", "someone", "somebody", "nobody", "who", "that", "this"}
_OWNERS = {"my", "our", "his", "her", "its", "their", "your", "thy"}


def write_cast(
    verses: Sequence[str], title: str, asker: Asker, temperature: float, seed: int
) -> Cast:
    """One request for the cast and style, and one for each figure that it missed or misdrew."""
    title = title.partition("\n")[0]  # A second line is the poet's name.
    question = Question(
        instructions.casting_messages(verses, title), derive_seed(seed, "cast"), temperature
    )
    [casting] = asker.ask([question], instructions.casting_reply(len(verses)))

    characters: dict[str, Character] = {}
    for place, member in enumerate(casting.characters):
        name = _grounded(plain_name(member.character_name), [title, *verses])
        # A thing, such as a kite, is cast only as the main subject. Models go on to list scenery.
        if name and (place == 0 or _is_figure(name, member.appearance)):
            _add(characters, Character(name, member.appearance, frozenset(member.panels)))
    for noun in _missed_beings(list(characters), verses, title):
        # Where only the title names a figure, the poem is about it throughout.
        panels = panels_naming(f"the {noun}", verses) or range(1, len(verses) + 1)
        _add(characters, Character(f"the {noun}", "", frozenset(panels)))

    cast = list(characters.values())[: instructions.MOST_CHARACTERS]
    cast = _with_looks(cast, verses, asker, temperature, seed)
    placed = (_placed(each, verses, is_lead=each is cast[0]) for each in cast)
    return Cast(_style(casting.medium_and_palette), tuple(placed))


def _grounded(name: str, texts: Sequence[str]) -> str | None:
    """`name` with only the words that the poem has. None if its last word is not among them."""
    written = {lemma(word) for text in texts for word in words(text)}
    own = [word for word in words(name.casefold()) if word not in ARTICLES]
    if len(own) == 1 and own[0] in _NAMES_FOR_THE_SPEAKER:
        said = {
            word.partition("'")[0] for word in words(" ".join(texts).casefold().replace("’", "'"))
        }
        if said & _FIRST_PERSON:
            return SPEAKER
    if not own or set(own) & _PRONOUNS or own[-1] in _OWNERS or lemma(own[-1]) not in written:
        return None
    name = " ".join(part for part in name.split() if content_words(part) <= written)
    # A word that the poem has in lower case is no proper name.
    if name.isascii() and own[-1] in words(" ".join(texts)):
        kept = [part for part in name.lower().split() if part not in ARTICLES | _OWNERS]
        return " ".join(["the", *kept])
    return name


def _is_figure(name: str, look: str) -> bool:
    is_proper = not name.startswith("the ")
    return bool(kind_of(name)) or (is_proper and any(map(kind_of, words(look))))


def _placed(character: Character, verses: Sequence[str], is_lead: bool) -> Character:
    """In the panels that name them, and in those that the model lists.

    Small models list every panel for everyone, so all but the lead enter when they are named.
    """
    named = panels_naming(character.name, verses)
    entrance = named[0] if named and not is_lead and character.name != SPEAKER else 1
    listed = [panel for panel in character.panels or () if panel >= entrance]
    return replace(character, panels=frozenset([*listed, *named]))


def _style(written: str) -> str:
    """Without remarks on the task, such as "for the first six panels"."""
    clauses = [each for each in written.split(", ") if not content_words(each) & {"panel", "poem"}]
    return ", ".join(clauses).rstrip(".")


def _add(characters: dict[str, Character], new: Character) -> None:
    """One who is listed twice, as Morgan and little Morgan may be, keeps the first look."""
    own = content_words(new.name)
    same = (k for k in characters if content_words(k) <= own or own <= content_words(k))
    key = next(same, key_of(new.name))
    first = characters.setdefault(key, new)
    characters[key] = replace(first, panels=frozenset([*(first.panels or ()), *(new.panels or ())]))


def _missed_beings(names: Sequence[str], verses: Sequence[str], title: str) -> list[str]:
    """The title's first, and then by how often the poem names them."""
    counts = Counter(noun for verse in verses for noun in beings_in(verse))
    nouns = [*beings_in(f"the {title}"), *(noun for noun, _ in counts.most_common())]
    covered = content_words(" ".join(names))
    return [noun for noun in dict.fromkeys(nouns) if lemma(noun) not in covered]


def _with_looks(
    cast: list[Character], verses: Sequence[str], asker: Asker, temperature: float, seed: int
) -> list[Character]:
    """A figure without a fitting look is asked about alone. A thing without one is left out."""
    unfit = [each for each in cast if not each.look or instructions.misfits(each.name, each.look)]
    wanted = [each.name for each in unfit if kind_of(each.name)]
    questions = [
        (
            Question(
                instructions.look_messages(name, verses), derive_seed(seed, name), temperature
            ),
            instructions.look_reply(name),
        )
        for name in wanted
    ]
    looks = {each.name: each.look for each in cast if each not in unfit}
    looks.update(
        zip(wanted, (reply.appearance for reply in asker.ask_each(questions)), strict=True)
    )
    return [replace(each, look=looks[each.name].rstrip(".")) for each in cast if each.name in looks]
