"""The list of nodes that ComfyUI loads."""

from comfy_api.latest import ComfyExtension, io

from ..host.finished import register_route
from ..host.runtime import register_model_folder
from .ape import EntropyQuery
from .attention import ConsistentSelfAttentionPatch
from .encode import AtelierEncodePanels
from .loaders import (
    AtelierDetector,
    AtelierEmbedder,
    AtelierEncoderModel,
    AtelierLanguageModel,
    AtelierLineTagger,
    AtelierTrainedModel,
)
from .poemtale import EPESegment, MSPRRefine
from .poet import AtelierFeedback, HomogeneityExpand, PromptInversion
from .render import AtelierRender, AtelierRenderer
from .rewrite import RewriteAndRank
from .scenes import AtelierScenes
from .size import AtelierVerifiedRender, CounterfactualSizeScore
from .storyboard import AtelierStoryboard


class PromptAtelier(ComfyExtension):
    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        register_model_folder()
        register_route()
        return [
            AtelierLanguageModel,
            AtelierEncoderModel,
            AtelierEmbedder,
            AtelierLineTagger,
            EPESegment,
            MSPRRefine,
            ConsistentSelfAttentionPatch,
            AtelierScenes,
            AtelierEncodePanels,
            AtelierStoryboard,
            AtelierRenderer,
            AtelierRender,
            PromptInversion,
            HomogeneityExpand,
            AtelierFeedback,
            EntropyQuery,
            AtelierDetector,
            AtelierTrainedModel,
            RewriteAndRank,
            CounterfactualSizeScore,
            AtelierVerifiedRender,
        ]
