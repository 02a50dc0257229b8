import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file

from prompt_atelier.core.errors import InputError
from prompt_atelier.methods.poet.invert import invert_prompt
from prompt_atelier.methods.poet.search import TokenSearch
from prompt_atelier.methods.poet.settings import InversionSettings
from prompt_atelier.methods.poet.vocabulary import allowed_tokens, starting_tokens
from testbed.fakes import Cancelled
from testbed.pez import encode_padded, pez_steps
from testbed.samples import WORLD_CLIP
from testbed.world.scenes import WorldRenderer, load_clip

PICTURES = WorldRenderer({}).images("a blue star in the desert", range(10))


@pytest.fixture(scope="module")
def tower(clip):
    with clip.token_tower(full_precision=True) as tower:
        return tower


def invert(clip, prompt="a star", blocked="", seed=0, pictures=PICTURES, **settings):
    settings = InversionSettings(**{"search_steps": 50, "restarts": 2} | settings)
    return invert_prompt(pictures, prompt, clip, settings, blocked, seed)


def test_text_vectors_equal_open_clips_own_and_a_cut_is_reported(clip):
    texts = ["a red star", "", "a huge dotted flower in the snow", "star " * 100]
    embedded = clip.embed_texts(texts)
    tokens = clip._tokenizer(texts).to(clip._runtime.device)
    torch.testing.assert_close(
        embedded.vectors, clip._model.encode_text(tokens, normalize=True).cpu()
    )
    assert embedded.truncated == (False, False, False, True)


def test_every_weight_is_the_files(clip):
    saved = load_file(WORLD_CLIP / "open_clip_model.safetensors")
    for name, weight in clip._model.named_parameters():
        assert torch.equal(weight.cpu(), saved[name].float()), name


def test_the_float32_gradient_equals_that_of_the_77_token_loop(clip):
    with clip.token_tower(full_precision=True) as tower:
        target = clip.embed_images(PICTURES[:2]).mean(0).to(tower.embeddings.device)
        prompt = tower.embeddings[1000:1015].clone().requires_grad_()
        [ours] = torch.autograd.grad(tower.encode(prompt[None])[0] @ target, prompt)
        [plain] = torch.autograd.grad(encode_padded(clip._model, prompt) @ target, prompt)
    assert (ours - plain).norm() < 1e-5 * plain.norm()


@given(st.lists(st.lists(st.integers(1000, 1002), min_size=4, max_size=4), min_size=1, max_size=5))
def test_reading_shared_starts_once_changes_no_vector(tower, prompts):
    tokens = torch.tensor(prompts, device=tower.embeddings.device)
    embedded, shared = tower.embeddings[tokens], (tokens == tokens[0]).cumprod(1).sum(1)
    torch.testing.assert_close(tower.encode(embedded, shared), tower.encode(embedded))


def test_every_restart_takes_the_steps_of_the_plain_loop(clip):
    # With two pictures, each step looks at both, so no random draw differs.
    images, start = clip.embed_images(PICTURES[:2]), list(range(1000, 1015))
    with clip.token_tower(full_precision=True) as tower:
        everything = allowed_tokens(tower, "all_tokens", "")
        search = TokenSearch(tower, images, start, everything, InversionSettings(restarts=3), 0)
        plain = pez_steps(clip._model, search.images, start, 0)
        for _ in range(8):
            search.step()
        score, tokens = max((next(plain) for _ in range(8)), key=lambda step: step[0])
    assert search.best_tokens.tolist() == [tokens.tolist()] * 3 != [start] * 3
    assert search.best_scores.tolist() == pytest.approx([score] * 3, abs=1e-5)


def test_it_names_what_the_pictures_share_even_when_loaded_in_inference_mode():
    with torch.inference_mode():
        clip = load_clip()
        found = invert(clip)
    assert {"blue", "desert", "star"} == set(found.traits[:3])


def test_a_words_contribution_is_what_the_score_loses_without_it(clip):
    found = invert(clip, polish=False)
    strongest = found.words[0]
    rest = " ".join(word for word in found.prompt.split() if word != strongest.word)
    scores = clip.embed_texts([found.prompt, rest]).vectors @ clip.embed_images(PICTURES).mean(0)
    assert scores.tolist() == pytest.approx(
        [found.score, found.score - strongest.contribution], abs=1e-3
    )


def test_blocked_words_are_never_named_not_even_from_the_prompt(clip):
    found = invert(clip, blocked="Stars, BLUE")
    assert not {"star", "stars", "blue"} & {*found.prompt.split(), *(w.word for w in found.words)}


def test_the_default_vocabulary_holds_whole_words_alone(clip):
    with clip.token_tower(False) as tower:
        spelled = {tower.spellings[token] for token in allowed_tokens(tower, "words", "")}
    assert {"beard ", "apostle ", "red "} <= spelled
    assert not {"tion ", "ing ", "beard", "photooftheday ", "! "} & spelled


def test_a_long_prompt_loses_function_words_first_and_then_its_end(clip):
    with clip.token_tower(False) as tower:
        assert starting_tokens(tower, "a red star", 3) == (tower.tokenize("a red star"), False)
        cut = starting_tokens(tower, "a red star, in the snow at night", 3)
        assert cut == (tower.tokenize("red star snow"), True)


def test_the_seed_decides_and_global_randomness_is_untouched(clip):
    state = torch.get_rng_state()
    assert invert(clip, seed=2**64 - 1) == invert(clip, seed=2**64 - 1) != invert(clip, seed=1)
    assert torch.equal(state, torch.get_rng_state())


def test_the_search_stops_on_a_plateau_unless_told_not_to(clip):
    settings = {"search_steps": 400, "restarts": 1, "polish": False}
    assert invert(clip, patience=25, **settings).steps < 400
    assert invert(clip, patience=0, **settings).steps == 400


def test_cancel_passes_through_and_leaves_the_modes_as_they_were(clip):
    def cancel(task, done, total):
        raise Cancelled

    with torch.inference_mode():
        with pytest.raises(Cancelled):
            invert_prompt(PICTURES, "", clip, progress=cancel)
        assert torch.is_inference_mode_enabled()


def test_transparent_parts_count_as_white(clip):
    clear, white = PICTURES[0].convert("RGBA"), PICTURES[0].copy()
    clear.paste((255, 0, 0, 0), (0, 0, 32, 64))
    white.paste("white", (0, 0, 32, 64))
    assert torch.equal(*clip.embed_images([clear, white]))


@pytest.mark.parametrize(("count", "message"), [(0, "no pictures"), (257, "limit is 256")])
def test_too_few_or_too_many_pictures_are_refused(clip, count, message):
    with pytest.raises(InputError, match=message):
        invert(clip, pictures=PICTURES[:1] * count)
