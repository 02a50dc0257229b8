import io

import numpy as np
import pytest
from PIL import Image
from pypdf import PdfReader

from prompt_atelier.core.errors import InputError
from prompt_atelier.figures.book import Design, check_book, make_book
from prompt_atelier.figures.settings import BookSettings
from prompt_atelier.figures.trim import read_trim
from testbed.samples import STANZAS

NOISE = Image.fromarray(np.random.default_rng(0).integers(0, 255, (300, 400, 3), dtype="uint8"))
MARKUP = '#set page(fill: red) *a* $b$ #read("x") <c> @d // e'


def design(layout="verse_beneath", trim="8.5x8.5in", font="Vollkorn"):
    return Design(read_trim(trim), BookSettings(layout=layout, page_dpi=40), "white", font)


def book_of(captions, **choices):
    book = make_book(captions, [NOISE] * len(captions), "Bees\nby The Poet", design(**choices))
    return book, PdfReader(io.BytesIO(book.pdf)).pages


@pytest.mark.parametrize(
    ("layout", "count"), [("verse_beneath", 4), ("facing_page", 8), ("grid", 2)]
)
def test_pages_have_one_size_with_bleed_real_text_and_untouched_pictures(layout, count):
    book, pages = book_of([*STANZAS[:2], MARKUP], layout=layout)
    assert len(pages) == len(book.pages) == count
    assert {(p.mediabox.width / 72, p.mediabox.height / 72) for p in pages} == {(8.625, 8.75)}
    text = " ".join(" ".join(page.extract_text() for page in pages).split())
    assert text.startswith("Bees by The Poet") and "a silver snail" in text and MARKUP in text
    fonts = [f for p in pages for f in p["/Resources"].get("/Font", {}).values()]
    descriptors = [font["/DescendantFonts"][0]["/FontDescriptor"] for font in fonts]
    assert descriptors and all({"/FontFile2", "/FontFile3"} & set(each) for each in descriptors)
    placed = next(each.image for page in pages for each in page.images)
    assert placed.tobytes() == NOISE.tobytes()


def test_nothing_but_a_full_page_picture_reaches_the_gutter_or_the_cut():
    book, _ = book_of(["W" * 200, "wide words " * 40])
    for number, page in enumerate(book.pages, 1):
        columns = np.flatnonzero((np.array(page.convert("L")) < 250).any(0)) / 40
        spine_first = columns if number % 2 else 8.625 - columns
        assert ((spine_first > 0.7) & (spine_first < 8.05)).all()
    book, _ = book_of(["a"], layout="facing_page")
    assert (np.array(book.pages[2]).min(-1) < 250).all()


def test_each_picture_is_told_its_dots_per_inch_and_what_300_would_need():
    [picture] = book_of(["a"], layout="facing_page")[0].pictures
    assert (picture.dots_per_inch, picture.pixels_for_300_dpi) == (34, (3500, 2625))


def test_the_artist_can_choose_the_font():
    _, pages = book_of(["a"], font="libertinus serif")
    assert all("Libertinus" in f["/BaseFont"] for f in pages[0]["/Resources"]["/Font"].values())


@pytest.mark.parametrize("text", ["210x297mm", "A4", "21 × 29,7 cm", "210mm x 297mm"])
def test_a_trim_size_as_people_write_it(text):
    assert (read_trim(text).width, read_trim(text).height) == pytest.approx((595.3, 841.9), abs=0.1)


@pytest.mark.parametrize(("text", "message"), [("8x8", "and unit"), ("8x8mm", "no book's")])
def test_a_doubtful_trim_size_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        read_trim(text)


def test_verse_that_cannot_fit_is_named_before_anything_is_painted():
    with pytest.raises(InputError, match="caption of panel 2 does not fit"):
        check_book(["a", "line\n" * 90], "", design())
