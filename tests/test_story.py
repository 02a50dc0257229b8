"""A story under corrections, with a language model that never repeats itself."""

import json
import random
import re
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prompt_atelier.core.errors import InputError
from prompt_atelier.methods.poemtale.cast import read_cast
from prompt_atelier.methods.poemtale.scenes import read_scenes
from prompt_atelier.methods.poemtale.segment import segment_poem
from prompt_atelier.methods.poemtale.settings import RefineSettings, SegmentSettings
from prompt_atelier.methods.poemtale.story.document import Panel, Story, read_story
from prompt_atelier.methods.poemtale.story.drafting import poem_draft, scenes_draft
from prompt_atelier.methods.poemtale.story.painting import painted, wanted_takes
from prompt_atelier.methods.poemtale.story.sheets import with_sheets_for_all, with_wanted_sheets
from prompt_atelier.methods.poemtale.story.studio import Studio
from prompt_atelier.methods.poemtale.story.updating import updated
from prompt_atelier.methods.poemtale.story.writing import unwritten, written
from scripts.environment import ROOT
from testbed.chat_server import CAST
from testbed.fakes import FakeModel, FakeTagger, NumberEmbedder
from testbed.samples import ORCHARD, STANZAS
from testbed.world.sizes import BlockRenderer


class Desk:
    """Runs a story as a node does, through its stored form and with no memory between runs."""

    def __init__(self, folder):
        self.folder, self.story, self._numbers = folder, Story(), count()

    def run(self, draft=None, painter="first"):
        def script(request):
            scene = f"a quiet scene with many things, number {next(self._numbers)}"
            return json.dumps(CAST | {"appearance": "a green cap", "description": scene})

        self.before, renderer, self.asked = self.story, BlockRenderer(), 0
        update = updated(read_story(self.story.model_dump_json()), draft or self.story.draft)
        story, self.notes = update.story, update.notes
        if unwritten(story):
            result = written(
                story, FakeModel(script), NumberEmbedder(), RefineSettings(max_rounds=1)
            )
            story, self.asked = result.story, result.usage.calls
        *_, self.story = painted(story, Studio(self.folder, painter, 1), renderer)
        self.cost = self.asked, len(renderer.jobs)
        return self.story.panels

    def edit(self, place, **changes):
        panels = list(self.story.panels)
        panels[place] = panels[place].but(**changes)
        self.story = self.story.but(panels=panels)

    def changed(self):
        """The numbers of the panels whose picture was not there before."""
        earlier = {panel.picture for panel in self.before.panels}
        return [n for n, p in enumerate(self.story.panels, 1) if p.picture not in earlier]


def poem(text=ORCHARD, **choices):
    return poem_draft(segment_poem(text, FakeTagger(), SegmentSettings(**choices)))


def scenes(*lines, cast="Tom: a boy"):
    return scenes_draft(read_scenes("\n".join(lines), cast))


@pytest.fixture
def desk(tmp_path):
    desk = Desk(tmp_path)
    assert [panel.caption for panel in desk.run(poem())] == STANZAS
    return desk


def test_an_unchanged_story_costs_nothing(desk):
    desk.run(poem())
    assert desk.cost == (0, 0) and desk.story == desk.before


@pytest.mark.parametrize(
    ("old", "new", "cost", "changed"),
    [
        ("a silver snail", "a silver, snail", (0, 0), []),
        ("a silver snail", "a golden toad", (1, 1), [2]),
        ("before the light", "before the rain", (1, 1), [1]),
        ("half asleep.\n", "half asleep.\nHe yawns.\n", (1, 1), [2]),
        (STANZAS[2], f"A new verse comes\nwith its own\nthree lines.\n\n{STANZAS[2]}", (1, 1), [3]),
        (STANZAS[0], "", (0, 0), []),
        (f"{STANZAS[3]}\n\n{STANZAS[4]}", f"{STANZAS[4]}\n\n{STANZAS[3]}", (0, 0), []),
    ],
    ids=["comma", "word", "reference", "added line", "added stanza", "deleted", "moved"],
)
def test_a_correction_of_the_poem_costs_its_own_panel(desk, old, new, cost, changed):
    text = ORCHARD.replace(old, new)
    assert [panel.caption for panel in desk.run(poem(text))] == text.strip().split("\n\n")
    assert (desk.cost, desk.changed()) == (cost, changed)


def test_the_artists_text_cuts_and_order_outlast_a_change_of_the_poem(desk):
    first, second, *rest = desk.story.panels
    moved_cut = [
        first.but(lines=[0, 1, 2], caption=desk.story.draft.caption_of([0, 1, 2])),
        second.but(lines=[3, 4, 5, 6, 7], caption="My words", scene="My scene"),
    ]
    own = Panel(id="own", scene="An empty hive")
    desk.story = desk.story.but(panels=[rest[-1], *moved_cut, own, *rest[1:-1]])
    desk.run()
    assert desk.cost == (0, 2)
    panels = desk.run(poem(ORCHARD.replace("silver snail", "toad").replace("to slate", "to tin")))
    assert panels == desk.before.panels and desk.cost == (0, 0)
    assert "keeps the caption that you wrote" in desk.notes[0]


