"""APE's turns, with a language model that knows the simulated artists' world."""

import json
import math
import random
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prompt_atelier.core.errors import InputError, ReplyError
from prompt_atelier.core.matching import key_of
from prompt_atelier.core.requirements import Requirement, read_requirements, requirements_text
from prompt_atelier.methods.ape.belief import Posterior
from prompt_atelier.methods.ape.session import Belief, Feature, Session, read_session
from prompt_atelier.methods.ape.settings import QuerySettings
from prompt_atelier.methods.ape.turn import Brief, take_turn
from scripts.environment import ROOT
from testbed.fakes import FakeModel
from testbed.world.people import World, questions_needed

BRIEF = Brief("an app icon for hiking", "SDXL")


class Talk:
    """Passes the session through its stored form between turns."""

    def __init__(self, model=None, **settings):
        self.model, self.settings = model or World(1).model(), QuerySettings(**settings)
        self.session, self.brief = Session(), BRIEF
        self.move()

    def move(self, **move):
        stored = self.session.model_dump(exclude_none=True) | {"move": move}
        result = take_turn(read_session(json.dumps(stored)), self.brief, self.model, self.settings)
        self.session, self.turn, self.calls = result.session, result.turn, result.usage.calls
        return self.turn

    def pick(self):
        return self.move(answer=self.turn.question.options[0].label)

    def edit(self, old="", new="", **move):
        text = requirements_text(self.turn.requirements)
        return self.move(requirements=text.replace(old, new) if old else f"{text}\n{new}", **move)

    def values(self):
        return {each.feature: each.value for each in self.turn.certain}


def changed_model(**replies):
    """The world's model, but for the replies that have one of these keys."""

    def script(request):
        reply = World(1).reply(request.messages[-1].text, request.seed)
        return json.dumps({key: replies.get(key, value) for key, value in reply.items()})

    return FakeModel(script)


def belief(intents, importances):
    features = [
        Feature(
            name=f"f{n}", importance=weight, options=[*"vwxyz"[: max(i[n] for i in intents) + 1]]
        )
        for n, weight in enumerate(importances)
    ]
    return Belief(features=features, intents=intents, given=[], asked=0, seed=0)


def test_the_papers_gain_is_importance_times_the_entropy_of_the_sampled_shares():
    intents = [[n % 2, min(n % 4, 2)] for n in range(256)]
    gains = Posterior(belief(intents, [4, 3]), []).paper_gains()
    assert gains[0] / gains[1] == pytest.approx(4 * math.log(2) / (3 * 1.5 * math.log(2)), rel=1e-3)


def test_a_question_gets_credit_for_what_it_settles_and_none_for_its_number_of_options():
    draw = random.Random(0)
    intents = [[n % 2, n % 2, n % 2, draw.randrange(5)] for n in range(32)]
    posterior = Posterior(belief(intents, [2, 2, 2, 3]), [])
    assert posterior.paper_gains().argmax() == 3
    assert posterior.joint_gains([True] * 4).argmax() == 0
    assert posterior.joint_gains([True, False, False, True]).argmax() == 3

    answered = Posterior(belief(intents, [2, 2, 2, 3]), [Requirement(feature="f0", value="w")])
    assert answered.probabilities[1, 1] > 0.95
    assert answered.probabilities[3] == pytest.approx(posterior.probabilities[3], abs=0.01)


def test_we_need_half_the_questions_of_a_random_order_and_fewer_than_the_papers_rule():
    def needed(artists, **settings):
        return fmean(questions_needed(World(n), n, **settings) for n in range(500, 500 + artists))

    ours = needed(40)
    assert ours <= needed(40, shuffled=True) / 2
    assert ours < needed(2, rule="paper", assume_at=1)


def test_most_turns_call_no_model_the_feature_space_grows_and_the_talk_ends_by_itself():
    talk, wanted, calls, asked = Talk(), World(1).person(random.Random(0)), [], []
    first = len(talk.turn.belief.features)
    while question := talk.turn.question:
        assert all(v in o.prompt for v in talk.values().values() for o in question.options)
        asked.append(question.feature)
        talk.move(answer=wanted[question.feature])
        calls.append(talk.calls)
    assert calls.count(0) > len(calls) / 2
    assert len(set(asked)) == len(asked) < 10
    assert max(len(turn.belief.features) for turn in talk.session.turns if turn.belief) > first
    assert talk.turn.outcome.reason == "little_to_gain"
    assert talk.move(more=True).question
    assert talk.pick().question


