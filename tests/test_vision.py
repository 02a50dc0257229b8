"""Real DETR and SAM, and Grounding DINO's two implementations with random weights."""

import re
import warnings

import pytest
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file
from torchvision.ops import box_convert

from prompt_atelier.backends.standalone import StandaloneRuntime
from prompt_atelier.backends.store import find_model
from prompt_atelier.backends.vision import load_detector, load_segmenter
from prompt_atelier.backends.vision.original_dino import TEXT_MODEL, build_model
from prompt_atelier.backends.vision.sam_attention import attend
from prompt_atelier.core.errors import InputError, ModelError
from prompt_atelier.core.names import read_pair
from prompt_atelier.core.presets import SMALL
from prompt_atelier.evaluators.finder import Finder
from prompt_atelier.evaluators.size.scorer import SizeScorer
from testbed.tiny_models import save_bert, save_grounding_dino
from testbed.world.sizes import street

PICTURE = street(140, 70)
# From transformers' names for SAM's weights to those in the authors' files.
SAM_NAMES = [
    (r"^vision_encoder\.layers\.(\d+)\.layer_norm", r"image_encoder.blocks.\1.norm"),
    (r"^vision_encoder\.layers", "image_encoder.blocks"),
    (r"^vision_encoder", "image_encoder"),
    (r"patch_embed\.projection", "patch_embed.proj"),
    *(
        (rf"neck\.{n}", f"neck.{i}")
        for i, n in enumerate(["conv1", "layer_norm1", "conv2", "layer_norm2"])
    ),
    *(
        (rf"mask_embed\.{n}", f"mask_downscaling.{i}")
        for i, n in [
            (0, "conv1"),
            (1, "layer_norm1"),
            (3, "conv2"),
            (4, "layer_norm2"),
            (6, "conv3"),
        ]
    ),
    *(
        (f"upscale_{n}", f"output_upscaling.{i}")
        for i, n in [(0, "conv1"), (1, "layer_norm"), (3, "conv2")]
    ),
    (r"((?:_mlps\.\d|_head)\.layers)\.0", r"\1.1"),
    (r"proj_in", "layers.0"),
    (r"proj_out", "layers.2"),
    (r"layer_norm", "norm"),
    (r"\.point_embed\.", ".point_embeddings."),
    (r".*positional_embedding", "prompt_encoder.pe_layer.positional_encoding_gaussian_matrix"),
]


@pytest.fixture(scope="module")
def finder(runtime):
    return Finder(load_detector(SMALL.detector, runtime), load_segmenter(SMALL.segmenter, runtime))


def test_real_models_measure_drawn_objects_and_sam_encodes_a_picture_at_most_once(
    finder, monkeypatch
):
    encode, encoded = finder.segmenter._encode, []
    monkeypatch.setattr(
        finder.segmenter, "_encode", lambda pixels: encoded.append(1) or encode(pixels)
    )
    scorer = SizeScorer(read_pair("The red STOP signs", "a clock"), finder)
    assert scorer.measure(Image.new("RGB", (300, 200), "white")).score == -3.375
    assert not encoded
    found = scorer.measure(PICTURE)
    assert found.areas == pytest.approx((2.83 * 140**2, 3.14 * 70**2), rel=0.15)
    assert found.passed
    assert SizeScorer(read_pair("clock", "stop sign"), finder).measure(PICTURE).score == -1.5
    assert len(encoded) == 1


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (("button", "bus"), "not know 'button'.*Grounding DINO"),
        (("hat", "bus"), "not know 'hat'"),
        (("sofa", "couch"), "both 'couch'"),
    ],
)
def test_detr_refuses_names_that_it_cannot_know_or_tell_apart(finder, names, message):
    finder.detector.check(["hot dogs", "dog"])
    with pytest.raises(InputError, match=message):
        finder.detector.check(names)


@pytest.mark.parametrize("side", [14, 30])
def test_our_attention_for_sam_equals_the_librarys(side):
    from segment_anything.modeling.image_encoder import Attention

    torch.manual_seed(0)
    layer = Attention(16, 2, use_rel_pos=True, input_size=(side, side)).requires_grad_(False)
    layer.rel_pos_h.normal_(), layer.rel_pos_w.normal_()
    states = torch.randn(5, side, side, 16)
    torch.testing.assert_close(attend(layer, states, 2), layer(states), atol=1e-5, rtol=0)


