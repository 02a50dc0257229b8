import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from prompt_atelier.core.errors import InputError
from prompt_atelier.figures.settings import PageSettings
from prompt_atelier.figures.storyboard import draw_storyboard
from prompt_atelier.figures.typeset import text_image
from testbed.samples import STANZAS

SMALL_PAGE = PageSettings(panel_width=256, theme="white")
TEXTS = st.lists(
    st.sampled_from(["a", "Wide", " ", " ", "\n", "—", "<b>", "é", "W" * 40]), max_size=60
).map("".join)


def ink(page):
    return 255 - np.array(page.convert("L")).astype(int)


@settings(max_examples=20)
@given(st.lists(TEXTS, min_size=1, max_size=7), TEXTS.map(lambda text: text[:500]))
def test_nothing_is_drawn_into_the_margins(captions, title):
    [page] = draw_storyboard(captions, prompts=captions, title=title, settings=SMALL_PAGE)
    marks = ink(page)
    marks[20:-20, 20:-20] = 0
    assert not marks.any()


def test_the_last_word_of_a_very_long_caption_is_on_the_page():
    pages = [
        draw_storyboard(["short", "word " * 900 + end], settings=SMALL_PAGE)[0]
        for end in ("i", "W")
    ]
    assert ink(pages[1]).sum() > ink(pages[0]).sum()


def test_pictures_of_any_size_and_mode_stand_in_order_and_uncropped():
    images = [
        Image.new("RGB", (64, 64), "red"),
        Image.new("RGBA", (128, 64), "blue"),
        Image.new("L", (32, 32), 77),
    ]
    pixels = np.array(draw_storyboard(STANZAS[:3], images, settings=SMALL_PAGE)[0])
    found = [(pixels[:290] == colour).all(-1) for colour in ((255, 0, 0), (0, 0, 255), (77,) * 3)]
    assert [area.sum() for area in found] == [256 * 256, 256 * 128, 256 * 256]
    lefts = [area.any(0).argmax() for area in found]
    assert lefts == sorted(lefts)


def test_a_long_story_is_spread_evenly_over_pages():
    images = [Image.new("RGB", (8, 8), "red")] * 13
    pages = draw_storyboard(["verse"] * 13, images, settings=SMALL_PAGE)
    assert [(np.array(page) == (255, 0, 0)).all(-1).sum() / 256**2 for page in pages] == [7, 6]


def test_a_character_outside_the_bundled_font_comes_from_another_or_is_named():
    assert ink(draw_storyboard(["aש"])[0]).sum() > ink(draw_storyboard(["a"])[0]).sum()
    with pytest.raises(InputError, match=r"U\+10F123.*Install"):
        draw_storyboard(["é \U0010f123 ש"])
    with pytest.raises(InputError, match=r"no font 'Comic Cuneiform'.*Vollkorn"):
        draw_storyboard(["a"], settings=PageSettings(font="Comic Cuneiform"))


def test_a_word_of_another_direction_leaves_the_rest_of_its_line_in_place():
    mixed, plain = (
        ink(text_image(text, 30, "#000000", 700).getchannel("A"))
        for text in ("First she said שלום and then she left.", "First she said")
    )
    assert np.array_equal(mixed[:, :150], plain[:, :150])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"captions": []}, "no captions"),
        ({"captions": ["a", "b"], "images": [Image.new("L", (8, 8))]}, "2 captions but 1 images"),
        ({"captions": ["a"], "prompts": ["a", "b"]}, "1 captions but 2 prompts"),
        ({"captions": ["a\n" * 5000]}, "pixels on one page"),
    ],
)
def test_a_page_that_cannot_be_drawn_says_why(arguments, message):
    with pytest.raises(InputError, match=message):
        draw_storyboard(**arguments)