def test_the_papers_way_samples_every_turn_and_can_have_its_previews_written():
    talk = Talk(rule="paper", assume_at=1, written_previews=True, max_questions=2)
    assert talk.pick().belief.asked == 1
    assert talk.turn.requirements == talk.turn.certain
    assert talk.turn.question.options[0].prompt.startswith("A picture of an app icon")
    assert talk.pick().outcome.reason == "question_limit"


def test_a_stored_session_goes_on_with_no_call_and_guidelines_are_made_once():
    talk = Talk()
    question = talk.turn.question
    talk.model = World(1).model()
    assert talk.move().question == question
    assert not talk.model.batches
    outcome = talk.move(generate=True).outcome
    assert "Write short phrases for SDXL." in talk.model.batches[-1][0].messages[-1].text
    talk.model = World(1).model()
    assert (talk.move().outcome, talk.calls) == (outcome, 0)
    assert "a fox" in talk.edit(new="a fox").outcome.prompt
    assert talk.calls == 1


def test_a_session_of_format_version_1_opens_whole():
    text = (ROOT / "tests/data/session-1.json").read_text(encoding="utf-8")
    session = read_session(text)
    assert session.model_dump(exclude_none=True) == json.loads(text)
    assert take_turn(session, BRIEF, FakeModel(None)).session == session


def test_a_new_seed_samples_again_and_keeps_the_answers():
    talk = Talk()
    talk.pick()
    before, talk.brief = talk.values(), Brief(BRIEF.prompt, seed=1)
    assert talk.move().belief.seed == 1
    assert talk.values() == before


def test_a_reworded_prompt_keeps_the_answers_and_a_new_idea_starts_afresh():
    talk = Talk()
    feature = talk.turn.question.feature
    talk.pick()
    talk.brief = Brief("An app icon for rowing")
    talk.move()
    assert talk.values().keys() == {"theme", feature}
    assert talk.values()["theme"] == "rowing"
    talk.brief = Brief("a sleeping dragon")
    talk.move()
    assert talk.values() == {"theme": "dragon"}
    assert feature in {each.feature for each in talk.session.turns[-2].certain}


def test_duplicate_options_and_features_and_invented_requirements_are_dropped():
    options = ["Red", "red.", "the reds", "Other", "<b>blue</b>", "a", "b", "c", "d"]
    features = [
        {"feature": "Colours", "importance": "9", "options": options},
        {"feature": "the color", "importance": 2, "options": ["x", "y"]},
        {"feature": "Theme", "importance": 5, "options": ["x", "y"]},
        {"feature": "size", "importance": 5, "options": ["big", "BIG"]},
    ]
    stated = [{"feature": "theme", "value": "Hiking"}, {"feature": "mood", "value": "king"}]
    people = [{"colour": "RED"}, {"Colours": "<b>blue</b>", "more": 1}, {"Colours": "teal"}]
    talk = Talk(changed_model(features=features, stated=stated, people=people))
    assert talk.values() == {"theme": "Hiking"}
    assert [each.label for each in talk.turn.question.options] == ["Red", "<b>blue</b>", *"abc"]
    assert talk.move(answer="<b>blue</b>").outcome.reason == "nothing_to_ask"
    assert "<b>blue</b>" in talk.turn.outcome.prompt


@pytest.mark.parametrize("replies", [{"features": []}, {"people": [{"style": "unlisted"}]}])
def test_a_model_that_offers_nothing_usable_is_an_error(replies):
    with pytest.raises(ReplyError, match="no usable reply"):
        Talk(changed_model(**replies))


def test_edits_overwrite_by_feature_and_reach_the_opening_prompt():
    talk = Talk()
    feature, likely = talk.turn.question.feature, talk.turn.requirements[-1]
    talk.edit("hiking", "sailing", answer="linocut")
    assert talk.turn.idea == "an app icon for sailing"
    talk.edit(new=f"- {feature.upper()}S：mosaic\r\nratio 16:9\nColour: red\ncolor: blue")
    assert list(talk.values().values()) == ["sailing", "mosaic", "ratio 16:9", "red, blue"]
    assert talk.turn.notes[-1].endswith("mosaic replaces linocut.")
    assert likely.source == "assumed"
    talk.edit(likely.line, "", generate=True)
    assert likely.value not in talk.turn.outcome.prompt
    shown = talk.turn.requirements
    assert set(shown) < set(talk.edit(new="an owl").requirements)


