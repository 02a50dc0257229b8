import json
import random

import pytest
from PIL import Image

from prompt_atelier.core.errors import InputError
from prompt_atelier.methods.mood.board import find_mood, whole_pictures
from testbed.fakes import FakeModel
from testbed.world.moods import board
from testbed.world.scenes import DIMENSION_OF, draw, random_scene


def naming(*style, subject="a star"):
    return FakeModel(lambda request: json.dumps({"subject": subject, "style": style}))


def test_only_what_all_the_pictures_show_is_kept_and_never_the_subject(clip):
    rng, look = random.Random(1), {"shape": "star", "colour": "green", "background": "desert"}
    pictures = [draw(random_scene(rng) | look, rng) for _ in range(6)]
    mood = find_mood(pictures, naming("Green.", "green", "desert", "night", "red", "stars"), clip)
    assert set(mood.style.split(", ")) == {"green", "desert"}
    with pytest.raises(InputError, match="No style was found"):
        find_mood(pictures, naming("night"), clip)


@pytest.mark.parametrize(
    ("subject", "dropped"),
    [
        ("star shining", {"star"}),
        ("a green star in the desert", {"star"}),
        ("abstract painting", set()),
    ],
)
def test_only_the_subjects_own_name_is_left_out_and_is_listed(clip, subject, dropped):
    rng, look = random.Random(1), {"shape": "star", "colour": "green", "background": "desert"}
    pictures = [draw(random_scene(rng) | look, rng) for _ in range(6)]
    mood = find_mood(pictures, naming("green painting", "desert", "star", subject=subject), clip)
    assert {each.text for each in mood.dropped} == dropped


def test_boards_of_mixed_shapes_give_their_shared_traits(clip):
    found = []
    for seed in range(5):
        pictures, _, shared = board(seed)
        kept = {each.text for each in find_mood(pictures, naming(*DIMENSION_OF), clip).kept}
        found.append(len(kept & shared))
    assert sum(found) >= 8


def test_the_ends_of_a_long_picture_count(clip):
    rng = random.Random(0)
    middle, end = (draw(random_scene(rng) | {"colour": each}, rng) for each in ("red", "blue"))
    strip = Image.new("RGB", (192, 64))
    for place, tile in enumerate((end, middle, end)):
        strip.paste(tile, (64 * place, 0))
    to_middle, to_end = clip.embed_images([middle, end]) @ whole_pictures([strip], clip)[0]
    assert to_end > to_middle