def test_a_cut_mark_splits_one_panel_and_a_recut_keeps_the_cast_with_its_lines(desk):
    desk.run(poem(ORCHARD.replace("He stops", "[cut]\nHe stops")))
    assert desk.changed() == [2, 3] and desk.story.panels[2].caption.startswith("He stops")

    desk.edit(8, kept=True)
    panels = desk.run(poem(ORCHARD.replace("He stops", "[cut]\nHe stops"), panels=4))
    assert len(panels) < 9 and desk.before.panels[8] in panels
    assert sorted(n for panel in panels for n in panel.lines) == list(range(32))
    for panel in panels:
        assert ("grandson" in panel.members) or "grandson" not in panel.caption


def test_a_new_poem_starts_a_new_story_and_the_old_one_comes_back(desk):
    first = desk.story.panels
    assert len(desk.run(poem("Trams clang downtown,\nneon drips on asphalt."))) == 1
    assert "a new story" in desk.notes[0] and not desk.story.cast
    assert desk.run(poem()) == first and desk.cost == (0, 0)


def test_poems_that_share_some_words_or_a_line_are_stories_of_their_own(desk):
    first = desk.story.panels
    lamb = "She had a little lamb,\nits fleece was white as snow,\nand he was sure to go.\nThe End"
    hill = "They went up the hill\nto fetch a pail of water,\nand both fell down.\nThe End"
    for text in (lamb, hill):
        desk.run(poem(text))
        assert "a new story" in desk.notes[0]
    assert desk.run(poem()) == first and desk.cost == (0, 0)


def test_stanzas_that_are_taken_out_and_put_back_bring_their_panels(desk):
    desk.edit(2, kept=True)
    first = desk.run()
    assert len(desk.run(poem(STANZAS[0]))) == 2
    assert desk.run(poem()) == first and desk.cost == (0, 0) and not desk.story.set_aside


def test_new_words_in_the_place_of_a_deleted_panel_get_one(desk):
    desk.story = desk.story.but(panels=desk.story.panels[1:])
    verse = "Trams clang downtown,\nneon drips on asphalt,\nsirens fade\nuntil dawn."
    assert desk.run(poem(ORCHARD.replace(STANZAS[0], verse)))[0].caption == verse


def test_a_recut_counts_also_beside_a_change_of_the_text(desk):
    assert len(desk.run(poem(ORCHARD.replace("silver snail", "toad"), panels=4))) == 4


def test_a_typed_cast_replaces_the_written_one_and_its_numbers_stay_with_their_lines(desk):
    cast = read_cast("Style: ink\nNana (panels 1, 3): a hat\nPip (panel 2): a cap\nPanel 2: dusk")
    first = desk.run(poem_draft(segment_poem(ORCHARD, FakeTagger()), cast))
    assert [panel.members for panel in first[:4]] == [["nana"], ["pip"], ["nana"], []]
    assert first[1].take.jobs[-1].prompt.startswith("Ink. Pip, a cap. Dusk.")

    longer = f"Pip wakes first,\nas always,\nand looks outside.\n\n{ORCHARD}"
    for cost in [(1, 1), (0, 0)]:
        new, *rest = desk.run(poem_draft(segment_poem(longer, FakeTagger()), cast))
        assert (new.members, desk.cost) == (["pip"], cost)
        assert [panel.picture for panel in rest] == [panel.picture for panel in first]


def test_a_poem_that_joins_a_panel_made_by_hand_gets_its_cast(tmp_path):
    desk = Desk(tmp_path)
    desk.story = Story(panels=[Panel(id="own", scene="An empty hive")])
    assert len(desk.run(poem())) == 9 and desk.story.cast


def test_a_kept_picture_outlasts_another_model_and_a_reroll_costs_one(desk):
    desk.edit(0, kept=True)
    desk.edit(3, seed=5)
    assert len(desk.run()[3].takes) == 2 and desk.cost == (0, 1)
    desk.story = desk.story.but(style="chalk")
    desk.run(painter="second")
    assert desk.changed() == [2, 3, 4, 5, 6, 7, 8]
    (desk.folder / desk.story.panels[0].picture).unlink()
    with pytest.raises(InputError, match="kept picture of panel 1"):
        desk.run(painter="second")


