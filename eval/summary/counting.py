"""From the lines that people are shown to the summary's tables."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from emocause.data.corpus import NEUTRAL, Conversation
from emocause.eval.data_frames import SummaryTable
from emocause.eval.shown import MIN_PROBABILITY, Line, conversation_names, emotions_in, shown_lines
from emocause.eval.summary.negative import negative_emotions
from emocause.eval.summary.rows import Influence, Outcome, Speaker, Stretch, StrongCause

_CLOSING_LINES = 3  # the very last line is often just a goodbye
_LONG = 24  # lines, from which a conversation has a timeline
_STRETCHES = 24
_RANKING_PADDING = 4  # added to each conversation for ranking, so that one bad line of one does not come first


@dataclass(frozen=True)
class Summary:
    """`emotions` are those other than neutral, and `negative` those of them that are counted as negative."""

    min_probability: float
    emotions: tuple[str, ...]
    negative: tuple[str, ...]
    conversations: SummaryTable[Outcome]
    speakers: SummaryTable[Speaker]
    influences: SummaryTable[Influence]
    causes: SummaryTable[StrongCause]
    timeline: SummaryTable[Stretch]

    @property
    def basis(self) -> str:
        """What was counted, in words."""
        outcomes = self.conversations.rows
        lines, emotional = sum(row.lines for row in outcomes), sum(row.counts.total() for row in outcomes)
        others = [emotion for emotion in self.emotions if emotion not in self.negative]
        text = f"{emotional:,} of {lines:,} lines show an emotion, at a probability of {self.min_probability} or more."
        text += f" Counted as negative: {', '.join(self.negative) or 'none (name them with --negative)'}."
        return f"{text} Not counted: {', '.join(others)}." if others else text

    def strongest(self, count: int) -> dict[str, list[StrongCause]]:
        """The first causes of each emotion that has any, with no words repeated."""
        distinct: dict[str, dict[str, StrongCause]] = defaultdict(dict)
        for row in self.causes.rows:
            distinct[row.emotion].setdefault(row.words.casefold(), row)
        return {emotion: list(causes.values())[:count] for emotion, causes in distinct.items()}

    def between_speakers(self) -> list[Influence]:
        return [row for row in self.influences.rows if row.cause_speaker != row.speaker]

    def timelines(self) -> dict[int, list[Stretch]]:
        """By the position of their conversations, the most negative first."""
        stretches = defaultdict(list)
        for row in self.timeline.rows:
            stretches[row.place[0]].append(row)
        ranked = (row.place[0] for row in self.conversations.rows)
        return {number: stretches[number] for number in ranked if number in stretches}


@dataclass(frozen=True)
class _Talk:
    number: int
    name: str
    lines: Sequence[Line]


def summarise(
    predictions: Sequence[Conversation], min_probability: float = MIN_PROBABILITY, negative: Sequence[str] = ()
) -> Summary:
    """`negative` names the emotions to rank by, where their own names do not tell."""
    named = enumerate(zip(conversation_names(predictions), predictions))
    talks = [_Talk(number, name, shown_lines(c, min_probability)) for number, (name, c) in named if c.utterances]
    lines = [line for talk in talks for line in talk.lines]
    emotions = emotions_in(predictions)
    negative = negative_emotions(emotions, negative)
    outcomes = [_outcome(talk, negative) for talk in talks]
    outcomes.sort(key=lambda row: -row.negative / (row.lines + _RANKING_PADDING))
    causes = [row for talk in talks for row in _causes(talk)]
    causes.sort(key=lambda row: (row.emotion, _weakness(row)))
    return Summary(
        min_probability,
        emotions,
        negative,
        conversations=SummaryTable(Outcome, outcomes, emotions),
        speakers=SummaryTable(Speaker, _speakers(lines, negative), emotions),
        influences=SummaryTable(Influence, _influences(lines, negative), emotions),
        causes=SummaryTable(StrongCause, causes),
        timeline=SummaryTable(Stretch, [row for talk in talks for row in _stretches(talk, negative)], emotions),
    )


def _count(lines: Sequence[Line], negative: Sequence[str]) -> tuple[int, int, Counter[str]]:
    """All lines, the negative ones, and those of each emotion."""
    counts = Counter(str(line.emotion) for line in lines if line.is_emotional)
    return len(lines), sum(counts[emotion] for emotion in negative), counts


def _outcome(talk: _Talk, negative: Sequence[str]) -> Outcome:
    suffered = Counter(line.utterance.speaker for line in talk.lines if line.emotion in negative)
    causes = sorted((row for row in _causes(talk) if row.emotion in negative), key=_weakness)
    speakers = [*(row.speaker for row in causes), *suffered]  # in this order, a tie goes to the stronger cause
    worst_for = max(speakers, key=suffered.__getitem__, default=None)
    why = next((row for row in causes if row.speaker == worst_for), None)
    closing = range(len(talk.lines))[-_CLOSING_LINES:]
    end = next((at for at in reversed(closing) if talk.lines[at].is_emotional), closing[-1])
    ending = talk.lines[end]
    lines, negative_lines, counts = _count(talk.lines, negative)
    return Outcome(
        talk.name,
        lines,
        negative_lines,
        worst_for,
        cause=why.words if why else None,
        ended=ending.emotion or NEUTRAL,
        ended_by=ending.utterance.speaker if ending.is_emotional else None,
        counts=counts,
        place=(talk.number, 0),
        why=why,
        end_place=(talk.number, end),
    )


def _speakers(lines: Iterable[Line], negative: Sequence[str]) -> list[Speaker]:
    groups = defaultdict(list)
    for line in lines:
        groups[line.utterance.speaker].append(line)
    found = [Speaker(name, *_count(own, negative)) for name, own in groups.items()]
    return sorted(found, key=lambda row: (-row.negative, -row.lines))


def _influences(lines: Iterable[Line], negative: Sequence[str]) -> list[Influence]:
    groups = defaultdict(list)
    for line in lines:
        for cause_speaker in dict.fromkeys(cause.utterance.speaker for cause in line.causes):
            groups[cause_speaker, line.utterance.speaker].append(line)
    found = [Influence(giver, taker, *_count(caused, negative)) for (giver, taker), caused in groups.items()]
    return sorted(found, key=lambda row: (-row.negative, -row.lines))


def _weakness(cause: StrongCause) -> float:
    return -(cause.probability or 0)


def _causes(talk: _Talk) -> Iterator[StrongCause]:
    for at, line in enumerate(talk.lines):
        for cause in line.causes:
            joint = line.probability and cause.probability and round(line.probability * cause.probability, 4)
            yield StrongCause(
                str(line.emotion),
                cause.words,
                joint,
                talk.name,
                cause.utterance.id,
                cause.utterance.speaker,
                line.utterance.id,
                line.utterance.speaker,
                place=(talk.number, cause.at),
                felt_place=(talk.number, at),
            )


def _stretches(talk: _Talk, negative: Sequence[str]) -> Iterator[Stretch]:
    if len(talk.lines) < _LONG:
        return
    edges = [len(talk.lines) * step // _STRETCHES for step in range(_STRETCHES + 1)]
    for start, end in itertools.pairwise(edges):
        lines = talk.lines[start:end]
        first, last = lines[0].utterance, lines[-1].utterance
        yield Stretch(talk.name, first.id, last.id, first.media.start, *_count(lines, negative), (talk.number, start))
