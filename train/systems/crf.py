"""A linear-chain conditional random field (Lafferty et al., 2001).

score(y) = first[y₁] + Σₜ emissions[t, yₜ] + Σₜ transitions[yₜ₋₁, yₜ] + last[y_T]

Emissions are [rows, longest, labels] and the mask [rows, longest]. Padding comes last, and no row is empty.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class CRF(nn.Module):
    def __init__(self, labels: int) -> None:
        super().__init__()
        self.first = nn.Parameter(torch.zeros(labels))
        self.last = nn.Parameter(torch.zeros(labels))
        self.transitions = nn.Parameter(torch.zeros(labels, labels))

    def _log_sum(self, emissions: Tensor, mask: Tensor) -> Tensor:
        """[rows]: log Σ exp score(y), by the forward algorithm."""
        total = self.first + emissions[:, 0]
        for step, real in zip(emissions.unbind(1)[1:], mask.unbind(1)[1:]):
            total = torch.where(real[:, None], (total[:, :, None] + self.transitions).logsumexp(1) + step, total)
        return (total + self.last).logsumexp(1)

    def log_likelihood(self, emissions: Tensor, labels: Tensor, mask: Tensor) -> Tensor:
        """[rows]. A negative label is unknown, and is summed over."""
        allowed = F.one_hot(labels.clamp(min=0), emissions.shape[-1]).bool() | (labels < 0)[..., None]
        both = self._log_sum(torch.cat([emissions.masked_fill(~allowed, -1e9), emissions]), mask.repeat(2, 1))
        return both[: len(mask)] - both[len(mask) :]

    def viterbi(self, emissions: Tensor, mask: Tensor) -> Tensor:
        """[rows, longest]: the best labels. Padding repeats a row's last."""
        best = self.first + emissions[:, 0]
        stay = torch.arange(emissions.shape[-1], device=emissions.device)
        origins = []
        for step, real in zip(emissions.unbind(1)[1:], mask.unbind(1)[1:]):
            scores, origin = (best[:, :, None] + self.transitions).max(1)
            best = torch.where(real[:, None], scores + step, best)
            origins.append(torch.where(real[:, None], origin, stay))
        path = [(best + self.last).argmax(1, keepdim=True)]
        for origin in reversed(origins):
            path.append(origin.gather(1, path[-1]))
        return torch.cat(path[::-1], 1)
