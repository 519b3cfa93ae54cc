"""Scores as text tables, which are also Markdown."""

from collections.abc import Mapping, Sequence

from emocause.eval import bootstrap
from emocause.eval.entailment import Entailment
from emocause.eval.metrics import Figures, Tally
from emocause.eval.scores import Scores

TITLES = {
    "emotion": "Utterance emotions",
    "candidate": "Candidate causes",
    "pairing": "Pairing, given gold emotions",
    "pairs": "Emotion-cause pairs (Subtask 2)",
    "micro": "The same, pooled (micro)",
    "strict": "Cause spans, strict (Subtask 1)",
    "proportional": "Cause spans, proportional (Subtask 1)",
}


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    cells = [[str(cell).replace("|", r"\|") for cell in row] for row in (header, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(c.ljust(w) for c, w in zip(row, widths)) + " |" for row in cells)


def _row(name: str, figures: Figures) -> list[object]:
    return [
        name,
        *(f"{value:.4f}" for value in (figures.precision, figures.recall, figures.f1)),
        figures.support,
    ]


def by_emotion(tallies: Mapping[str, Tally]) -> str:
    parts = []
    for metric, tally in tallies.items():
        rows = [_row(label, figures) for label, figures in tally.by_label.items()]
        rows += [_row("weighted", tally.weighted), _row("micro", tally.micro)]
        low, high = bootstrap.interval(tally)
        line = f"{TITLES[metric]}: weighted F1 {tally.weighted.f1:.4f} (95% interval {low:.3f} to {high:.3f})"
        line += f", accuracy {tally.micro.recall:.4f}" if metric == "emotion" else ""
        parts.append(f"{line}\n\n{table(['emotion', 'precision', 'recall', 'F1', 'gold'], rows)}")
    return "\n\n".join(parts)


def entailment_line(given: Entailment) -> str:
    return (
        f"Causal emotion entailment, of {given.gold:,} causes among {given.candidates:,} candidates: "
        f"positive F1 {given.positive_f1:.4f}, negative F1 {given.negative_f1:.4f}, macro F1 {given.macro_f1:.4f}"
    )


def all_scores(scores: Scores) -> str:
    text, given = by_emotion(scores.tallies), scores.entailment
    return f"{text}\n\n{entailment_line(given)}" if given else text


def by_stage(stages: Mapping[str, Figures], split: str) -> str:
    rows = [_row(TITLES[stage], figures) for stage, figures in stages.items()]
    return table([f"{split}, weighted", "precision", "recall", "F1", "gold"], rows)


def comparison(comparisons: Mapping[str, bootstrap.Comparison]) -> str:
    rows = [
        [TITLES[metric], f"{c.difference:+.4f}", "{:+.3f} to {:+.3f}".format(*c.interval), f"{c.p_value:.3f}"]
        for metric, c in comparisons.items()
    ]
    return table(["second less first", "weighted F1", "95% interval", "p"], rows)
