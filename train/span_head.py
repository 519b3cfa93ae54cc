"""The span head: which words of a cause utterance are the cause."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from emocause.train.layers import BiLSTM, Dropout, Standardiser
from emocause.train.loop import Schedule, Stage
from emocause.train.settings import Settings
from emocause.train.words import KINDS, PADDING, RELATIONS, WORD, Target, Words

LONGEST_SPAN = 200  # tokens; it keeps memory in step with an utterance's length
_CHOICES = 8  # the likeliest spans kept for each relation
_LENGTHS = 32  # that have a score of their own
_IMPOSSIBLE = -1e9
_EPOCHS, _MIN_STEPS = 3, 100


@dataclass(frozen=True)
class SpanSettings(Settings):
    """A system whose settings derive from these gets a span head."""

    span_width: int = 128
    span_lstm_width: int = 64
    span_input_dropout: float = 0.4
    span_dropout: float = 0.2
    span_learning_rate: float = 3e-3
    span_batch_size: int = 64  # in utterances

    def span_schedule(self) -> Schedule:
        schedule = self.schedule(_EPOCHS, _MIN_STEPS)
        return replace(schedule, learning_rate=self.span_learning_rate, batch_size=self.span_batch_size)


@dataclass(frozen=True)
class Choices:
    """An utterance's likeliest spans, each array [RELATIONS, choices]."""

    start: np.ndarray  # in the words of the user's own text
    end: np.ndarray
    exact: np.ndarray  # the probability that this is the gold span
    overlap: np.ndarray  # the expected number of its tokens that are in the gold span
    length: np.ndarray  # in tokens


class SpanHead(nn.Module):
    """score(first, last) = start[first] + end[last] + length[last − first], beside one score for "no words"."""

    def __init__(self, width: int, settings: SpanSettings) -> None:
        super().__init__()
        self.standardise = Standardiser(width)
        self.project = nn.Sequential(Dropout(settings.span_input_dropout), nn.Linear(width, settings.span_width))
        self.kind = nn.Embedding(KINDS, settings.span_width)
        self.lstm = BiLSTM(settings.span_width, settings.span_lstm_width, layers=1, dropout=0.0)
        # Start, end and "no words": one score that the relations share, and their own.
        self.out = nn.Sequential(
            Dropout(settings.span_dropout), nn.Linear(2 * settings.span_lstm_width, 3 * (RELATIONS + 1))
        )
        self.length = nn.Embedding(_LENGTHS, 1)
        nn.init.zeros_(self.length.weight)

    def forward(self, vectors: Tensor, kinds: Tensor) -> tuple[Tensor, Tensor]:
        """Log probabilities of each span [rows, RELATIONS, first, last − first], and of no words [rows, RELATIONS]."""
        real, is_word = kinds != PADDING, (kinds == WORD)[:, None]
        x = self.kind(kinds)
        x[real] += self.project(self.standardise(vectors))
        scores = self.out(self.lstm(x, real)).unflatten(2, (3, RELATIONS + 1)).permute(2, 0, 3, 1)
        start, end, no_words = 2 * (scores[:, :, 1:] + scores[:, :, :1])
        longest = min(LONGEST_SPAN, kinds.shape[1])
        ends = F.pad(end.masked_fill(~is_word, _IMPOSSIBLE), (0, longest - 1), value=_IMPOSSIBLE).unfold(2, longest, 1)
        lengths = self.length(torch.arange(longest, device=kinds.device).clamp(max=_LENGTHS - 1))[:, 0]
        spans = start.masked_fill(~is_word, _IMPOSSIBLE)[..., None] + ends + lengths
        no_words = (no_words * real[:, None]).sum(2) / real.sum(1, keepdim=True)
        logs = torch.cat([spans.flatten(2), no_words[..., None]], 2).log_softmax(2)
        return logs[..., :-1].view(spans.shape), logs[..., -1]

    def _loss(self, words: Words, targets: Mapping[int, Sequence[Target]], group: Sequence[int]) -> Tensor:
        spans, no_words = self(*words.batch(group))
        spoken, unspoken = [], []
        for at, row in enumerate(group):
            for target in targets[row]:
                if target.tokens is None:
                    unspoken.append((at, target.relation))
                elif len(target.tokens) <= LONGEST_SPAN:
                    spoken.append((at, target.relation, target.tokens.start, len(target.tokens) - 1))
        return -_sum_at(spans, spoken) - _sum_at(no_words, unspoken)

    def stage(self, train: Words, dev: Words | None, schedule: Schedule) -> Stage | None:
        """None if no span can be learned from. With no `dev` it carries on from how it was fitted."""
        targets = train.targets()
        if dev is None:  # someone who corrects a cause and leaves out its words does not mean that it has none
            targets = {row: spoken for row, own in targets.items() if (spoken := [t for t in own if t.tokens])}
        if not any(target.tokens for own in targets.values() for target in own):
            return None
        stage = Stage(
            "spans",
            self,
            schedule,
            lambda rng: train.groups(targets, schedule.batch_size, rng),
            lambda group: self._loss(train, targets, group) / len(group),
        )
        if dev is None:
            return stage
        self.standardise.fit(train.batch(list(targets)[:1000])[0])
        dev_targets = dev.targets()
        dev_groups = dev.groups(dev_targets, schedule.batch_size)

        def dev_score() -> float:
            return -sum(float(self._loss(dev, dev_targets, group)) for group in dev_groups) / max(1, len(dev_targets))

        return replace(stage, dev_score=dev_score)

    @torch.no_grad()
    def choices(self, words: Words, wanted: Iterable[int]) -> dict[int, Choices]:
        found = {}
        for group in words.groups(filter(words.has_words, wanted), 256):
            spans, _ = self(*words.batch(group))
            longest = spans.shape[3]
            logs, cell = spans.flatten(2).topk(min(_CHOICES, spans[0, 0].numel()))
            cell = cell.where(logs > _IMPOSSIBLE / 10, cell[..., :1])  # a short utterance repeats its best
            first = cell // longest
            last = first + cell % longest
            tokens_before = F.pad(_chance_of_being_inside(spans.exp()).cumsum(2), (1, 0))
            overlap = tokens_before.gather(2, last + 1) - tokens_before.gather(2, first)
            arrays = [array.cpu().numpy() for array in (first, last, spans.flatten(2).gather(2, cell).exp(), overlap)]
            for row, firsts, lasts, exact, overlaps in zip(group, *arrays):
                word = np.array([token.word for token in words.tokens(row)])
                found[row] = Choices(word[firsts], word[lasts] + 1, exact, overlaps, lasts - firsts + 1)
        return found


def _sum_at(values: Tensor, cells: Sequence[tuple[int, ...]]) -> Tensor:
    indices = torch.tensor(cells, dtype=torch.long, device=values.device).view(-1, values.ndim)
    return values[indices.unbind(1)].sum()


def _chance_of_being_inside(chances: Tensor) -> Tensor:
    """[..., first, last − first] -> [..., tokens]: that the span has started by a token, and not ended before it."""
    tokens, longest = chances.shape[-2:]
    last = (torch.arange(tokens)[:, None] + torch.arange(longest)).flatten().to(chances.device)
    ends = chances.new_zeros(*chances.shape[:-2], tokens + longest).index_add(-1, last, chances.flatten(-2))[
        ..., :tokens
    ]
    return chances.sum(-1).cumsum(-1) - ends.cumsum(-1) + ends
