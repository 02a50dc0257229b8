import json

import pytest
import torch
import transformers
from PIL import Image

from prompt_atelier.backends.embedder import load_embedder
from prompt_atelier.backends.standalone import StandaloneRuntime
from prompt_atelier.backends.tagger import TransformersTagger
from prompt_atelier.core.errors import ModelError
from prompt_atelier.core.presets import SMALL
from testbed.tiny_models import save_bert, save_long_clip


def test_the_sentence_encoder_ranks_by_meaning_and_reports_a_cut(embedder):
    texts = ["a ship in a storm", "a boat on a wild sea", "tax forms", "word " * 600]
    embedded = embedder.embed_texts(texts)
    near, far = embedded.vectors[1:3] @ embedded.vectors[0]
    assert near > far + 0.3
    assert embedded.truncated == (False, False, False, True)
    torch.testing.assert_close(embedder.embed_texts(texts[:1]).vectors[0], embedded.vectors[0])


def test_long_clip_reads_248_tokens(tmp_path):
    model, tokenizer = save_long_clip(tmp_path / "long-clip")
    texts = ["a " * 150 + "fox", "a " * 150 + "owl", "a " * 300]
    embedded = load_embedder("long-clip", StandaloneRuntime([tmp_path])).embed_texts(texts)
    assert embedded.truncated == (False, False, True)
    assert not torch.allclose(embedded.vectors[0], embedded.vectors[1], atol=1e-3)
    whole = model(
        **tokenizer(texts[:2], return_tensors="pt"), pixel_values=torch.zeros(1, 3, 28, 28)
    )
    torch.testing.assert_close(embedded.vectors[:2], whole.text_embeds, atol=1e-4, rtol=0)


def test_lines_get_their_emotion_and_entities(tagger):
    sad, glad, long = tagger.tag(
        ["all is grief and ruin", "Mary laughs with joy in Paris", "a " * 600]
    )
    assert (sad.emotion, dict(sad.entities), sad.truncated) == ("negative", {}, False)
    assert (glad.emotion, set(glad.entities)) == ("positive", {"PER", "LOC"})
    assert long.truncated


def test_swapped_models_are_named(runtime):
    with pytest.raises(ModelError, match=r"emotion model: it is a BertForTokenClassification"):
        TransformersTagger(SMALL.entity_model, SMALL.emotion_model, runtime)
    with pytest.raises(ModelError, match="not a CLIP model, a DINO model or a sentence encoder"):
        load_embedder(SMALL.language_model, runtime)


def test_damaged_weights_are_named(tmp_path):
    save_long_clip(tmp_path / "clip")
    weights = tmp_path / "clip" / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100])
    with pytest.raises(ModelError, match="delete the folder"):
        load_embedder("clip", StandaloneRuntime([tmp_path]))


def test_a_transformers_clip_embeds_pictures_as_the_whole_model_does(tmp_path):
    model, tokenizer = save_long_clip(tmp_path / "clip")
    picture = Image.new("RGB", (40, 30), "red")
    pixels = transformers.AutoImageProcessor.from_pretrained(tmp_path / "clip")(
        picture, return_tensors="pt"
    )
    whole = model(**tokenizer(["a"], return_tensors="pt"), **pixels).image_embeds
    ours = load_embedder("clip", StandaloneRuntime([tmp_path])).embed_images([picture])
    assert (ours @ whole.T).item() > 0.999


def test_dinov2_ranks_pictures_and_each_encoder_names_what_it_lacks(runtime, embedder):
    dino, stripes = load_embedder(SMALL.image_embedder, runtime), Image.linear_gradient("L")
    vectors = dino.embed_images(
        [stripes, stripes.resize((200, 220)), Image.effect_noise((99, 99), 80)]
    )
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2] + 0.2
    with pytest.raises(ModelError, match="reads no text"):
        dino.embed_texts(["a fox"])
    with pytest.raises(ModelError, match="cannot see pictures"):
        embedder.embed_images([stripes])


@pytest.mark.parametrize(
    "change",
    [
        {"_attn_implementation_internal": "someone/kernel"},
        {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}},
    ],
)
def test_a_model_that_brings_code_is_refused(tmp_path, change):
    save_bert(tmp_path / "model")
    (tmp_path / "model/own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = tmp_path / "model/config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(ModelError, match="code"):
        load_embedder("model", StandaloneRuntime([tmp_path]))
    assert not (tmp_path / "ran").exists()
