"""The patch for a stock sampler: all panels of a story in one run, as in the paper."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ..attention.plan import Sources, plan_sources
from ..attention.rerolls import check_rerolls
from ..core.errors import InputError
from ..core.seeds import derive_seed
from .faults import faults_of
from .panels import panels_in
from .runtime import tell
from .shared_sampling import Plan, SharedSampling, Trail


@dataclass(frozen=True)
class StorySampling:
    sharing: SharedSampling
    rerolls: dict[int, int]
    node_id: str

    def __call__(self, sample: Any, noise: Tensor, *rest: Any, **named: Any) -> Tensor:
        guider, panels = sample.class_obj, range(len(noise))
        conds = guider.conds

        def run(noise: Tensor, plan: Plan) -> Tensor:
            guider.conds = {name: [each.copy() for each in own] for name, own in conds.items()}
            return self.sharing.run(plan, sample, noise, *rest, **named)

        with faults_of(self.node_id):
            sources = self._sources(conds, len(noise))
            check_rerolls(self.rerolls, len(noise))
            # A sampler that is told to add no noise is going on with pictures that have theirs.
            rerolled, seeds = noise.clone(), self.rerolls if noise.any() else {}
            for panel, seed in seeds.items():
                generator = torch.Generator().manual_seed(derive_seed(seed, "panel", panel))
                rerolled[panel] = torch.randn(noise.shape[1:], generator=generator)

            # The others keep borrowing from a rerolled reference as it was, so a first run paints
            # the references alone and records it.
            retaken = sorted(seeds.keys() & {source for own in sources for source in own})
            trails: dict[int, Trail] = {panel: [] for panel in retaken}
            if retaken:
                run(noise, Plan(sources, retaken, panels, panels, recorded=trails))
            return run(rerolled, _with_earlier_takes(sources, trails))

    def _sources(self, conds: dict[str, Any], count: int) -> Sources:
        for panels in (each for own in conds.values() for each in panels_in(own)):
            panels.check(count)
        story = panels_in(conds.get("positive"))
        if count == 1 and self.sharing.settings.rate:
            if not story:
                raise InputError(
                    "Consistent Self-Attention got one image, so there is no other to share with. "
                    "Pass the prompts through Encode Panel Prompts, and its count to batch_size."
                )
            tell(self.node_id, "The story has one panel, so there is nothing to share.")
        if not self.sharing.settings.rate:
            return [()] * count
        sources = plan_sources(
            story[0].casts if story else [()] * count, self.sharing.settings.references
        )
        if count > 1 and not any(sources):
            tell(self.node_id, "No character is in two panels, so there is nothing to share.")
        return sources


def _with_earlier_takes(sources: Sources, trails: dict[int, Trail]) -> Plan:
    """All borrow from a retaken panel's earlier take, and so does its new take."""
    panels = range(len(sources))
    earlier = {panel: len(panels) + place for place, panel in enumerate(trails)}
    moved = [[earlier.get(source, source) for source in own] for own in sources]
    new_takes = [[*own, earlier[n]] if n in earlier else own for n, own in enumerate(moved)]
    rows = [*panels, *trails]
    return Plan([*new_takes, *(moved[n] for n in trails)], panels, rows, rows, [*trails.values()])
