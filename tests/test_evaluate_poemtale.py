import json
import random

import pytest

from prompt_atelier.evaluators.story import ShownPanel, measure_story
from testbed.chat_server import completion, storyteller
from testbed.samples import ORCHARD_FILE, WORLD_CLIP
from testbed.tiny_models import save_pipeline
from testbed.world.scenes import draw


def test_each_measure_prefers_the_story_that_it_should(clip):
    def measured(*colours, caption="a red star"):
        scene = {"shape": "star", "size": "huge", "background": "snow", "pattern": "plain"}
        images = [draw(scene | {"colour": colour}, random.Random(0)) for colour in colours]
        panels = [ShownPanel(each, "a red star", caption, "joy", ["red"]) for each in images]
        return measure_story("a red star in the snow", panels, clip)

    good, bad = measured("red", "red"), measured("green", "blue", caption="a green circle")
    for name in (
        "caption_agreement",
        "poem_alignment",
        "character_likeness",
        "character_consistency",
    ):
        assert good[name] > bad[name]
    assert good["character_consistency"] == pytest.approx(1, abs=1e-3)
    alone = measured("red")
    assert alone["character_likeness"] is alone["character_consistency"] is None


def test_table_2_has_a_row_for_each_approach(command, server, tmp_path):
    def script(body):
        is_caption = "Caption this" in json.dumps(body)
        return completion('{"caption": "A red star."}') if is_caption else storyteller(body)

    server.script = script
    (tmp_path / "cast.txt").write_text("the keeper: a red coat")
    flags = [
        f"--render={save_pipeline(tmp_path / 'sd', 'SD15')}",
        "--steps=2",
        "--panels=3",
        "--cast=cast.txt",
    ]
    flags += ["--llm=open:a", "--captioner=open:a", f"--models={WORLD_CLIP.parent}", "--judge=clip"]
    status, out, err = command("evaluate", "poemtale", ORCHARD_FILE, "absent.txt", *flags, "--json")
    assert out, err
    single, segments, ours = map(json.loads, out.splitlines())
    assert status == 1 and "absent.txt" in err
    assert single["character_consistency"] is None and -1 <= single["emotion"] <= 1
    assert ours["character_consistency"] != segments["character_consistency"]
    assert len(list((tmp_path / "evaluations/poemtale/orchard").iterdir())) == 1 + 3 + 3