def test_a_panel_borrows_from_its_own_cast_as_they_now_look(tmp_path):
    desk, lines = (
        Desk(tmp_path),
        ["Tom sits.", "Close-up: Ada runs.", "Tom and Ada meet.", "A road."],
    )
    panels = desk.run(scenes(*lines, cast="Tom: a boy\nAda: a girl"))
    tom, ada, both, road = (panel.take.job(tmp_path) for panel in panels)
    assert (both.references, ada.references, road.references) == ((tom, ada), (), ())
    assert panels[1].caption == "Ada runs." and "Close-up: Ada runs." in ada.prompt

    panels = desk.run(scenes(*lines, cast="Tom: a boy\nAda: a tall girl"))
    assert desk.changed() == [2, 3] and panels[2].take.job(tmp_path).references == (
        tom,
        panels[1].take.job(tmp_path),
    )


@settings(max_examples=60)
@given(st.integers(0, 10**6))
def test_scenes_that_are_deleted_inserted_or_moved_leave_the_others_alone(seed):
    draw = random.Random(seed)
    old = [f"Tom sees thing{n}." for n in range(8)]
    new = draw.sample(old, draw.randint(1, 8)) if draw.random() < 0.5 else old[draw.randint(0, 3) :]
    new.insert(draw.randint(0, len(new)), "A comet falls.")
    before = updated(Story(), scenes(*old)).story
    after = updated(before, scenes(*new)).story
    assert [panel.scene for panel in after.panels] == new
    known = {panel.scene: (panel.id, panel.seed, panel.members) for panel in before.panels}
    assert all(
        known[p.scene] == (p.id, p.seed, p.members) for p in after.panels if p.scene in known
    )


def test_a_story_of_format_version_2_opens_whole_and_names_its_takes_as_it_did(tmp_path):
    text = (ROOT / "tests/data/story-2.json").read_text(encoding="utf-8")
    story = read_story(text)
    assert story.model_dump() == json.loads(text)
    model, likeness = story.panels[0].take.painter.split(maxsplit=1)
    studio = Studio(tmp_path, "unused", 1, model, likeness)
    assert [studio.take_of(p.take.job(tmp_path)) for p in story.panels] == [
        p.take for p in story.panels
    ]


def test_a_story_of_format_version_1_opens_whole(tmp_path):
    text = (ROOT / "tests/data/story-1.json").read_text(encoding="utf-8")
    story = read_story(text)
    assert story.model_dump(exclude_unset=True) == json.loads(
        re.sub(r'"version": ?1', '"version": 2', text)
    )
    assert not unwritten(story)
    assert wanted_takes(story, Studio(tmp_path, "first", 1)) == [p.take for p in story.panels]


@pytest.mark.parametrize(
    ("story", "message"),
    [
        ({"version": 3}, "Update the pack"),
        ({"panels": [{"id": "a", "members": ["x"]}]}, "not in the cast"),
        ({"panels": [{"id": "a"}]}, "Panel 1 is empty"),
        ({"panels": [{"id": "a", "takes": [{"picture": "../x.png"}]}]}, "takes.0.picture"),
    ],
)
def test_a_faulty_story_is_explained(story, message):
    with pytest.raises(InputError, match=message):
        unwritten(read_story(json.dumps(story)))


def test_an_approved_sheet_follows_a_corrected_name_and_outlasts_its_entry(tmp_path):
    def run(cast, scene):
        desk.run(scenes_draft(read_scenes(scene, cast)))
        return [(each.name, each.look, each.sheet) for each in desk.story.cast]

    desk = Desk(tmp_path)
    run("Mara: a red coat", "Mara waits by the old gate.")
    desk.story = with_sheets_for_all(desk.story, 0)
    [(_, _, sheet)] = run("Mara: a red coat", "Mara waits by the old gate.")
    sheet = sheet.but(kept=True)
    desk.story = desk.story.but(cast=[desk.story.cast[0].but(sheet=sheet)])
    assert run("Marah: a red coat", "Marah waits by the old gate.") == [
        ("Marah", "a red coat", sheet)
    ]
    assert desk.story.panels[0].take.jobs[-1].sheets[0].picture == sheet.picture
    assert (
        run("Style: ink", "Marah waits by the old gate.")[0][2] == sheet
        and "stays" in desk.notes[0]
    )
    assert run("Marah: a blue coat", "Marah waits by the old gate.") == [
        ("Marah", "a blue coat", sheet)
    ]


def test_a_sheet_that_a_new_style_replaces_is_kept_and_never_listed_twice(tmp_path):
    def restyled(story, style):
        return with_wanted_sheets(story.but(style=style), Studio(tmp_path, "model", 1, "model"))

    ink = restyled(read_story('{"cast": [{"id": "a", "name": "Ada", "sheet": {}}]}'), "ink")
    oil = restyled(ink, "oil")
    assert (ink.cast[0].earlier_sheets, oil.cast[0].earlier_sheets) == ([], [ink.cast[0].sheet])
    assert restyled(oil, "oil") == oil
    assert restyled(oil, "ink").cast[0].earlier_sheets == [oil.cast[0].sheet]
