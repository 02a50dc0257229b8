from dataclasses import replace

import numpy as np
import pytest
import torch

from prompt_atelier.attention.consistent import sample_tokens
from prompt_atelier.attention.settings import AttentionSettings
from prompt_atelier.backends.diffusers_renderer import DiffusersRenderer
from prompt_atelier.core.errors import InputError, ModelError
from prompt_atelier.core.pictures import RenderJob, Sheet, images_of
from prompt_atelier.core.pruning import render_promising
from prompt_atelier.core.render_settings import RenderSettings
from testbed.stage.captions import USUAL_LOOK
from testbed.stage.world import Figure, picture
from testbed.tiny_models import save_pipeline

PROMPTS = ["a fox", "an owl", "a long road " * 12]
SETTINGS = RenderSettings(steps=5, width=96, height=64, negative="blur")


@pytest.fixture(scope="module", params=["SD15", "SDXL"])
def renderer(request, runtime, tmp_path_factory):
    folder = save_pipeline(tmp_path_factory.mktemp("pipeline"), request.param)
    return DiffusersRenderer(str(folder), SETTINGS, runtime)


def render(renderer, prompts=PROMPTS):
    return pixels(renderer, list(map(RenderJob, prompts, range(len(prompts)))))


def pixels(renderer, jobs):
    return np.stack(images_of(renderer.render(jobs))).astype(int)


def story():
    """Each job borrows from all before it."""
    jobs = []
    for seed, prompt in enumerate(PROMPTS):
        jobs.append(RenderJob(prompt, seed, tuple(jobs)))
    return jobs


def patched(renderer, **settings):
    renderer.attention = AttentionSettings(**settings)
    return pixels(renderer, story())


def test_the_patch_equals_the_equations_on_diffusers_own_attention(renderer):
    def plain(layer, hidden_states, **options):
        step = renderer.pipeline.scheduler.step_index or 0
        rows = []
        for images in hidden_states.split(3):
            for i, own in enumerate(images):
                others = [j for j in range(i) if step > 1]
                s = [images[j][sample_tokens(0, step, j, len(own), 0.5)] for j in others]
                stock = next(iter(processors.values()))
                rows.append(stock(layer, own[None], torch.cat([own, *s])[None]))
        return torch.cat(rows)

    unet, ours = renderer.pipeline.unet, patched(renderer, start=0.4)
    processors = unet.attn_processors
    up = {name: plain for name in processors if name.startswith("up") and "attn1" in name}
    unet.set_attn_processor(processors | up)
    try:
        expected = np.stack(renderer._render_together(story())).astype(int)
    finally:
        unet.set_attn_processor(processors)
    assert np.abs(ours - expected).mean() < np.abs(ours - render(renderer)).mean() / 10


def test_rate_0_is_the_plain_model_and_the_patch_leaves_nothing_behind(renderer):
    before = render(renderer)
    assert np.abs(patched(renderer, rate=0) - before).max() <= 1  # Other batches round otherwise.
    assert np.abs(patched(renderer) - before).max() > 1
    assert np.array_equal(render(renderer), before)


def test_a_short_prompt_renders_as_in_the_stock_pipeline(renderer):
    stock = renderer.pipeline(
        "a fox",
        negative_prompt="blur",
        width=96,
        height=64,
        num_inference_steps=SETTINGS.steps,
        guidance_scale=SETTINGS.cfg,
        generator=torch.Generator().manual_seed(0),
    )
    assert np.abs(render(renderer)[0] - np.array(stock.images[0])).mean() < 0.5


def test_the_end_of_a_long_prompt_counts(renderer):
    fox, owl = (render(renderer, ["a " * 150 + end]) for end in ("fox", "owl"))
    assert not np.array_equal(fox, owl)


def test_a_folder_without_a_model_is_named(runtime, tmp_path):
    with pytest.raises(ModelError, match="diffusers layout"):
        DiffusersRenderer(str(tmp_path), SETTINGS, runtime)


def test_a_job_gives_the_same_picture_alone_and_in_its_story(renderer):
    assert np.abs(patched(renderer)[1] - pixels(renderer, story()[1:2])[0]).max() <= 1


def test_a_panel_follows_its_sheet_alone_or_in_any_batch(renderer, tmp_path):
    def last_estimates(jobs):
        """Random weights leave too little of it to show in pixels."""
        seen = []
        with renderer.pipeline.unet.register_forward_hook(lambda *call: seen.append(call[2][0])):
            renderer.render(jobs)
        return seen[-1][-1]

    picture([Figure("fox", USUAL_LOOK["fox"], "huge", 3, 2)], "plain").save(tmp_path / "fox.png")
    job = RenderJob("a fox", 1, sheets=(Sheet("fox", "a fox", tmp_path / "fox.png"),))
    alone, together = last_estimates([job]), last_estimates([replace(job, seed=2), job])
    plain = last_estimates([replace(job, sheets=())])
    assert (alone - plain).abs().max() > 10 * (alone - together).abs().max()


def test_a_sketch_takes_six_steps_and_leaves_the_renderer_as_it_was(renderer, runtime):
    slow = DiffusersRenderer(renderer.name, SETTINGS.model_copy(update={"steps": 16}), runtime)
    jobs, calls = [RenderJob("a fox", 0), RenderJob("an owl", 1)], []
    alone = pixels(slow, jobs[1:])
    slow.pipeline.unet.register_forward_hook(lambda *_: calls.append(1))
    sketch, finished = render_promising(jobs, slow, lambda sketches: [1])
    assert (sketch.is_sketch, finished.is_sketch, len(calls)) == (True, False, 6 + 16)
    assert (np.array(finished.image) == alone[0]).all()
    with pytest.raises(InputError, match="saves nothing at 5 steps"):
        renderer.for_sketches()
