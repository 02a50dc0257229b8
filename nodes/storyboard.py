"""The node that lays out panels and verses as pages."""

from typing import Any

import torch
from comfy_api.latest import io

from ..figures.settings import PageSettings
from ..host.images import to_batch, to_pillow
from . import sockets
from .base import AtelierNode
from .preflight import Inputs, if_known
from .sockets import text_input


class AtelierStoryboard(AtelierNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return sockets.schema(
            node_id="AtelierStoryboard",
            result_height=66,
            display_name="Storyboard Page",
            category=f"{sockets.CATEGORY}/PoemTale",
            description="Sets the panels and their verses on a page. No caption is ever cut.",
            is_input_list=True,
            inputs=[
                text_input("captions", "The verse under each panel.", force_input=True),
                text_input("title", "Set above the panels. May be empty.", default=""),
                *sockets.widgets(PageSettings, optional_from="font"),
                io.Image.Input("images", optional=True, tooltip="One picture for each caption."),
                text_input(
                    "prompts",
                    "Shown in place of the pictures when no images are connected.",
                    force_input=True,
                    optional=True,
                ),
            ],
            outputs=[
                io.Image.Output(
                    display_name="pages", is_output_list=True, tooltip="Connect to Save Image."
                ),
                sockets.report_output(),
            ],
        )

    @classmethod
    def check(cls, given: Inputs) -> None:
        from ..figures.typeset import check_drawable

        font = given.get("font", PageSettings().font)
        with if_known():
            check_drawable([given["title"]], font)
        check_drawable(given.all("captions"), font)

    @classmethod
    def run(
        cls,
        captions: list[str],
        title: list[str],
        images: list[torch.Tensor] | None = None,
        prompts: list[str] | None = None,
        **values: list[Any],
    ) -> io.NodeOutput:
        from ..figures.storyboard import draw_storyboard

        settings = PageSettings(**sockets.only_each(values))
        pictures = to_pillow(images or ())
        pages = draw_storyboard(
            captions, pictures, prompts or (), sockets.only("title", title), settings
        )
        sizes = [page.size for page in pages]
        summary = (
            f"Panels: {len(captions)} · Pages: {len(pages)}{'' if pictures else ' · text only'}"
        )
        return sockets.result(
            [to_batch(page) for page in pages],
            {"panels": len(captions), "text_only": not pictures, "pages": sizes},
            cards=[sockets.card(summary, note=", ".join(f"{w} × {h} px" for w, h in sizes))],
        )
