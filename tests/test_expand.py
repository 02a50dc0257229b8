import json
from collections import Counter

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from prompt_atelier.backends.local_model import LocalModel
from prompt_atelier.core.errors import InputError, ReplyError
from prompt_atelier.core.pictures import RenderJob
from prompt_atelier.core.presets import SMALL
from prompt_atelier.evaluators.diversity import SetMeasures, measure_set
from prompt_atelier.methods.poet.candidates import plan_changes, read_brief, with_locks
from prompt_atelier.methods.poet.expand import Models, expand_prompt
from prompt_atelier.methods.poet.feedback import learn_preferences, numbered_picks
from prompt_atelier.methods.poet.instructions import Trait
from prompt_atelier.methods.poet.profile import Profile, read_profile
from prompt_atelier.methods.poet.select import divergence, filter_scores, select
from prompt_atelier.methods.poet.settings import ExpansionSettings, Feedback
from testbed.fakes import FakeModel
from testbed.world import writer
from testbed.world.scenes import WorldRenderer, asked_for

BIASES = {"colour": "red", "background": "snow", "pattern": "striped"}


def expand(clip, script=writer.script, settings=None, **brief):
    renderer, model = WorldRenderer(BIASES), FakeModel(script)
    first = renderer.images("a star", range(10))
    brief = read_brief("a star", **{"traits": "star, red, snow, striped"} | brief)
    return expand_prompt(brief, first, Models(model, clip, renderer), settings), model


def test_equations_3_and_4_on_values_worked_by_hand():
    images = torch.tensor([[1.0, 0], [0.6, 0.8]])
    original, inverted = torch.tensor([0.8, 0.6]), torch.tensor([0.0, 1])
    div = divergence(images, original, inverted)
    assert div.tolist() == pytest.approx([0.8, 0.16])
    prompts = torch.tensor([[0.0, 1], [1, 0]])
    assert filter_scores(div, prompts, original, 0.1).tolist() == pytest.approx([0.86, 0.24])
    assert measure_set(images, original) == SetMeasures(icad=0.4, closest_pair=0.4, fidelity=0.88)


@given(st.integers(1, 12), st.integers(1, 14), st.floats(0, 3), st.integers(0, 99))
def test_selection_is_distinct_grows_by_appending_and_is_the_top_without_spread(
    n, keep, spread, seed
):
    generator = torch.Generator().manual_seed(seed)
    scores = torch.rand(n, generator=generator)
    images = torch.nn.functional.normalize(torch.randn(n, 3, generator=generator), dim=1)
    chosen = select(scores, images, keep, spread)
    assert len(set(chosen)) == min(n, keep)
    assert select(scores, images, keep + 1, spread)[: len(chosen)] == chosen
    assert select(scores, images, keep, 0) == scores.argsort(descending=True)[:keep].tolist()


def test_the_pairwise_term_passes_over_a_near_duplicate():
    images = torch.tensor([[1.0, 0], [1, 0], [0.8, 0.6]])
    assert select(torch.tensor([0.5, 0.49, 0.45]), images, 2, ExpansionSettings().spread) == [0, 2]


def test_alternatives_come_up_evenly_and_the_artists_focus_always_changes():
    groups = ["subject"] * 5 + ["setting"]
    traits = [
        Trait(trait="x", group=group, alternatives=[f"{name}{k}" for k in "abc"])
        for name, group in zip("uvwxyz", groups, strict=True)
    ]
    counts = Counter(
        c for plan in plan_changes(traits, Profile(focus=("Settings",)), 24, 0) for c in plan
    )
    assert [counts[f"z{k}"] for k in "abc"] == [8, 8, 8]
    assert counts.total() == 24 * 4


def test_the_kept_set_differs_more_and_its_pictures_match_its_prompts(clip):
    result, model = expand(clip)
    assert [len(batch) for batch in model.batches] == [1, 24]
    assert result.after.icad > 2 * result.before.icad
    redrawn = WorldRenderer(BIASES).render([RenderJob(k.prompt, k.seed) for k in result.kept])
    assert redrawn == list(result.pictures)


def test_a_locked_trait_stays_in_every_prompt(clip):
    result, _ = expand(clip, locked="Red")
    assert {asked_for(k.prompt)["colour"] for k in result.kept + result.dropped} == {"red"}
    assert len({asked_for(k.prompt)["background"] for k in result.kept}) > 2


def test_the_profile_reaches_the_model_and_what_it_avoids_is_never_offered(clip):
    result, model = expand(clip, profile="Avoid: fogs, the night\nRated 6/7: a moon")
    assert all('[[6, "a moon"]]' in batch[0].messages[-1].text for batch in model.batches)
    assert not any("night" in k.prompt or "fog" in k.prompt for k in result.kept + result.dropped)


def test_a_model_that_repeats_the_prompt_is_an_error(clip):
    def parrot(request):
        return (
            json.dumps({"prompt": "A star."})
            if "Show" in request.messages[-1].text
            else writer.script(request)
        )

    with pytest.raises(ReplyError, match="only repeated the prompt"):
        expand(clip, parrot)


def test_a_requirement_that_the_prompt_meets_is_not_written_again():
    locks = read_brief("a goat", "", "style: woodcut\nbackground: white\nred goat").locks
    assert with_locks("A woodcut of a red goat on a white background.", locks).endswith(
        "background"
    )
    assert with_locks("A woodcut of a white goat in a red barn.", locks).endswith(
        "barn, background: white, red goat"
    )


def test_candidates_that_repeat_a_prompt_are_reported(clip):
    result, _ = expand(clip, settings=ExpansionSettings(candidates=40), traits="snow")
    assert "The 40 candidates hold only 5 different prompts" in result.report()["notes"][0]


def test_an_empty_prompt_is_refused():
    with pytest.raises(InputError, match="prompt is empty"):
        read_brief(" ... ")


def test_real_small_models_follow_the_forms_of_expansion_and_feedback(clip, runtime):
    renderer = WorldRenderer(BIASES)
    first = renderer.images("a star", range(3))
    models = Models(LocalModel(SMALL.language_model, runtime), clip, renderer)
    brief = read_brief("a star", "red, snow, striped")
    result = expand_prompt(brief, first, models, ExpansionSettings(candidates=4, keep=2))
    assert len(result.kept) == 2 and all(kept.changes for kept in result.kept)

    picks = numbered_picks(Feedback(most_liked=1, least_liked=2), result.pictures)
    seeing = LocalModel(SMALL.vision_language_model, runtime)
    learning = learn_preferences(Profile(), "a star", 4, picks, seeing)
    assert learning.usage.calls == 1
    assert read_profile(learning.profile.text()) == learning.profile


def test_a_requirement_is_locked_whole_and_for_its_own_feature():
    locked = "text: no letters, numbers or logos\r\nbackground color:white\nshadow direction: left"
    brief = read_brief("a goat", "white, shadow, peak", locked)
    assert brief.shared == "shadow, peak"
    assert with_locks("A white goat.", brief.locks) == (
        "A white goat, text: no letters, numbers or logos, background color: white, "
        "shadow direction: left"
    )
    traits = ["blue background", "white", "white hat", "long shadow"]
    covered = [any(lock.covers(trait) for lock in brief.locks) for trait in traits]
    assert covered == [True, True, False, False]
    assert read_brief("a goat", "", "fog, 16:9; style: ink").locked == ("fog", "16:9", "style: ink")
