"""Every back end, the search, the judges and the attention, against float32 on the CPU."""

from typing import Literal

import numpy as np
import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention

from prompt_atelier.attention.consistent import Layout, SharedStep
from prompt_atelier.attention.plan import plan_sources
from prompt_atelier.backends.diffusers_renderer import DiffusersRenderer
from prompt_atelier.backends.embedder import load_embedder
from prompt_atelier.backends.local_model import LocalModel
from prompt_atelier.backends.prompt_model import TrainedModel
from prompt_atelier.backends.tagger import TransformersTagger
from prompt_atelier.backends.vision import load_detector, load_segmenter
from prompt_atelier.core.ask import Question, asking
from prompt_atelier.core.images import as_jpeg
from prompt_atelier.core.names import Pair
from prompt_atelier.core.pictures import RenderJob, images_of
from prompt_atelier.core.protocols import Message
from prompt_atelier.core.render_settings import RenderSettings
from prompt_atelier.core.replies import Form
from prompt_atelier.evaluators.finder import Finder
from prompt_atelier.evaluators.size.scorer import SizeScorer
from prompt_atelier.evaluators.size.settings import SizeSettings
from prompt_atelier.methods.poet.invert import invert_prompt
from prompt_atelier.methods.poet.replay import Replayed
from prompt_atelier.methods.poet.settings import InversionSettings
from testbed.world.sizes import street

PICTURES = [street(140, 70), street(60, 120)]
TEXTS = ["a fox", "an owl over a long road at night"]
PAIR = Pair("stop sign", "clock")


@pytest.fixture
def cuda(device):
    if device.type != "cuda":
        pytest.skip("CUDA graphs need CUDA.")
    return device


def test_the_device_refuses_what_a_gpu_does(device):
    if device.type == "cpu":
        pytest.skip("A CPU refuses neither.")
    there = torch.ones(3, device=device)
    with pytest.raises(RuntimeError, match="same device"):
        there + torch.ones(3)
    with pytest.raises(TypeError, match="numpy"):
        there.numpy()


def test_the_language_model_answers_in_batches_and_about_pictures(saved, runtime):
    class Bird(Form):
        size: Literal["small", "large"]
        flies: bool

    model = LocalModel(saved("language_model"), runtime)
    messages = [*(Message("user", t) for t in TEXTS), Message("user", "?", (as_jpeg(PICTURES[0]),))]
    with asking(model) as asker:
        birds = asker.ask([Question((each,), 0) for each in messages], Bird)
    assert (len(birds), asker.usage.calls) == (3, 3)
    assert model.location == f"on {runtime.device}"


@pytest.mark.parametrize("name", ["open_clip_model", "clip", "sentences"])
def test_text_vectors(saved, runtime, cpu, name):
    ours, plain = (load_embedder(saved(name), r).embed_texts(TEXTS).vectors for r in (runtime, cpu))
    assert (ours * plain).sum(-1).min() > 0.999


@pytest.mark.parametrize("name", ["open_clip_model", "clip", "dino"])
def test_picture_vectors(saved, runtime, cpu, name):
    ours, plain = (load_embedder(saved(name), r).embed_images(PICTURES) for r in (runtime, cpu))
    assert (ours * plain).sum(-1).min() > 0.99


def test_the_tagger(saved, runtime, cpu):
    names = saved("emotions"), saved("entities")
    ours, plain = (TransformersTagger(*names, r).tag(TEXTS) for r in (runtime, cpu))
    assert ours[1].emotions == pytest.approx(plain[1].emotions, abs=0.01)
    assert ours[1].entities == pytest.approx(plain[1].entities, abs=0.01)


def test_the_trained_models(saved, runtime, cpu):
    ours, plain = (TrainedModel(saved("ranker"), r) for r in (runtime, cpu))
    assert ours.score("a", TEXTS) == pytest.approx(plain.score("a", TEXTS), abs=0.02)
    ours.card = ours.card.model_copy(update={"max_length": 4})
    assert len(ours.sample("a", [1, 2], 1.0)) == 2


