import re
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prompt_atelier.core.errors import InputError
from prompt_atelier.methods.poemtale.poem import read_poem
from testbed.samples import ORCHARD, STANZAS

ROMAN = ["I", "II", "III", "IV", "V", "VI", "VII", "VIII"]


def shape(text):
    return [(line.text, line.gap) for line in read_poem(text).lines]


def numbered(form, numerals=range(1, 9)):
    return "\n\n".join(form.format(n, s) for n, s in zip(numerals, STANZAS, strict=True))


SAVED_FORMS = {
    "crlf": ORCHARD.replace("\n", "\r\n"),
    "cr": ORCHARD.replace("\n", "\r"),
    "byte-order mark": "\ufeff" + ORCHARD,
    "trailing spaces": ORCHARD.replace("\n", " \t\n"),
    "indents": re.sub(r"(?m)^(?=[a-z])", "\u00a0   ", ORCHARD),
    "double spacing": ORCHARD.replace("\n", "\n\n"),
    "one more blank line everywhere": re.sub(r"\n+", r"\g<0>\n", ORCHARD),
    "wide stanza gaps": ORCHARD.replace("\n\n", "\n\n\n\n"),
    "blank margins": f"\n\n{ORCHARD}\n\n",
    "numerals above": numbered("{}.\n{}"),
    "roman numerals set apart": numbered("{}\n\n{}", ROMAN),
    "numerals in the line": numbered("{}. {}"),
    "stars": ORCHARD.replace("\n\n", "\n* * *\n"),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_poem_as_people_save_it_reads_like_the_clean_one(form):
    assert shape(SAVED_FORMS[form]) == shape(ORCHARD)
    assert read_poem(SAVED_FORMS[form]).title == ""


@pytest.mark.parametrize(
    ("heading", "title"),
    [
        ("Telling the Bees\n\n", "Telling the Bees"),
        ("Telling the Bees\n", "Telling the Bees"),
        ("# telling the bees\n\n", "telling the bees"),
        ("TELLING THE BEES.\n\n", "TELLING THE BEES."),
        ("# Bees, again\n", "Bees, again"),
        ("Bees\nby The Poet\n\n", "Bees\nby The Poet"),
        ("Bees\nby Poet of the Hill (1901-1970)\n\n", "Bees\nby Poet of the Hill (1901-1970)"),
        ("蜜蜂\n无名氏\n\n", "蜜蜂\n无名氏"),
        ("Bees\n\nThe Poet\n\n", "Bees\nThe Poet"),
    ],
)
@pytest.mark.parametrize("form", ["crlf", "double spacing", "numerals above"])
def test_a_title_is_taken_off_the_verse(heading, title, form):
    text = heading.replace("\n", "\n\n" if form == "double spacing" else "\n") + SAVED_FORMS[form]
    assert read_poem(text).title == title
    assert shape(text) == shape(ORCHARD)


@pytest.mark.parametrize(
    "first",
    [
        "Who left the gate open?",
        "I knew it then,",
        "It rained.",
        "All night the rain",
        "Snow.",
        "so",
    ],
)
def test_an_opening_stanza_of_one_line_stays_verse(first):
    poem = read_poem(f"{first}\n\n{ORCHARD}")
    assert (poem.title, poem.lines[0].text) == ("", first)


@pytest.mark.parametrize(
    "text",
    [
        "THE TIDE CAME IN\nAND TOOK THE BOAT\n\nTHE MOON WENT OUT",
        "I counted down\n3\n2\n1\nand gone",
        "He dialled\n911\nand waited.\nShe was\n42\nand gone.",
        "He dialled\n\n911\n\nand waited.\n\nShe was\n\n42\n\nand gone.",
        "3\nwe hold our breath\n\n2\nwe close our eyes\n\n1\nwe fall",
        "a heart\n❤\nand then\n...\n—\n?",
        "Jack and Jill\nWent up the hill\nTo fetch a pail of water",
        "Jack and Jill\nWent up the hill\n\nJack fell down\nAnd broke his crown",
        "We Wandered\nBy Severn Side\nAnd talked till dark",
        "I sat down\nBy Grand Central Station\n\nand wept",
    ],
)
def test_verse_that_resembles_a_heading_is_kept(text):
    assert [line for line, _ in shape(text)] == list(filter(None, text.splitlines()))


ODD_LINES = [
    "Bees",
    "By The Sea",
    "1",
    "2",
    "II.",
    "42",
    "🙂",
    "* * *",
    "...",
    "a line,",
    "",
    "[cut]",
]


@given(st.lists(st.sampled_from(ODD_LINES), max_size=12))
def test_every_visible_line_is_verse_heading_or_a_break_that_is_shown(lines):
    lines = [*lines, "the end"]
    poem = read_poem("\n".join(lines))
    read = [*poem.title.splitlines(), *(line.text for line in poem.lines + poem.breaks)]
    assert sorted(read) == sorted(filter(None, lines))
    assert not {"Bees", "42", "🙂", "...", "By The Sea"} & {line.text for line in poem.breaks}


def test_the_word_i_is_not_a_numeral():
    assert [text for text, _ in shape("and still\nI\nwait, and\nI\nsing")].count("I") == 2


def test_line_numbers_are_those_of_the_file():
    assert [line.number for line in read_poem("\nBees\n\nI.\none\ntwo\n\nII.\nsix").lines] == [
        5,
        6,
        9,
    ]


def test_decomposed_accents_read_as_composed():
    assert shape(unicodedata.normalize("NFD", "el niño soñó")) == shape("el niño soñó")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("\ufeff \r\n\t\n* * *\n", "empty"),
        ("t\0h\0e\0", "UTF-8"),
        ("la " * 20_000, "limit is 50,000"),
        ("la\n" * 2_001, "limit is 2,000"),
    ],
    ids=["empty", "blank", "utf-16", "long", "many lines"],
)
def test_unusable_text_is_refused_with_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        read_poem(text)
