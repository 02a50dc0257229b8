"""The node that saves a picture book as a PDF for a printer."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from comfy_api.latest import io

from ..core.files import whole_file
from ..figures.settings import TRIMS, BookSettings, PageSettings
from ..host.images import to_batch, to_pillow
from ..host.outputs import new_files, view_of
from . import sockets
from .base import PictureNode
from .preflight import Inputs, if_known
from .sockets import card, text_input

if TYPE_CHECKING:
    from ..figures.book import Design, Sharpness


class AtelierBook(PictureNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return sockets.schema(
            node_id="AtelierBook",
            result_height=140,
            display_name="Picture Book (PDF)",
            category=f"{sockets.CATEGORY}/PoemTale",
            description="Saves the story as one PDF for a printer, with bleed, gutter and fonts.",
            is_input_list=True,
            is_output_node=True,
            inputs=[
                sockets.pictures_input("images", "Placed pixel for pixel, so upscale them first."),
                text_input("captions", "The verse of each picture.", force_input=True),
                text_input("title", "For the title page. A second line is the byline.", default=""),
                io.Combo.Input(
                    "trim", options=list(TRIMS), tooltip="The book's size once it is cut."
                ),
                text_input("other_trim", "In place of trim, such as 200x250mm.", default=""),
                *sockets.widgets(BookSettings),
                *sockets.widgets(PageSettings, "theme", "font"),
                text_input("filename_prefix", "As in Save Image.", default="atelier/book"),
            ],
            outputs=[
                io.Image.Output(
                    display_name="pages", is_output_list=True, tooltip="The PDF's pages."
                ),
                sockets.report_output(),
            ],
        )

    @classmethod
    def check(cls, given: Inputs) -> None:
        from ..figures.book import check_book

        with if_known():
            new_files(given["filename_prefix"], ".pdf")
        design = _design(given)
        check_book(given.all("captions"), given["title"], design)

    @classmethod
    def run(cls, images: list[Any], captions: list[str], **lists: list[Any]) -> io.NodeOutput:
        from ..figures.book import make_book

        given = sockets.only_each(lists)
        book = make_book(captions, to_pillow(images), given["title"], _design(given))
        path = next(new_files(given["filename_prefix"], ".pdf"))
        with whole_file(path) as partial:
            partial.write_bytes(book.pdf)
        return sockets.result(
            [to_batch(page) for page in book.pages],
            {
                "pdf": view_of(path),
                "pages": len(book.pages),
                "pictures": [*map(asdict, book.pictures)],
            },
            cards=[
                card(f"{len(book.pages)} pages", path.name, link=view_of(path)),
                *(_sharpness_card(*each) for each in enumerate(book.pictures, 1)),
            ],
        )


def _design(given: Mapping[str, Any]) -> Design:
    from ..figures.book import Design
    from ..figures.trim import read_trim

    trim = read_trim(given["other_trim"].strip() or given["trim"])
    return Design(trim, BookSettings.among(given), given["theme"], given["font"].strip())


def _sharpness_card(number: int, picture: Sharpness) -> dict[str, Any]:
    has, needs = (f"{w} × {h} px" for w, h in (picture.pixels, picture.pixels_for_300_dpi))
    return card(
        f"Picture {number} · {picture.dots_per_inch} dpi",
        note=f"It has {has}; 300 dpi needs {needs}.",
    )
