"""The node that turns a list of scenes and a cast into panel prompts."""

from dataclasses import asdict

from comfy_api.latest import io

from . import sockets
from .base import AtelierNode
from .preflight import Inputs
from .sockets import card, text_input, text_output


class AtelierScenes(AtelierNode):
    is_quick = True

    @classmethod
    def define_schema(cls) -> io.Schema:
        return sockets.schema(
            node_id="AtelierScenes",
            result_height=200,
            display_name="Scene List",
            category=f"{sockets.CATEGORY}/PoemTale",
            description="Makes a prompt for each of your scenes, led by the style and its cast.",
            inputs=[
                text_input(
                    "scenes",
                    "One to a line. Name the characters who are in it.",
                    multiline=True,
                    default="A girl flies a kite over the roofs.\nShe finds it in a hay barn.",
                    placeholder="Scenes, one to a line",
                ),
                text_input(
                    "cast",
                    "One to a line: 'Style: pale watercolour' or 'the keeper: a yellow coat'.",
                    multiline=True,
                    default="",
                    placeholder="Cast and style (optional)",
                ),
            ],
            outputs=[
                text_output("prompts", "Style, cast and scene for each panel.", is_list=True),
                text_output(
                    "captions", "The scenes, less any direction such as Close-up:.", is_list=True
                ),
                sockets.characters_output(),
                sockets.report_output(),
            ],
        )

    @classmethod
    def check(cls, given: Inputs) -> None:
        cls.run(given["scenes"], given["cast"])

    @classmethod
    def run(cls, scenes: str, cast: str) -> io.NodeOutput:
        from ..methods.poemtale.scenes import read_scenes
        from ..methods.poemtale.story.drafting import scenes_draft

        listed = read_scenes(scenes, cast)
        read = listed.scenes
        return sockets.result(
            [scene.prompt for scene in read],
            [scene.caption for scene in read],
            ["\n".join(scene.characters) for scene in read],
            {
                "panels": [asdict(scene) for scene in read],
                "notes": listed.notes,
                "draft": scenes_draft(listed).model_dump(),
            },
            cards=sockets.note_cards(listed.notes)
            + [
                card(f"Panel {number}", scene.prompt, ", ".join(scene.characters))
                for number, scene in enumerate(read, 1)
            ],
        )
