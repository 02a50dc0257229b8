"""The node that saves pictures, each with its own prompt and seed."""

from typing import Any

from comfy_api.latest import io

from ..core.errors import InputError
from ..core.images import on_all_cores
from ..core.pictures import Picture, RenderJob
from ..host.images import to_pillow
from ..host.metadata import saved_workflow
from ..host.outputs import new_files, view_of
from . import sockets
from .base import PictureNode
from .preflight import Inputs


class AtelierSave(PictureNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return sockets.schema(
            node_id="AtelierSave",
            result_height=0,
            display_name="Save Pictures",
            category=sockets.CATEGORY,
            description="Saves each picture with its own prompt and seed, as galleries read them.",
            is_input_list=True,
            is_output_node=True,
            hidden=[io.Hidden.prompt, io.Hidden.extra_pnginfo],
            inputs=[
                sockets.pictures_input("images", "A batch or a list."),
                sockets.text_input(
                    "prompts", "One for each picture, or for all.", force_input=True
                ),
                io.Int.Input("seeds", force_input=True, tooltip="One for each picture."),
                sockets.text_input(
                    "filename_prefix", "As in Save Image.", default="atelier/picture"
                ),
                sockets.RendererSocket.Input(
                    "renderer", optional=True, tooltip="Its steps, sampler and cfg are saved too."
                ),
            ],
            outputs=[sockets.report_output()],
        )

    @classmethod
    def check(cls, given: Inputs) -> None:
        new_files(given["filename_prefix"], ".png")

    @classmethod
    def run(cls, images: list[Any], prompts: list[str], seeds: list[int], **lists: Any) -> Any:
        given, painted = sockets.only_each(lists), to_pillow(images)
        prompts = prompts * len(painted) if len(prompts) == 1 else prompts
        if not len(painted) == len(prompts) == len(seeds):
            raise InputError(
                f"There are {len(painted)} pictures, {len(prompts)} prompts and {len(seeds)} "
                "seeds. Connect all three from the same node."
            )
        settings = given["renderer"].settings if "renderer" in given else {}
        jobs = map(RenderJob, prompts, seeds)
        pictures = [Picture(image, job, settings) for image, job in zip(painted, jobs, strict=True)]
        names = new_files(given["filename_prefix"], ".png", painted[0].size)
        paths, workflow = [next(names) for _ in pictures], saved_workflow(cls.hidden)
        on_all_cores(lambda picture, path: picture.save(path, workflow), pictures, paths)
        files = list(map(view_of, paths))
        return sockets.result({"files": files}, cards=[], images=files)
