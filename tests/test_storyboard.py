import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from prompt_atelier.core.errors import InputError
from prompt_atelier.figures.settings import PageSettings
from prompt_atelier.figures.storyboard import draw_storyboard
from prompt_atelier.figures.text import Style, TextBlock, measure
from testbed.samples import STANZAS

SMALL_PAGE = PageSettings(panel_width=256, theme="white")
TEXTS = st.lists(
    st.sampled_from(["a", "Wide", " ", " ", "\n", "—", "<b>", "é", "W" * 40]), max_size=60
).map("".join)


def ink(page):
    return 255 - np.array(page.convert("L")).astype(int)


@given(TEXTS, st.integers(100, 600))
def test_wrapping_keeps_every_character_inside_the_width(text, width):
    style = Style(24, "black")
    lines = TextBlock(text, style, width, hanging=True).lines
    assert "".join("".join(line.text.split()) for line in lines) == "".join(text.split())
    assert all(line.x + measure(line.text, style) <= width for line in lines)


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


def test_a_character_outside_the_bundled_font_comes_from_the_systems_or_is_named(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    rare = "\U0010f123"
    with pytest.raises(InputError, match=r"U\+10F123.*Install"):
        draw_storyboard([rare])

    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    for corner in ((0, 900), (900, 900), (900, 0)):
        pen.lineTo(corner)
    pen.closePath()
    font = FontBuilder(1000)
    font.setupGlyphOrder([".notdef", "block"])
    font.setupCharacterMap({ord(rare): "block"})
    font.setupGlyf({".notdef": TTGlyphPen(None).glyph(), "block": pen.glyph()})
    font.setupHorizontalMetrics({".notdef": (1000, 0), "block": (1000, 0)})
    font.setupHorizontalHeader(ascent=900, descent=-100)
    (tmp_path / "fonts").mkdir()
    font.save(tmp_path / "fonts" / "block.ttf")
    with_it, without = (ink(draw_storyboard([text])[0]).sum() for text in (f"a{rare}", "a"))
    assert with_it - without > 28 * 28 * 150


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
