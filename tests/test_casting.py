import json

import pytest

from prompt_atelier.core.ask import asking
from prompt_atelier.core.errors import ReplyError
from prompt_atelier.methods.poemtale.beings import beings_in
from prompt_atelier.methods.poemtale.casting import write_cast
from testbed.fakes import FakeModel

VERSES = ["The lighthouse leans above the bay.", "A red fox trots along the wall.", "He sleeps."]


def cast_of(members, verses=VERSES, title="", style="ink and wash", look="a rust coat"):
    listed = [{"character_name": n, "appearance": a, "panels": p} for n, a, p in members]
    reply = {"characters": listed, "medium_and_palette": style, "appearance": look}
    with asking(FakeModel(lambda request: json.dumps(reply))) as asker:
        return write_cast(verses, title, asker, 0.3, 0).text().splitlines()


def test_invented_figures_go_and_a_missed_one_comes():
    invented = [(name, "a tall girl", [1, 2]) for name in ("Luna", "Ella", "Rufus")]
    assert cast_of(invented) == ["Style: ink and wash", "the fox (panels 2): a rust coat"]


def test_neither_a_thing_nor_an_animal_is_drawn_as_a_human():
    members = [("The Lighthouse", "a tall, slender woman", [1]), ("Fox", "an old man", [2, 3])]
    assert cast_of(members)[1:] == ["the fox (panels 2, 3): a rust coat"]
    with pytest.raises(ReplyError, match="does not describe the fox"):
        cast_of(members, look="a bearded man")
    tower = [("the lighthouse", "a white tower", [1])]
    assert cast_of(tower)[1] == "the lighthouse (panels 1): a white tower"


@pytest.mark.parametrize("name", ["He", "he", "He grips the cliff"])
def test_a_pronoun_is_no_name_and_the_title_says_who_is_meant(name):
    verses, members = ["He grips the cliff.", "He falls."], [(name, "a man with a beard", [1, 2])]
    assert cast_of(members, verses)[1:] == []
    assert cast_of(members, verses, "The Falcon\nby A Poet")[1:] == [
        "the falcon (panels 1, 2): a rust coat"
    ]


def test_the_speaker_is_cast_only_in_a_poem_that_has_one():
    members = [("I", "a young man in grey", [1])]
    assert cast_of(members, ["I'm walking home."])[1:] == [
        "the speaker (panels 1): a young man in grey"
    ]
    assert cast_of(members, ["Rain on the road."])[1:] == []


def test_a_name_in_a_script_without_spaces_is_found():
    assert cast_of([("小明", "a boy in blue", [1])], ["小明在河边"])[1:] == [
        "小明 (panels 1): a boy in blue"
    ]


def test_a_long_look_is_cut_at_a_clause():
    look = (
        "a lean red fox with a white chest, black socks on all four legs, amber eyes and a torn ear"
    )
    assert cast_of([("the fox", look, [2])])[1].endswith(
        "white chest, black socks on all four legs"
    )


def test_a_simile_casts_nobody():
    assert list(beings_in("She sang like a bird to her two old goats; the boy's cap")) == [
        "goats",
        "boy",
    ]