@pytest.mark.parametrize("name", ["detr", "grounding_dino"])
def test_the_detectors(saved, runtime, cpu, name):
    ours, plain = (
        load_detector(saved(name), r).detect(PICTURES[0], PAIR.names) for r in (runtime, cpu)
    )
    assert ours.boxes.is_cpu and ours.boxes.isfinite().all()
    assert abs(ours.box_scores.mean() - plain.box_scores.mean()) < 0.05


def test_the_size_judge_with_every_refinement(saved, runtime):
    finder = Finder(
        load_detector(saved("grounding_dino"), runtime), load_segmenter(saved("sam"), runtime)
    )
    masks = finder.segmenter.segment(PICTURES[0], torch.tensor([[40.0, 70, 300, 330]]))
    assert masks.is_cpu and masks.shape == (1, PICTURES[0].height, PICTURES[0].width)
    settings = SizeSettings(
        verify_labels=True, adaptive_thresholds=True, both_cutoff=-1, one_cutoff=-1
    )
    embedder = load_embedder(saved("open_clip_model"), runtime)
    found = SizeScorer(PAIR, finder, settings, embedder).measure(PICTURES[0])
    assert found.masks.is_cpu and found.regime == "lower" and found.verdict.text


def invert(saved, runtime, steps=8):
    embedder = load_embedder(saved("open_clip_model"), runtime)
    settings = InversionSettings(search_steps=steps, restarts=2, tokens=4)
    with torch.inference_mode():  # As in ComfyUI.
        return invert_prompt(PICTURES, "a sign", embedder, settings), embedder


def test_the_search_improves_on_its_start(saved, runtime):
    found, embedder = invert(saved, runtime)
    start = embedder.embed_texts(["a sign"]).vectors[0] @ embedder.embed_images(PICTURES).mean(0)
    assert found.score > start and found.steps == 8
    assert found.cuda_graph == ("replayed" if runtime.device.type == "cuda" else None)


def test_the_search_finds_the_same_without_cuda_graphs(saved, runtime, cuda):
    replayed, _ = invert(saved, runtime, 100)
    runtime.cuda_graphs = False
    plain, _ = invert(saved, runtime, 100)
    assert plain.cuda_graph == "not captured: switched off"
    assert plain.score == pytest.approx(replayed.score, abs=0.02)


def test_a_step_that_cannot_be_captured_runs_uncaptured(cuda):
    count = torch.zeros((), device=cuda)
    step = Replayed(lambda: count.add_(1).item(), cuda, may_capture=True)
    for _ in range(6):
        step()
    assert count.item() == 6 and step.outcome.startswith("not captured: ")
    assert torch.cuda.current_stream() == torch.cuda.default_stream()
    assert torch.rand(1, device=cuda) < 1


def test_the_attention(runtime):
    qkv = torch.randn(3, 6, 2, 40, 16, generator=torch.Generator().manual_seed(0))
    layout = Layout(range(8, 40), [range(n, 8) for n in (3, 8, 5)])

    def attend(qkv):
        shared = SharedStep(plan_sources([()] * 3, 2), range(3), 0.5, 7, 3)
        return shared.attend(*qkv, scaled_dot_product_attention, layout).float().cpu()

    ours = attend(qkv.to(runtime.device, runtime.fast_dtype(runtime.device)))
    torch.testing.assert_close(ours, attend(qkv), atol=0.05, rtol=0)


def test_the_renderer_with_and_without_the_attention(saved, folder, runtime):
    settings = RenderSettings(steps=2)
    renderer = DiffusersRenderer(str(folder / saved("pipeline")), settings, runtime)
    first, second = (RenderJob(text, 0) for text in TEXTS)
    jobs = [second, RenderJob(second.prompt, 0, (first,))]
    plain, shared = map(np.array, images_of(renderer.render(jobs)))
    assert plain.std() > 1 and not np.array_equal(plain, shared)
