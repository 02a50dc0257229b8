"""Algorithm 1 of POET, which is PEZ (Wen et al. 2023), for several restarts in one batch."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from ...core.protocols import TokenTower
from .replay import Replayed
from .settings import WEIGHT_DECAY, InversionSettings

# A step is bound by reading the weights until it passes about this many, over all restarts.
_CHEAP_WEIGHTS = {"cuda": 1_500_000_000}
_CHEAP_WEIGHTS_ELSEWHERE = 100_000_000
_MOST_RESTARTS = 8


class TokenSearch:
    """`step()` stays on the device; reading `best_scores` or `best_tokens` waits for it."""

    def __init__(
        self,
        tower: TokenTower,
        images: Tensor,
        start: list[int],
        allowed: list[int],
        settings: InversionSettings,
        seed: int,
    ) -> None:
        device = tower.embeddings.device
        generator = torch.Generator().manual_seed(seed)
        self.restarts = settings.restarts or _cheap_restarts(tower)
        self.tower = tower
        self.allowed = torch.tensor(allowed, device=device)
        directions = normalize(tower.embeddings[self.allowed], dim=-1).to(tower.dtype)
        self._nearness = tower.product_with(directions)
        self.images = images.to(device, copy=True)
        self._all_images = self.images.mean(0)
        self._batches = _draw_batches(len(images), self.restarts, settings, generator).to(device)
        self._step_number = torch.zeros(1, dtype=torch.long, device=device)

        padding = torch.randint(len(allowed), (self.restarts, settings.tokens), generator=generator)
        tokens = self.allowed[padding.to(device)]
        tokens[:, : len(start)] = torch.tensor(start, dtype=torch.long, device=device)
        self.soft = tower.embeddings[tokens]
        self._optimiser = torch.optim.AdamW(
            [self.soft],
            settings.learning_rate,
            weight_decay=WEIGHT_DECAY,
            fused=device.type != "privateuseone",  # That is DirectML, which has no such kernel.
            capturable=device.type == "cuda",
        )
        self.replayed_step = Replayed(self.step, device, tower.cuda_graphs)
        self.starts, self.best_tokens = tokens, tokens.clone()
        self.best_scores = torch.full((self.restarts,), -torch.inf, device=device)

    def step(self) -> None:
        # Eq. 2. The length of a soft embedding does not change which token is nearest.
        tokens = self.allowed[self._nearness(self.soft.to(self.tower.dtype)).argmax(-1)]
        hard = self.tower.embeddings[tokens].requires_grad_()
        text = self.tower.encode(hard)

        # Eq. 1. Summing over restarts gives each the gradient that it would have alone.
        batch = self.images[self._batches.index_select(0, self._step_number)[0]].mean(1)
        [gradient] = torch.autograd.grad((1 - (text * batch).sum(-1)).sum(), hard)
        # It is a slice of the gradient of a longer text. Fused AdamW needs the parameter's layout.
        self.soft.grad = gradient.contiguous()
        self._optimiser.step()
        self._step_number += 1

        # The same pass scores these tokens on all the images.
        scores = text.detach() @ self._all_images
        better = scores > self.best_scores
        self.best_tokens.copy_(torch.where(better[:, None], tokens, self.best_tokens))
        self.best_scores.copy_(torch.where(better, scores, self.best_scores))


def _cheap_restarts(tower: TokenTower) -> int:
    budget = _CHEAP_WEIGHTS.get(tower.embeddings.device.type, _CHEAP_WEIGHTS_ELSEWHERE)
    return max(1, min(_MOST_RESTARTS, budget // tower.weights))


def _draw_batches(
    images: int, restarts: int, settings: InversionSettings, generator: torch.Generator
) -> Tensor:
    """[steps, restarts, batch] indices of distinct images, drawn ahead so that no step waits."""
    size = min(settings.batch, images)
    pieces = [
        torch.rand(len(steps), restarts, images, generator=generator).topk(size).indices.int()
        for steps in torch.arange(settings.search_steps).split(256)
    ]
    return torch.cat(pieces)
