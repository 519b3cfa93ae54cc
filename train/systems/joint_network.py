"""The three stages as one small network on one store's features."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from emocause.data.corpus import UNKNOWN_SPEAKER
from emocause.runtime.errors import InputError
from emocause.train.examples import Batch
from emocause.train.labels import OFFSETS, REACH, UNLABELLED, band, pair_indices
from emocause.train.layers import Dropout, Standardiser, binary_loss


@dataclass(frozen=True)
class NetworkSettings:
    width: int = 192
    pair_width: int = 128
    heads: int = 4
    input_dropout: float = 0.5
    dropout: float = 0.3
    candidate_weight: float = 0.3  # of that stage's loss


class ByRelation(nn.Embedding):
    """A vector for each distance between two utterances, by whether one speaker said both. Unknown lies halfway."""

    def __init__(self, width: int) -> None:
        super().__init__(2 * OFFSETS, width)

    def between(self, column: Tensor, speaker: Tensor, other: Tensor) -> Tensor:
        unknown = ((speaker == UNKNOWN_SPEAKER) | (other == UNKNOWN_SPEAKER)) & (column != REACH)
        different, same = self.weight.chunk(2)
        table = torch.cat([self.weight, (different + same) / 2])
        return F.embedding(column + OFFSETS * torch.where(unknown, 2, speaker == other), table)


class JointNetwork(nn.Module):
    """A projection, one attention layer over the utterances, and three outputs."""

    def __init__(self, features: int, emotions: int, settings: NetworkSettings) -> None:
        super().__init__()
        self.settings, width = settings, settings.width
        if width % settings.heads:
            raise InputError(f"width ({width}) must be a multiple of heads ({settings.heads}).")
        self.standardise = Standardiser(features)
        self.project = nn.Sequential(Dropout(settings.input_dropout), nn.Linear(features, width), nn.GELU())
        self.absent = nn.Parameter(torch.zeros(width))
        self.qkv = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.attention_bias = ByRelation(settings.heads)
        self.out = nn.Linear(width, width)
        self.norm = nn.LayerNorm(width)
        self.dropout = Dropout(settings.dropout)
        self.emotion = nn.Linear(width, emotions)
        self.candidate = nn.Linear(width, 1)
        self.sides = nn.Linear(width, 4 * settings.pair_width)
        self.relation = ByRelation(settings.pair_width)
        self.pair = nn.Linear(settings.pair_width, emotions + 1)  # one score that the emotions share, and their own
        self.pair_bias = ByRelation(1)
        with torch.no_grad():  # near utterances matter most, and earlier ones more; starting so saves epochs
            offset = torch.arange(-REACH, REACH + 1).repeat(2)[:, None]
            self.attention_bias.weight[:] = -offset.abs() * 0.5 ** torch.arange(settings.heads)
            self.pair_bias.weight[:] = 0.5 - offset.abs().log1p() * torch.where(offset > 0, 3.5, 2.0)
            self.relation.weight.mul_(0.5)

    def _in_context(self, values: Tensor, present: Tensor, batch: Batch) -> Tensor:
        x = torch.where(present[:, None], self.project(self.standardise(values)), self.absent)
        windows, longest = batch.mask.shape
        q, k, v = batch.pad(self.qkv(x)).view(windows, longest, 3, self.settings.heads, -1).permute(2, 0, 3, 1, 4)
        place, speaker = torch.arange(longest, device=x.device), batch.pad(batch.speaker)
        column = (place - place[:, None]).clamp(-REACH, REACH) + REACH
        bias = self.attention_bias.between(column, speaker[:, :, None], speaker[:, None]).permute(0, 3, 1, 2)
        scores = (q @ k.mT) * q.shape[-1] ** -0.5 + bias.masked_fill(~batch.mask[:, None, None], -torch.inf)
        attended = (scores.softmax(-1) @ v).transpose(1, 2)[batch.mask].flatten(1)
        return self.dropout(self.norm(x + self.dropout(self.out(attended))))

    def forward(self, values: Tensor, present: Tensor, batch: Batch, pairs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Logits of emotion [n, emotions], candidate [n], and cause given emotion [true cells of `pairs`, emotions]."""
        x = self._in_context(values, present, batch)
        utterance, cause, column = pair_indices(pairs)
        relation = column, batch.speaker[utterance], batch.speaker[cause]
        as_utterance, as_cause = self.sides(x).chunk(2, -1)
        a, a_match = as_utterance.index_select(0, utterance).chunk(2, -1)
        b, b_match = as_cause.index_select(0, cause).chunk(2, -1)
        scores = self.pair(F.gelu(a + b + a_match * b_match + self.relation.between(*relation)))
        by_emotion = scores[:, 1:] + scores[:, :1] + self.pair_bias.between(*relation)
        return self.emotion(x), self.candidate(x)[:, 0], by_emotion

    def logits(self, values: Tensor, present: Tensor, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """As `forward`, with the causes of every utterance as a band [n, OFFSETS, emotions]."""
        emotion, candidate, cause = self(values, present, batch, batch.labels.reachable)
        return emotion, candidate, band(batch.labels.reachable, cause)

    def loss(self, values: Tensor, present: Tensor, batch: Batch) -> Tensor:
        """Summed over the rows that are present."""
        labels = batch.labels
        pairs = labels.trainable_pairs & present[:, None]
        emotion, candidate, cause = self(values, present, batch, pairs)
        given_gold = cause.gather(1, labels.emotion[pair_indices(pairs)[0], None])[:, 0]
        known = labels.has_cause_labels & present
        return (
            F.cross_entropy(emotion, labels.emotion.where(present, UNLABELLED), reduction="sum")
            + self.settings.candidate_weight * binary_loss(candidate[known], labels.candidate[known])
            + binary_loss(given_gold, labels.causes[pairs])
        )
