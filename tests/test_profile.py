import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from prompt_atelier.core.errors import InputError
from prompt_atelier.core.pictures import Picture, RenderJob
from prompt_atelier.methods.poet.feedback import Pick, learn_preferences, numbered_picks
from prompt_atelier.methods.poet.profile import Profile, read_profile
from prompt_atelier.methods.poet.settings import Feedback
from testbed.fakes import FakeModel

# Saved profiles must open in every later release. Add to this; never change it.
VERSION_1 = """\
Prompt Atelier profile, version 1
Like: low evening light
Avoid: crowds
Focus: setting
Note: for a children's book
Rated 5/7: a harbour: at dusk"""

ENTRIES = st.text("ab :é<>(/7", max_size=10).map(lambda text: " ".join(f"x{text}".split()))
LISTS = st.lists(ENTRIES, max_size=3).map(tuple)
RATINGS = st.lists(st.tuples(st.integers(1, 7), ENTRIES), max_size=3).map(tuple)
PROFILES = st.builds(Profile, LISTS, LISTS, LISTS, LISTS, RATINGS)
SHOWN = [Picture(Image.new("RGB", (8, 8)), RenderJob(text, 0)) for text in ("one", "two", "six")]


def test_version_1_opens_whole():
    assert read_profile(VERSION_1) == Profile(
        ("low evening light",),
        ("crowds",),
        ("setting",),
        ("for a children's book",),
        ((5, "a harbour: at dusk"),),
    )


@given(PROFILES)
def test_a_profile_reads_back_as_it_was_written(profile):
    assert read_profile(profile.text()) == profile


@given(PROFILES, PROFILES)
def test_an_update_drops_only_what_it_reverses(old, new):
    merged = old.updated(new)
    assert set(merged.likes) == (set(old.likes) - set(new.avoids)) | set(new.likes)
    assert set(merged.avoids) == (set(old.avoids) - set(new.likes)) | set(new.avoids)
    assert set(merged.notes) == {*old.notes, *new.notes}
    assert merged.ratings == old.ratings + new.ratings


def test_a_profile_as_people_type_it():
    typed = "\ufeff- LIKES : fog \r\n\r\navoid:crowds\r\nLike:\r\n"
    assert read_profile(typed) == Profile(("fog",), ("crowds",))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Like: fog\nI love rain", "Line 2 of the profile"),
        ("Rated 9/7: a boat", "Line 1"),
        (VERSION_1.replace("version 1", "version 2"), "Update Prompt Atelier"),
    ],
)
def test_an_unreadable_profile_names_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        read_profile(text)


def learn(**feedback):
    model = FakeModel(
        lambda _: '{"liked": ["crowds", "sea"], "disliked": ["fog", "Sea"], "groups": ["action"]}'
    )
    given = Feedback(**feedback)
    picks = numbered_picks(given, SHOWN)
    return learn_preferences(
        read_profile(VERSION_1), "a boat", given.rating, picks, model
    ).profile, model


def test_feedback_shows_the_model_both_pictures_and_adds_to_the_profile():
    profile, model = learn(rating=6, most_liked=3, least_liked=1)
    [[request]] = model.batches
    assert len(request.messages[-1].images) == 2
    assert 'Picture 1 is liked. Its prompt: "six"' in request.messages[-1].text
    assert (profile.likes, profile.avoids) == (("low evening light", "crowds"), ("fog",))
    assert profile.focus == ("setting", "action")
    assert profile.ratings[-1] == (6, "a boat")


def test_a_rating_alone_needs_no_model_and_one_pick_teaches_one_side():
    profile, model = learn(rating=2)
    assert (profile.ratings[-1], model.batches) == ((2, "a boat"), [])
    assert learn(least_liked=2)[0].likes == ("low evening light",)


@pytest.mark.parametrize(
    ("feedback", "message"),
    [({"most_liked": 4}, "from 1 to 3"), ({"most_liked": 2, "least_liked": 2}, "both the most")],
)
def test_impossible_picks_are_refused(feedback, message):
    with pytest.raises(InputError, match=message):
        learn(**feedback)


def test_many_picks_are_shown_a_few_at_a_time_with_both_kinds_in_each():
    model = FakeModel(lambda _: '{"liked": ["fog"], "disliked": [], "groups": []}')
    picks = [Pick(Image.new("RGB", (8, 8), (n, 0, 0)), n < 6) for n in range(9)]
    assert learn_preferences(Profile(), "a", 0, picks, model).profile.likes == ("fog",)
    [requests] = model.batches
    assert [len(each.messages[-1].images) for each in requests] == [3, 3, 3]
    assert all("is disliked" in each.messages[-1].text for each in requests)
