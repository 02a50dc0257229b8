"""The nodes that wrap the user's image model as a renderer, and render a first set with it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

from comfy.samplers import KSampler
from comfy_api.latest import io

from ..core import limits
from ..core.errors import InputError
from ..core.pictures import jobs_for
from ..core.seeds import consecutive_seeds
from ..host.images import to_batch
from . import sockets
from .base import AtelierNode
from .sockets import RendererSocket, text_input

if TYPE_CHECKING:
    from ..core.protocols import Renderer


def _side(name: str) -> Any:
    tooltip = f"The {name} of each picture, in pixels."
    return io.Int.Input(name, default=1024, min=32, max=4096, step=16, tooltip=tooltip)


def _strength(name: str, default: float, tooltip: str) -> Any:
    return io.Float.Input(name, default=default, min=0, max=100, step=0.1, tooltip=tooltip)


def _own_pipeline_inputs() -> list[Any]:
    extra = (
        "What other nodes add to it, such as a ControlNet, goes with the {}. Its text is unused."
    )
    inputs = [
        (io.Sampler, "sampler", "In place of sampler_name."),
        (io.Sigmas, "sigmas", "In place of steps, scheduler and denoise."),
        (io.Latent, "latent", "Every picture starts from it. In place of width and height."),
        (io.Conditioning, "conditioning", extra.format("prompt")),
        (io.Conditioning, "negative_conditioning", extra.format("negative prompt")),
    ]
    return [kind.Input(name, optional=True, tooltip=tooltip) for kind, name, tooltip in inputs]


class AtelierRenderer(AtelierNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return sockets.schema(
            node_id="AtelierRenderer",
            display_name="Renderer",
            category=f"{sockets.CATEGORY}/loaders",
            description="Your image model and sampler settings, for nodes that render.",
            inputs=[
                io.Model.Input("model", tooltip="Any text-to-image model, with any LoRAs."),
                io.Clip.Input("clip", tooltip="Its text encoder."),
                io.Vae.Input("vae", tooltip="Its VAE."),
                _side("width"),
                _side("height"),
                io.Int.Input("steps", default=28, min=1, max=500, tooltip="As in KSampler."),
                _strength("cfg", 7.5, "As in KSampler. Use 1 for Flux and distilled models."),
                io.Combo.Input(
                    "sampler_name", options=KSampler.SAMPLERS, tooltip="As in KSampler."
                ),
                io.Combo.Input("scheduler", options=KSampler.SCHEDULERS, tooltip="As in KSampler."),
                _strength("guidance", 3.5, "As in FluxGuidance. Other models ignore it."),
                text_input("negative", "What no picture should show.", multiline=True, default=""),
                io.Float.Input(
                    "denoise",
                    default=1.0,
                    min=0.01,
                    max=1,
                    step=0.01,
                    optional=True,
                    tooltip="As in KSampler: how much of a connected latent is painted over.",
                ),
                *_own_pipeline_inputs(),
                io.Vae.Input(
                    "sketch_vae",
                    optional=True,
                    tooltip="A quick VAE such as taesdxl, for the sketches that prune makes.",
                ),
            ],
            outputs=[
                RendererSocket.Output(display_name="renderer", tooltip="For any node that renders.")
            ],
        )

    @classmethod
    def run(
        cls, model: Any, clip: Any, vae: Any, sketch_vae: Any = None, **sampling: Any
    ) -> io.NodeOutput:
        from ..host.renderer import ComfyRenderer
        from ..host.sampling import Sampling

        for name, part in (("clip", clip), ("vae", vae)):
            if part is None:
                raise InputError(f"The checkpoint holds no {name}. Connect a loader for it.")
        return sockets.loaded(ComfyRenderer(model, clip, vae, Sampling(**sampling), sketch_vae))


class AtelierRender(AtelierNode):
    passed_on: ClassVar[dict[int, str]] = {1: "prompt"}

    @classmethod
    def define_schema(cls) -> io.Schema:
        return sockets.schema(
            node_id="AtelierRender",
            display_name="Render Set",
            category=f"{sockets.CATEGORY}/POET",
            description="Renders one prompt several times, in batches that fit the memory.",
            inputs=[
                RendererSocket.Input("renderer", tooltip="From Renderer."),
                text_input(
                    "prompt",
                    "Plain text: brackets are not weights.",
                    multiline=True,
                    default=sockets.EXAMPLE_PROMPT,
                ),
                io.Int.Input(
                    "count", default=10, min=1, max=limits.IMAGES, tooltip="How many pictures."
                ),
                sockets.seed_input("The first picture's seed. Each next picture adds one."),
            ],
            outputs=[
                sockets.pictures_output("The pictures."),
                sockets.text_output("same_prompt", "The prompt, so that you type it once."),
                sockets.report_output(),
                sockets.seeds_output(),
            ],
        )

    @classmethod
    def run(cls, renderer: Renderer, prompt: str, count: int, seed: int) -> io.NodeOutput:
        seeds = consecutive_seeds(seed, count)
        pictures = renderer.render(jobs_for(prompt, seeds))
        headings = [f"Picture {number}" for number in range(1, count + 1)]
        return sockets.result(
            [to_batch(picture.image) for picture in pictures],
            prompt,
            {"renderer": renderer.name, "prompt": prompt, "seeds": seeds},
            seeds,
            cards=sockets.picture_cards(pictures, headings, [""] * count),
        )
