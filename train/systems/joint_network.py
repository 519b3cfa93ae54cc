"""The three stages as one small network on one store's features."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from emocause.train.examples import OFFSETS, REACH, UNLABELLED, Batch, pair_indices
from emocause.train.inputs import Standardiser
from emocause.train.layers import Dropout, binary_loss
from emocause.train.systems.base import band


@dataclass(frozen=True)
class JointSettings:
    width: int = 192
    pair_width: int = 128
    heads: int = 4
    input_dropout: float = 0.5
    dropout: float = 0.3
    candidate_weight: float = 0.3


SETTINGS = JointSettings()


class JointNetwork(nn.Module):
    """A projection, one attention layer over the utterances, and three outputs.

    Attention and pairing both learn a bias for distance, by whether the two speakers are the same.
    """

    def __init__(self, features: int, emotions: int, settings: JointSettings = SETTINGS) -> None:
        super().__init__()
        self.settings, width = settings, settings.width
        self.standardise = Standardiser(features)
        self.project = nn.Sequential(Dropout(settings.input_dropout), nn.Linear(features, width), nn.GELU())
        self.absent = nn.Parameter(torch.zeros(width))
        self.qkv = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.attention_bias = nn.Embedding(2 * OFFSETS, settings.heads)
        self.out = nn.Linear(width, width)
        self.norm = nn.LayerNorm(width)
        self.dropout = Dropout(settings.dropout)
        self.emotion = nn.Linear(width, emotions)
        self.candidate = nn.Linear(width, 1)
        self.sides = nn.Linear(width, 4 * settings.pair_width)
        self.relation = nn.Embedding(2 * OFFSETS, settings.pair_width)
        self.pair = nn.Linear(settings.pair_width, emotions + 1)
        self.pair_bias = nn.Embedding(2 * OFFSETS, 1)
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
        relation = (place - place[:, None]).clamp(-REACH, REACH) + REACH
        relation = relation + OFFSETS * (speaker[:, :, None] == speaker[:, None])
        bias = self.attention_bias(relation).permute(0, 3, 1, 2).masked_fill(~batch.mask[:, None, None], -torch.inf)
        attended = ((q @ k.mT) * q.shape[-1] ** -0.5 + bias).softmax(-1) @ v
        return self.dropout(self.norm(x + self.dropout(self.out(attended.transpose(1, 2)[batch.mask].flatten(1)))))

    def forward(self, values: Tensor, present: Tensor, batch: Batch, pairs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Logits of emotion [n, emotions], candidate [n], and cause given emotion [true cells of `pairs`, emotions]."""
        x = self._in_context(values, present, batch)
        utterance, cause, column = pair_indices(pairs)
        relation = column + OFFSETS * (batch.speaker[utterance] == batch.speaker[cause])
        as_utterance, as_cause = self.sides(x).chunk(2, -1)
        a, a_match = as_utterance.index_select(0, utterance).chunk(2, -1)
        b, b_match = as_cause.index_select(0, cause).chunk(2, -1)
        scores = self.pair(F.gelu(a + b + a_match * b_match + self.relation(relation)))
        return (
            self.emotion(x),
            self.candidate(x)[:, 0],
            scores[:, 1:] + scores[:, :1] + self.pair_bias(relation),
        )

    def logits(self, values: Tensor, present: Tensor, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """As `forward`, with the causes of every utterance as a band [n, OFFSETS, emotions]."""
        emotion, candidate, cause = self(values, present, batch, batch.near)
        return emotion, candidate, band(batch.near, cause)

    def loss(self, values: Tensor, present: Tensor, batch: Batch) -> Tensor:
        """Summed over the rows that are present."""
        pairs = batch.trainable_pairs & present[:, None]
        emotion, candidate, cause = self(values, present, batch, pairs)
        given = cause.gather(1, batch.emotion[pair_indices(pairs)[0], None])[:, 0]
        linked = batch.linked & present
        return (
            F.cross_entropy(emotion, batch.emotion.where(present, UNLABELLED), reduction="sum")
            + self.settings.candidate_weight * binary_loss(candidate[linked], batch.candidate[linked])
            + binary_loss(given, batch.causes[pairs])
        )
