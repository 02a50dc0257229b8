"""What the sampled intents say about each feature, and what a question would gain (Eq. 2)."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from ...core.requirements import Requirement
from .session import OTHER, Belief
from .settings import MOST_OPTIONS

_CHOICES = OTHER + 1
# An intent that contradicts a linked answer keeps this much of its weight.
_DOUBT = 0.01
# Each choice starts with this many intents, so that a few that agree do not make it certain.
_SMOOTHING = 0.1
# The test for a link: the odds of one before any intent is seen, and a sparse Dirichlet prior.
_LINK_ODDS = 0.1
_CONCENTRATION = 0.3


class Posterior:
    """The intents, reweighted by the answers given since they were sampled.

    Each feature has its own weights, in which only the answers linked to it count. With one set
    for all, three unrelated answers would leave no intent standing.
    """

    def __init__(self, belief: Belief, known: Sequence[Requirement]) -> None:
        features = belief.features
        intents = torch.tensor(belief.intents, dtype=torch.long)
        intents = intents.reshape(len(belief.intents), len(features))
        self._picks = (intents.T[..., None] == torch.arange(_CHOICES)).double()
        """[feature, intent, choice]"""
        self._sizes = torch.tensor([len(feature.options) for feature in features])
        self._importance = torch.tensor([feature.importance for feature in features]).double()
        kept = 1 - _links(self._picks) * (1 - _DOUBT)
        agrees = self._picks.transpose(1, 2)[:, :, None]
        self._factors = agrees + (1 - agrees) * kept[:, None, :, None]
        """[answered feature, its choice, other feature, intent]"""

        self._weights = torch.ones(self._picks.shape[:2]).double()
        answers = {each.key: each.value for each in known if each not in belief.given}
        for index, feature in enumerate(features):
            if feature.key in answers:
                self._weights *= self._factors[index, feature.choice(answers[feature.key])]
        self.probabilities = self._distributions(self._weights)
        """[feature, choice]"""

    def paper_gains(self) -> Tensor:
        """Eq. 2 for each feature, on the scale of `joint_gains`."""
        entropy = torch.special.entr(self.probabilities).sum(-1)
        return self._importance * entropy / math.log(MOST_OPTIONS) / self._importance.sum()

    def joint_gains(self, is_open: Sequence[bool]) -> Tensor:
        """Eq. 2, summed over every open feature that the answer bears on.

        It is a share of the importance of all features, answered ones included.
        """
        before = self._uncertainty(self.probabilities)
        after = self._uncertainty(self._distributions(self._weights * self._factors))
        expected = (self.probabilities[..., None] * after).sum(1).fill_diagonal_(0)
        settled = (before - expected).clamp(min=0)
        return settled @ (self._importance * torch.tensor(is_open)) / self._importance.sum()

    def _distributions(self, weights: Tensor) -> Tensor:
        """From weights [..., feature, intent] to probabilities [..., feature, choice]."""
        counts = torch.einsum("...fk,fkc->...fc", weights, self._picks)
        counts += _SMOOTHING * (torch.arange(_CHOICES) < self._sizes[:, None])
        return counts / counts.sum(-1, keepdim=True)

    def _uncertainty(self, probabilities: Tensor) -> Tensor:
        """Entropy as a share of its most, or questions with more options would always lead."""
        return (torch.special.entr(probabilities).sum(-1) / self._sizes.log()).clamp(max=1)


def _links(picks: Tensor) -> Tensor:
    """[f, g]: the probability that g depends on f, from a Bayes factor.

    In a few dozen intents, any two features seem related if their counts are taken as they are.
    """
    together = torch.einsum("fka,gkb->fgab", picks, picks)
    log_factor = _evidence(together).sum(-1) - _evidence(together.sum(-2))
    return torch.sigmoid(log_factor + math.log(_LINK_ODDS))


def _evidence(counts: Tensor) -> Tensor:
    """The log likelihood of counts [..., choice] under one unknown distribution."""
    total = _CONCENTRATION * _CHOICES
    each = (counts + _CONCENTRATION).lgamma() - math.lgamma(_CONCENTRATION)
    return each.sum(-1) + math.lgamma(total) - (counts.sum(-1) + total).lgamma()
