"""Uncertainty of weighted F1, by resampling whole conversations."""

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
    differences = _resampled(second) - _resampled(first)
    rarer = min((differences <= 0).sum(), (differences >= 0).sum())
    p_value = min(1.0, 2 * (int(rarer) + 1) / (RESAMPLES + 1))
    return Comparison(second.weighted.f1 - first.weighted.f1, _middle(differences), p_value)
