from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from prompt_atelier.core.errors import InputError
from prompt_atelier.methods.poemtale.boundaries import _size_cost, choose_cuts
from prompt_atelier.methods.poemtale.poem import read_poem
from prompt_atelier.methods.poemtale.segment import segment_poem
from prompt_atelier.methods.poemtale.settings import SegmentSettings
from testbed.fakes import FakeTagger
from testbed.samples import ORCHARD, STANZAS

WORDS = [
    "glad",
    "grim",
    "Ada",
    "the sea",
    "falls.",
    "But",
    "why?",
    "雪。",
    "(a:1.2)",
    "on and on, " * 9,
]
LINES = st.lists(st.sampled_from(WORDS), min_size=1, max_size=8).map(" ".join)
POEMS = st.lists(
    st.tuples(LINES, st.sampled_from(["\n", "\n", "\n\n"])), min_size=1, max_size=30
).map(lambda lines: "".join(line + end for line, end in lines))


def segments(text, **settings):
    return segment_poem(text, FakeTagger(), SegmentSettings(**settings)).segments


def spans(text, **settings):
    return [(s.first_line, s.last_line) for s in segments(text, **settings)]


@given(POEMS, st.integers(0, 6), st.sampled_from(["whole_poem", "every_change"]))
def test_every_verse_stands_once_and_in_order(text, panels, rule):
    lines = read_poem(text).lines
    panels = min(panels, len(lines))
    found = segments(text, panels=panels, rule=rule)
    assert "".join("".join(s.text.split()) for s in found) == "".join(
        "".join(line.text.split()) for line in lines
    )
    assert panels in (0, len(found))
    assert all(a.last_line <= b.first_line for a, b in pairwise(found))


@given(
    st.lists(st.tuples(st.floats(-2, 2), st.floats(1, 4)), min_size=1, max_size=8),
    st.integers(0, 4),
)
def test_the_chosen_cuts_are_the_best_of_all(units, count):
    gains, sizes = zip(*units, strict=True)
    n, count = len(units), min(count, len(units))

    def worth(cuts):
        lengths = np.array([sum(sizes[a:b]) for a, b in pairwise([*cuts, n])])
        cost = _size_cost(lengths, (2, 5), sum(sizes) / count if count else 0)
        return sum(gains[cut] for cut in cuts[1:]) - cost.sum()

    counts = [count - 1] if count else range(n)
    best = max(worth([0, *cuts]) for k in counts for cuts in combinations(range(1, n), k))
    assert worth(choose_cuts(gains, sizes, (2, 5), count)) == pytest.approx(best)


def test_real_taggers_cut_quatrains_at_their_stanzas(tagger):
    assert [s.text for s in segment_poem(ORCHARD, tagger).segments] == STANZAS


def test_an_exact_count_joins_whole_stanzas_evenly():
    assert spans(ORCHARD, panels=2) in ([(1, 19), (21, 39)], [(1, 24), (26, 39)])


@pytest.mark.parametrize("turn", [5, 7, 9])
def test_an_unbroken_poem_is_cut_where_its_mood_turns(turn):
    found = segments("a glad day.\n" * turn + "a grim night.\n" * (14 - turn))
    assert [(s.last_line, s.emotion) for s in found] == [(turn, "joy"), (14, "fear")]


def test_an_unbroken_poem_is_cut_where_a_name_enters():
    assert spans("a glad day.\n" * 6 + "glad Ada sings.\n" * 8) == [(1, 6), (7, 14)]


def test_a_cut_prefers_the_end_of_a_sentence():
    assert spans("glad and\n" * 8 + "glad at last.\n" + "glad and\n" * 5) == [(1, 9), (10, 14)]


def test_the_papers_rule_cuts_at_every_change_and_nowhere_else():
    text = "so glad,\n\nso glad.\nso grim\nso grim Ada\nso grim Ada"
    assert spans(text, rule="every_change") == [(1, 3), (4, 4), (5, 6)]


def test_one_paragraph_of_prose_is_cut_between_sentences():
    found = segments("Mr. Rook was glad of the long walk down to the water. " * 24)
    assert len(found) > 1
    assert all(s.text.startswith("Mr.") and s.text.endswith("water.") for s in found)


def test_text_without_spaces_is_cut_at_its_own_full_stops():
    assert [s.text for s in segments("灯がともる。船が帰る。", panels=2)] == [
        "灯がともる。",
        "船が帰る。",
    ]
    assert spans("灯がともる") == [(1, 1)]


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("one line\nand two", {"panels": 3}, "at most 2"),
        (ORCHARD, {"min_lines": 12}, "above max_lines"),
        (ORCHARD, {"panels": -1}, "panels is -1"),
        ("so glad\nso grim\n" * 150, {"rule": "every_change"}, "300 panels"),
    ],
    ids=["too few lines", "bounds", "negative", "too many"],
)
def test_impossible_settings_name_the_remedy(text, settings, message):
    with pytest.raises(InputError, match=message):
        segments(text, **settings)


def test_a_cut_mark_starts_a_panel_and_is_reported():
    found = segment_poem("a glad day\n[Cut]\nand a glad night\nand more", FakeTagger())
    assert [each.text for each in found.segments] == ["a glad day", "and a glad night\nand more"]
    assert found.notes == ["Read as breaks between stanzas: [Cut] (line 2)"]
