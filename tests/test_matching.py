import pytest

from prompt_atelier.core.matching import mentions
from prompt_atelier.core.requirements import read_requirements, unmet
from prompt_atelier.methods.poet.candidates import avoided_in


@pytest.mark.parametrize(
    ("text", "phrase", "is_there"),
    [
        ("a white goat in a red barn", "red goat", False),
        ("a red barn, goats", "red goat", False),
        ("two Red mountain goats", "a red goat", True),
        ("a red barn near a goat", "red goat", False),
        ("a red roof hides a goat", "red goat", False),
        ("a cat on the big red mat", "cat on a mat", True),
        ("children at play", "child", True),
        ("paper planes", "plan", False),
        ("falling leaves", "leaf", True),
        ("grey watercolours", "gray watercolor", True),
        ("three chibis", "chibi", True),
        ("雪の夜", "雪", True),
    ],
)
def test_a_phrase_is_found_in_any_inflection_and_only_as_one_thing(text, phrase, is_there):
    assert mentions(text, phrase) == is_there


@pytest.mark.parametrize(
    ("prompt", "is_met"),
    [
        ("A red fox in the snow, its red fur shining.", False),
        ("A red fox before a white background.", False),
        ("A red fox against a deep red background.", True),
        ("A red fox; the background is red.", True),
        ("A red fox, background: red", True),
    ],
)
def test_a_value_that_stands_for_something_else_meets_no_requirement(prompt, is_met):
    assert (
        not unmet(read_requirements("background: red"), prompt, "a red fox in the snow")
    ) == is_met


@pytest.mark.parametrize(
    ("line", "prompt"),
    [
        ("background: teal", "a fox with a teal scarf"),
        ("hair: long", "a girl on a long road"),
        ("number of cats: 3", "a 3 storey house with a cat"),
    ],
)
def test_a_colour_size_or_number_counts_only_beside_its_feature(line, prompt):
    assert unmet(read_requirements(line), prompt)


@pytest.mark.parametrize(
    "entry", ["snow, and night", "snow & night", "snow/night", "no snow (too cold) or night"]
)
def test_an_avoid_line_is_read_as_people_list_things(entry):
    assert list(filter(None, avoided_in(entry))) == ["snow", "night"]
    assert list(avoided_in("black and white photos")) == ["black and white photos"]
