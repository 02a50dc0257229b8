"""The evaluator's defaults and the paper's constants (section 3.1).

The defaults are those that measure best, in docs/benchmarks.md. The paper has every refinement on.
"""

from pydantic import Field

from ...core.settings import Settings

PENALTY = 0.5
"""The g of Eq. 3."""
# The paper's limits for tiny regions, in a picture of 512 x 512 pixels.
PAPER_SIDE, TINY_SIDE, TINY_AREA = 512, 32, 2048
# The box and text thresholds of Eq. 2.
LOWER, GREATER = (0.2, 0.2), (0.3, 0.25)


class SizeSettings(Settings):
    pass_ratio: float = Field(
        default=1.5,
        ge=1,
        le=100,
        description="A picture passes when the small object has this many times the big one's "
        "area. It is also the highest score.",
    )
    tiny_filter: bool = Field(
        default=False,
        description="Ignore objects under about 0.8% of the picture, as the paper does.",
    )
    exclusive_masks: bool = Field(
        default=True, description="Give each pixel to one object alone, the smallest first."
    )
    verify_labels: bool = Field(
        default=False,
        description="Check with the embedder which of the two objects each mask shows.",
    )
    adaptive_thresholds: bool = Field(
        default=False,
        description="Search harder in a picture that the embedder says shows both objects.",
    )
    both_cutoff: float = Field(
        default=0.39,
        ge=-1,
        le=1,
        description="From this similarity on, both objects are likely there. The default holds for "
        "OpenCLIP ViT-H-14 alone; set your own for another embedder.",
    )
    one_cutoff: float = Field(
        default=0.33,
        ge=-1,
        le=1,
        description="Below this similarity, at most one object is taken to be there.",
    )
    second_look: bool = Field(
        default=True,
        description="Where the detector is not sure of an object, take its best guess. The verdict "
        "says so. The paper does not.",
    )