def test_sams_weights_in_the_authors_format_give_the_same_masks(finder, runtime, tmp_path):
    weights = {}
    for name, weight in load_file(
        find_model(SMALL.segmenter, runtime) / "model.safetensors"
    ).items():
        for pattern, replacement in SAM_NAMES:
            name = re.sub(pattern, replacement, name)
        weights[name] = weight
    (tmp_path / "sams").mkdir()
    torch.save(weights, tmp_path / "sams/sam_vit_b.pth")
    original = load_segmenter("sam_vit_b.pth", StandaloneRuntime([tmp_path / "atelier"]))
    boxes = torch.tensor([[40.0, 70, 300, 330], [400, 130, 540, 270]])
    ours, theirs = (sam.segment(PICTURE, boxes) for sam in (finder.segmenter, original))
    assert (ours & theirs).sum() / (ours | theirs).sum() > 0.99


def test_grounding_dino_gives_what_its_own_processor_does(tmp_path):
    model = save_grounding_dino(tmp_path / "dino")
    detector = load_detector("dino", StandaloneRuntime([tmp_path]))
    found = detector.detect(PICTURE, ["St. Owl", "ox"])
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path / "dino")
    processor = transformers.GroundingDinoProcessor(
        transformers.GroundingDinoImageProcessor(), tokenizer
    )
    with torch.no_grad():
        output = model(**processor(PICTURE, "st owl. ox.", return_tensors="pt"))
    chances = output.logits[0].sigmoid()
    boxes = box_convert(output.pred_boxes[0], "cxcywh", "xyxy").clamp(0, 1) * torch.tensor(
        PICTURE.size * 2
    )
    torch.testing.assert_close(found.boxes, boxes, atol=0.5, rtol=0)
    peaks = torch.stack([chances[:, 1:6].amax(-1), chances[:, 7:9].amax(-1)], -1)
    is_named = found.name_scores > 0
    torch.testing.assert_close(found.name_scores[is_named], peaks[is_named], atol=0.01, rtol=0)
    with pytest.raises(InputError, match="in English"):
        detector.check(["海象", "ox"])


def test_the_authors_grounding_dino_runs_and_nothing_global_changes(tmp_path):
    with warnings.catch_warnings():
        from groundingdino.models.GroundingDINO import groundingdino as package

    before = dict(vars(package)), dict(vars(transformers.BertModel))
    save_bert(tmp_path / TEXT_MODEL)
    model = build_model("GroundingDINO_SwinT_OGC", tmp_path / TEXT_MODEL)
    (tmp_path / "grounding-dino").mkdir()
    saved = {f"module.{name}": weight for name, weight in model.state_dict().items()}
    torch.save({"model": saved}, tmp_path / "grounding-dino/swint.pth")
    detector = load_detector("swint.pth", StandaloneRuntime([tmp_path]))
    found = detector.detect(PICTURE.resize((600, 100)), ["owl", "ox"])
    assert found.name_scores.shape == (900, 2) and found.boxes.isfinite().all()
    assert before == (dict(vars(package)), dict(vars(transformers.BertModel)))

    plain = transformers.BertModel(model.bert.config, add_pooling_layer=False).eval()
    plain.load_state_dict(model.bert.state_dict())
    phrases, apart = torch.tensor([[5, 6, 7], [8, 9, 10]]), torch.block_diag(*torch.ones(2, 3, 3))
    joined = model.bert(
        apart[None].bool(), input_ids=phrases.view(1, 6), position_ids=torch.arange(6)[None] % 3
    )
    torch.testing.assert_close(
        joined["last_hidden_state"].view(2, 3, -1), plain(phrases)[0], atol=1e-5, rtol=0
    )


class Hostile:
    def __reduce__(self):
        return print, ("ran",)


def test_a_pth_file_that_is_absent_wrong_or_holds_code_is_refused(tmp_path, capsys):
    (tmp_path / "sams").mkdir()
    torch.save({"weights": Hostile()}, tmp_path / "sams/hostile.pth")
    torch.save({}, tmp_path / "sams/empty.pth")
    torch.save({}, tmp_path / "outside.pth")
    for name, message in (
        ("absent.pth", "is not in .*sams"),
        ("../outside.pth", "is not in .*sams"),
        ("empty.pth", "not the first SAM"),
        ("hostile.pth", "cannot serve as the segmenter"),
    ):
        with pytest.raises(ModelError, match=message):
            load_segmenter(name, StandaloneRuntime([tmp_path]))
    assert "ran" not in capsys.readouterr().out