def test_what_the_model_leaves_out_of_the_prompt_is_added():
    talk = Talk(changed_model(prompt="A fine and lovely thing."), assume_at=1)
    feature = talk.turn.question.feature
    outcome = talk.move(answer="pale linocut", generate=True).outcome
    assert outcome.prompt == f"{BRIEF.prompt}, A fine and lovely thing, {feature}: pale linocut"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mountain", "session cannot be read.*Start over"),
        ('{"version": 2}', "Update the pack"),
        ('{"move": {"anser": "x"}}', "session.move.anser"),
        ('{"move": {"answer": "x"}}', "No question is open"),
        (json.dumps({"move": {"requirements": "x" * 501}}), "501 characters in a requirement"),
        (json.dumps({"move": {"requirements": "x\n" * 201}}), "201 requirements"),
        (" " * 5_000_001, "characters in the session"),
    ],
    ids=range(7),
)
def test_a_bad_session_gets_a_clear_error(text, message):
    with pytest.raises(InputError, match=message):
        take_turn(read_session(text), BRIEF, World(1).model())


@given(st.text(st.sampled_from("ab1 :：-*•\n\r\t\ufeff<(🙂"), max_size=40))
def test_requirements_read_the_same_after_being_written(text):
    read = read_requirements(text)
    assert read_requirements(requirements_text(read)) == read


@given(st.lists(st.sampled_from(["pick", "other", "skip", "note", "undo"]), max_size=6))
def test_no_answer_is_lost_and_no_feature_is_asked_twice(moves):
    talk, given_so_far = Talk(intents=4, features=4, min_gain=0), [({}, set())]
    for number, move in enumerate(moves):
        answers, closed = given_so_far[-1]
        feature = talk.turn.question.feature
        assert feature not in closed
        if move == "undo":
            talk.session = Session(turns=talk.session.turns[:-1])
            given_so_far = given_so_far[:-1] or [({}, set())]
            talk.move()
        elif move == "note":
            talk.edit(new=f"note {number}: yes")
            given_so_far.append((answers | {f"note {number}": "yes"}, closed))
        elif move == "skip":
            talk.move(skip=True)
            given_so_far.append((answers, closed | {feature}))
        else:
            value = "my own" if move == "other" else talk.turn.question.options[-1].label
            talk.move(answer=value)
            given_so_far.append((answers | {feature: value}, closed | {feature}))
        assert talk.values() == {"theme": "hiking"} | given_so_far[-1][0]


def test_an_edit_never_changes_the_wrong_word_and_a_shared_value_is_not_lost():
    stated = [{"feature": "fur", "value": "red"}, {"feature": "hat", "value": "red"}]
    talk = Talk(changed_model(stated=stated, prompt="A red fox under a blue sky."), assume_at=1)
    talk.brief = Brief("a red fox in a red hat")
    talk.move()
    talk.edit("hat: red", "hat: blue\nsky: blue")
    assert talk.turn.idea == "a red fox in a red hat"
    assert "hat: blue" in talk.turn.question.options[0].prompt
    assert talk.move(generate=True).outcome.appended == ["hat: blue"]


def test_fixing_a_typo_after_the_end_keeps_what_was_assumed():
    talk = Talk()
    talk.pick()
    before = talk.move(generate=True).requirements
    talk.brief = Brief("an app ikon for hiking")
    assert talk.move().outcome and talk.turn.requirements == before


@pytest.mark.parametrize(("new", "notes"), [("topic: hiking", 0), ("", 1)])
def test_renaming_or_removing_a_line_leaves_the_idea_whole(new, notes):
    turn = Talk().edit("theme: hiking", new)
    assert (turn.idea, len(turn.notes)) == ("an app icon for hiking", notes)


def test_generate_now_adds_nothing_that_the_list_did_not_show():
    talk = Talk(assume_at=0.5)
    for _ in range(3):
        shown, session = talk.turn.requirements, talk.session
        assert talk.move(generate=True).requirements == shown
        talk.session = session
        talk.move()
        talk.pick()


def test_a_feature_that_release_0_2_skipped_stays_skipped():
    turn = {"prompt": "a", "idea": "a", "skipped": ["accessorie", "lighting", "hat color"]}
    [read] = read_session(json.dumps({"turns": [turn]})).turns
    assert {key_of(name) for name in ("Accessories", "lighting", "hat colours")} == read.closed
