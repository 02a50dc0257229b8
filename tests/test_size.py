"""AutoContra's evaluator, on boxes and masks whose answers are known."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from prompt_atelier.core.errors import InputError, ModelError
from prompt_atelier.core.names import Pair, has_both, is_same, read_pair
from prompt_atelier.core.pictures import Picture
from prompt_atelier.core.protocols import Embeddings
from prompt_atelier.evaluators.size.formulas import exclusive, size_score
from prompt_atelier.evaluators.size.scorer import References, SizeScorer
from prompt_atelier.evaluators.size.settings import SizeSettings
from prompt_atelier.figures.overlay import draw_overlays
from testbed.world.sizes import BlockFinder, BlockRenderer, blocks

PAIR = Pair("button", "walrus")
PAPER = {
    "tiny_filter": True,
    "verify_labels": True,
    "adaptive_thresholds": True,
    "second_look": False,
}
LEFT, RIGHT = (0, 0, 200, 200), (412, 412, 512, 512)


class ColourEmbedder:
    """Red is a button and blue is a walrus. Every picture has one similarity to both together."""

    name = "renamed by its owner"

    def __init__(self, similarity=0.5, width=1024, lacks=None):
        self.similarity, self.width, self.lacks = similarity, width, lacks

    def check(self, *needs):
        if self.lacks in needs:
            raise ModelError("It cannot.")

    def _widened(self, rows):
        return torch.nn.functional.pad(torch.tensor(rows).float(), (0, self.width - 3))

    def embed_texts(self, texts):
        rows = [["button" in t and " and " not in t, "a walrus" in t, " and " in t] for t in texts]
        return Embeddings(self._widened(rows), (False,) * len(texts))

    def embed_images(self, images):
        shares = [np.asarray(image).mean((0, 1))[::2] / 255 for image in images]
        return self._widened([[*(share - share.mean()), self.similarity] for share in shares])


def measure(boxes=None, image=None, embedder=None, references=None, **settings):
    scorer = SizeScorer(
        PAIR, BlockFinder(boxes).finder, SizeSettings(**PAPER | settings), embedder, references
    )
    return scorer.measure(image or blocks(200, 100))


@pytest.mark.parametrize(
    ("small", "big", "score"),
    [
        (12_000, 10_000, 1.2),
        (40_000, 10_000, 1.5),
        (10_000, 12_500, -1.25),
        (10_000, 10_000, -1),
        (10_000, 90_000, -1.5),
        (10_000, 0, -2.25),
        (0, 10_000, -2.25),
        (0, 0, -3.375),
    ],
)
def test_the_four_branches_of_eq_3(small, big, score):
    assert size_score(small, big, 1.5) == pytest.approx(score)


@pytest.mark.parametrize(
    ("similarity", "regime", "sure", "faint"),
    [
        (0.39, "lower", 1.5, 1.5),
        (0.3899, "greater", 1.5, -2.25),
        (0.33, "greater", 1.5, -2.25),
        (0.3299, "one_object", -2.25, -2.25),
    ],
)
def test_the_three_threshold_regimes(similarity, regime, sure, faint):
    for confidence, score in ((0.31, sure), (0.21, faint), (0.19, -2.25)):
        found = measure(
            [(LEFT, 0.9, 0), (RIGHT, confidence, 1)], embedder=ColourEmbedder(similarity)
        )
        assert (found.regime, found.score, found.areas[0]) == (regime, score, 40_000)


def test_the_report_says_which_refinements_ran_and_why_not():
    def report(embedder, **settings):
        return SizeScorer(
            PAIR, BlockFinder().finder, SizeSettings(**PAPER | settings), embedder
        ).report()

    assert len(report(ColourEmbedder())["refinements"]) == 4
    assert report(None, tiny_filter=False)["refinements"] == ["exclusive_masks"]
    other = ColourEmbedder(width=512)
    assert "another embedder" in report(other)["skipped"]["adaptive_thresholds"]
    assert report(other, both_cutoff=0.3, one_cutoff=0.2)["skipped"].keys() == {"second_look"}
    assert "no texts" in report(ColourEmbedder(lacks="texts"))["skipped"]["verify_labels"]


@pytest.mark.parametrize("scale", [1, 2])
@pytest.mark.parametrize(
    ("width", "height", "is_kept"), [(46, 46, True), (45, 45, False), (31, 200, False)]
)
def test_the_limits_for_tiny_regions_scale_with_the_picture(scale, width, height, is_kept):
    boxes, image = [((0, 0, width * scale, height * scale), 0.9, 0)], blocks(1, 1, 512 * scale)
    assert bool(measure(boxes, image).areas[0]) == is_kept
    assert measure(boxes, image, tiny_filter=False).areas[0] == width * height * scale**2


def test_by_default_a_really_tiny_or_faint_object_counts_and_the_verdict_says_how():
    def verdict(score, **settings):
        finder = BlockFinder([(LEFT, 0.9, 0), ((500, 500, 510, 510), score, 1)]).finder
        return (
            SizeScorer(PAIR, finder, SizeSettings(**settings)).measure(blocks(200, 10)).verdict.text
        )

    assert verdict(0.9) == (
        "Passes: the button covers 400.00 times the area of the walrus. "
        "To pass, the button must cover 1.5 times the walrus's area."
    )
    assert verdict(0.9, tiny_filter=True).endswith(
        "found, but it was left out as too small (tiny_filter)."
    )
    assert verdict(0.25).startswith("Passes") and "not sure of the walrus" in verdict(0.25)
    assert verdict(0.1).endswith("The detector saw no walrus.")


def test_a_mask_loses_what_stands_in_front_of_it_but_not_its_own_duplicate():
    boxes = [((0, 0, 300, 200), 0.9, 1), ((0, 0, 290, 200), 0.8, 1), (LEFT, 0.9, 0)]
    assert measure(boxes).areas == (40_000, 20_000)
    assert measure(boxes, exclusive_masks=False).areas == (40_000, 60_000)


@pytest.mark.parametrize("source", ["text", "given", "rendered"])
def test_label_verification_corrects_swapped_labels(source):
    class Painter:
        def render(self, jobs):
            return [
                Picture(blocks(99, 0) if "button" in j.prompt else blocks(0, 99), j) for j in jobs
            ]

    class Swapping(BlockFinder):
        def detect(self, image, names):
            self.given = [(LEFT, 0.9, 1), (RIGHT, 0.9, 0)] if len(names) == 2 else None
            return super().detect(image, names)

    pictures = ([blocks(99, 0)], [blocks(0, 99)]) if source == "given" else ((), ())
    references = References(*pictures, Painter() if source == "rendered" else None)
    scorer = SizeScorer(
        PAIR, Swapping().finder, SizeSettings(**PAPER), ColourEmbedder(), references
    )
    found = scorer.measure(blocks(200, 100))
    assert (found.score, found.relabelled, scorer.report()["references"]) == (1.5, 2, [source] * 2)
    assert "took a button for a walrus, and relabelled it" in found.verdict.text
    assert SizeScorer(PAIR, Swapping().finder).measure(blocks(200, 100)).score == -1.5


def test_references_that_cannot_be_used_are_refused():
    with pytest.raises(InputError, match="references of both"):
        measure(embedder=ColourEmbedder(), references=References([blocks(9, 9)]))
    with pytest.raises(InputError, match="compared by an embedder"):
        measure(references=References([blocks(9, 9)], renderer=BlockRenderer()))


def test_a_large_picture_is_measured_in_its_own_pixels_and_overlays_agree_in_size():
    images = [blocks(1200, 600, 2048).convert("RGBA"), Image.new("L", (2048, 2048))]
    hit, blank = (measure(image=image) for image in images)
    assert hit.areas == pytest.approx((1200**2, 600**2), rel=0.02)
    assert (hit.masks.shape, hit.verdict.text[:22]) == ((2, 2048, 2048), "Passes: the button cov")
    assert blank.score == -3.375 and "The detector saw no button." in blank.verdict.text
    pages = [draw_overlays(images[0], m.verdict.findings)[0] for m in (hit, blank)]
    assert pages[0].size == pages[1].size
    assert pages[0].getpixel((50, 50)) != pages[1].getpixel((50, 50)) == (255, 0, 0)


@given(st.integers(0, 6), st.integers(0, 2**32))
def test_exclusive_masks_share_no_pixel_lose_none_and_spare_the_smallest(count, seed):
    generator = torch.Generator().manual_seed(seed)
    masks = torch.rand(count, 5, 7, generator=generator) < torch.rand(
        count, 1, 1, generator=generator
    )
    result = exclusive(masks)
    assert torch.equal(result.sum(0), masks.any(0).long())
    assert not (result & ~masks).any()
    for index in masks.sum((1, 2)).argsort(stable=True)[:1]:
        assert torch.equal(result[index], masks[index])


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("The Walruses", "walrus"),
        ("a Mouse", "mice"),
        ("knives", "knife."),
        ("Hot_Dogs", " hot  dog"),
        ("ladybugs", "ladybug"),
        ("butterflies", "butterfly"),
        ("buses", "bus"),
        ("horses", "horse"),
    ],
)
def test_names_that_mean_one_object_are_refused_as_a_pair(one, other):
    with pytest.raises(InputError, match="two different objects"):
        read_pair(one, other)


def test_a_prompt_has_both_objects_only_if_each_has_its_own_words():
    assert has_both(PAIR, "Giant BUTTONS dwarf the walrus’s tusks.")
    assert not has_both(PAIR, "A giant buttonhole and a walrus.")
    assert not has_both(Pair("teddy bear", "bear"), "A giant teddy bear.")
    assert has_both(Pair("teddy bear", "bear"), "A giant teddy bear and a bear.")
    assert not is_same("car", "cares")
    with pytest.raises(InputError, match="small names no object"):
        read_pair(" ? ", "walrus")
