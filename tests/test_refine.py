import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prompt_atelier.core.errors import InputError, ReplyError
from prompt_atelier.evaluators.alignment import CopyMeter
from prompt_atelier.methods.poemtale.cast import (
    Cast,
    Character,
    plain_name,
    read_cast,
)
from prompt_atelier.methods.poemtale.presence import panels_naming
from prompt_atelier.methods.poemtale.refine import Story, refine_prompts
from prompt_atelier.methods.poemtale.settings import RefineSettings
from testbed.chat_server import CAST
from testbed.fakes import FakeModel, NumberEmbedder
from testbed.samples import STANZAS

SCENE = "a quiet scene with many things in it"


def scripted(*panels):
    """Each panel's replies in order. A number stands for a scene with that score."""
    replies = {" ".join(v.split()): iter(p) for v, p in zip(STANZAS, panels, strict=False)}

    def script(request):
        passage = re.search(r"^Passage: (.*)$", request.messages[-1].text, re.MULTILINE)
        if not passage:
            return json.dumps(CAST | {"appearance": "a green cap"})
        reply = next(replies[json.loads(passage[1])])
        return json.dumps({"description": reply if isinstance(reply, str) else f"{SCENE} ={reply}"})

    return FakeModel(script)


def refine(model, count, cast="", seed=0, **settings):
    story = Story(STANZAS[:count], cast=cast)
    return refine_prompts(story, model, NumberEmbedder(), RefineSettings(**settings), seed)


def test_each_panel_stops_after_three_rounds_without_gain_and_keeps_its_best():
    model = scripted(
        [0.5, 0.4, 0.3, 0.2], [0.1, 0.6, 0.602, 0.2, 0.3], [0.1, 0.2, 0.3, 0.4, 0.5, 0.6]
    )
    result = refine(model, 3)
    assert [len(p.rounds) for p in result.panels] == [4, 5, 6]
    assert [p.best_round for p in result.panels] == [1, 3, 6]
    assert "=0.602" in result.panels[1].prompt
    assert [len(batch) for batch in model.batches] == [1, 3, 3, 3, 3, 3, 2, 1]
    assert [r["score"] for r in result.report()["panels"][0]["rounds"]] == [0.5, 0.4, 0.3, 0.2]
    assert result.usage.calls == 19


def test_later_stages_see_the_poem_and_the_best_draft():
    model = scripted([0.5, 0.4, 0.3], [0.1, 0.1, 0.1])
    refine(model, 2, max_rounds=3)
    first, _, third = (batch[0].messages[-1].text for batch in model.batches[-3:])
    assert "Draft" not in first
    assert "=0.5" in third and "=0.4" not in third and "silver snail" in third


def test_a_copy_of_the_poem_never_wins_unless_the_guard_is_off():
    copy = " ".join(STANZAS[0].split())
    model = scripted([copy, 0.2])
    [panel] = refine(model, 1, max_rounds=2).panels
    assert (panel.best_round, panel.rounds[0].rejected) == (2, True)
    assert "repeated the poem" in model.batches[-1][0].messages[-1].text
    assert (
        refine(scripted([copy, 0.2]), 1, max_rounds=2, copy_guard=False).panels[0].best_round == 1
    )


def test_a_model_that_only_copies_is_an_error():
    with pytest.raises(ReplyError, match="only repeated the poem for panel 2"):
        refine(scripted([0.1] * 6, [STANZAS[0].upper()] * 6), 2)


def test_copying_is_measured_in_runs_of_words():
    meter = CopyMeter(STANZAS[0])
    assert meter.share("Bees hum in an orchard before the light comes") == 0
    assert meter.share("Someone tired wakes before the light, yawning widely") == 0.5
    assert CopyMeter("灯がともる港").share("灯がともる") == 1


def test_the_cast_is_written_once_and_goes_only_where_it_appears():
    first, second = refine(scripted([0.1], [0.1]), 2, max_rounds=1).panels
    assert first.prompt.startswith("Ink and wash in grey and amber. The beekeeper, an old woman in")
    assert second.prompt.startswith("Ink and wash in grey and amber. The grandson, a green cap.")
    assert "beekeeper" not in second.prompt


def test_a_character_is_also_cast_where_the_verse_names_them():
    assert panels_naming("the Fox", ["a fox runs", "foxglove", "The FOX's"]) == [1, 3]
    assert panels_naming("Rose", ["the sun rose", "Rose's lamp"]) == [2]


def test_editing_a_look_changes_the_prompts_with_no_new_request():
    model = scripted([0.1, 0.2], [0.1, 0.2])
    written = refine(model, 2, max_rounds=2)
    edited = refine(model, 2, written.cast.text().replace("oilskins", "red"), max_rounds=2)
    assert edited.usage.calls == 0
    assert edited.panels[0].prompt == written.panels[0].prompt.replace("oilskins", "red")


def test_a_new_seed_asks_again():
    model = scripted([0.1, 0.2])
    prompts = {
        refine(model, 1, seed=seed, max_rounds=1).panels[0].prompt for seed in (0, 2**64 - 1)
    }
    assert len(prompts) == 2


def test_a_long_poem_is_not_sent_whole_with_each_request():
    model = FakeModel(lambda request: json.dumps({"description": SCENE}))
    story = Story(STANZAS * 20, cast="Style: ink")
    refine_prompts(story, model, NumberEmbedder(), RefineSettings(max_rounds=1))
    assert max(len(request.messages[-1].text) for request in model.batches[0]) < 1000


@pytest.mark.parametrize(
    ("story", "message"),
    [
        (Story([]), "Segment 1 is empty"),
        (Story(["a", " "]), "Segment 2 is empty"),
        (Story(["a", "b"], ["joy"]), "1 emotions for 2 segments"),
        (Story(["a"], cast="just a fox"), "Line 1 of the cast"),
        (Story(["a"], cast="fox (panels 1-2): red"), "in panel 2, but the last panel is 1"),
        (Story(["a"], cast="fox (panels one): red"), "panels of 'fox'"),
    ],
)
def test_bad_input_is_refused_before_any_request(story, message):
    model = scripted()
    with pytest.raises(InputError, match=message):
        refine_prompts(story, model, NumberEmbedder())
    assert not model.batches


def test_a_cast_as_people_type_it():
    cast = read_cast(
        "\ufeffSTYLE :  ink\r\n\r\n- Fox (Panels 1, 3 – 4 and 6): red: very\r\nOwl: grey"
    )
    assert cast == Cast(
        "ink",
        (Character("Fox", "red: very", frozenset({1, 3, 4, 6})), Character("Owl", "grey", None)),
    )


PHRASES = st.text("ab é:()-,.雪", max_size=12).map(lambda text: " ".join(f"x{text}".split()))
CHARACTERS = st.builds(
    Character,
    (PHRASES | st.just("Style")).map(plain_name),
    PHRASES,
    st.none() | st.frozensets(st.integers(1, 9), min_size=1),
)


@given(st.builds(Cast, PHRASES, st.lists(CHARACTERS, max_size=3).map(tuple)))
def test_a_written_cast_reads_back_the_same(cast):
    assert read_cast(cast.text(), 9) == cast
