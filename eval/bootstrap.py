"""Uncertainty of weighted F1, by resampling whole conversations."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from emocause.eval.metrics import Tally, weighted_rates

RESAMPLES = 1000


@dataclass(frozen=True)
class Comparison:
    """The second system's weighted F1 less the first's."""

    difference: float
    interval: tuple[float, float]
    p_value: float


def _resampled(tally: Tally) -> np.ndarray:
    """[RESAMPLES]. The seed is fixed, so two tallies of the same conversations are resampled alike."""
    random = np.random.default_rng(0)
    count = len(tally.counts)
    flat = tally.counts.reshape(count, -1)
    totals = [np.bincount(random.integers(count, size=count), minlength=count) @ flat for _ in range(RESAMPLES)]
    return weighted_rates(np.reshape(totals, (RESAMPLES, -1, 4)))[:, 2]


def _middle(values: np.ndarray) -> tuple[float, float]:
    low, high = np.percentile(values, [2.5, 97.5])
    return float(low), float(high)


def interval(tally: Tally) -> tuple[float, float]:
    """The 95% percentile interval."""
    return _middle(_resampled(tally))


def compare(first: Tally, second: Tally) -> Comparison:
    """A paired, two-sided test: how often the resampled difference falls on the rarer side of zero."""
    return compare_runs([first], [second])


def compare_runs(first: Sequence[Tally], second: Sequence[Tally]) -> Comparison:
    """The same for the means of several seeds. Conversations are resampled in pairs, and each side's seeds apart."""
    random = np.random.default_rng(1)

    def resampled_mean(runs: Sequence[Tally]) -> np.ndarray:
        drawn = random.integers(len(runs), size=(len(runs), RESAMPLES))
        return np.take_along_axis(np.stack([_resampled(run) for run in runs]), drawn, 0).mean(0)

    differences = resampled_mean(second) - resampled_mean(first)
    rarer = min((differences <= 0).sum(), (differences >= 0).sum())
    p_value = min(1.0, 2 * (int(rarer) + 1) / (RESAMPLES + 1))
    means = [statistics.mean(run.weighted.f1 for run in runs) for runs in (first, second)]
    return Comparison(means[1] - means[0], _middle(differences), p_value)
