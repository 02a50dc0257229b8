"""The list of nodes that ComfyUI loads."""

from comfy_api.latest import ComfyExtension, io

from ..host.finished import register_route
from ..host.runtime import register_model_folder
from ..host.templates import name_templates
from .ape import EntropyQuery
from .attention import ConsistentSelfAttentionPatch
from .book import AtelierBook
from .checks import AtelierCheck, AtelierDraftChecks
from .encode import AtelierEncodePanels
from .expand import AtelierChoose, AtelierPropose, HomogeneityExpand
from .feedback import AtelierFeedback
from .invert import PromptInversion
from .load_pictures import AtelierLoadPictures
from .loaders import (
    AtelierDetector,
    AtelierEmbedder,
    AtelierEncoderModel,
    AtelierLanguageModel,
    AtelierLineTagger,
    AtelierTrainedModel,
)
from .mood import AtelierMoodBoard
from .poemtale import EPESegment, MSPRRefine
from .render import AtelierRender, AtelierRenderer
from .retry import AtelierRetry
from .rewrite import RewriteAndRank
from .save import AtelierSave
from .scenes import AtelierScenes
from .size import AtelierVerifiedRender, CounterfactualSizeScore
from .story import AtelierStory
from .storyboard import AtelierStoryboard


class PromptAtelier(ComfyExtension):
    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        register_model_folder()
        register_route()
        name_templates()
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
            AtelierStory,
            AtelierStoryboard,
            AtelierBook,
            AtelierRenderer,
            AtelierRender,
            PromptInversion,
            HomogeneityExpand,
            AtelierPropose,
            AtelierChoose,
            AtelierFeedback,
            AtelierSave,
            EntropyQuery,
            AtelierDetector,
            AtelierTrainedModel,
            RewriteAndRank,
            CounterfactualSizeScore,
            AtelierVerifiedRender,
            AtelierDraftChecks,
            AtelierCheck,
            AtelierRetry,
            AtelierLoadPictures,
            AtelierMoodBoard,
        ]
