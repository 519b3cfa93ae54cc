"""Cutting a training run off."""

import itertools

from emocause.train import loop


def interrupt_at(step, monkeypatch):
    """Once, with a checkpoint after every step. Returns the counter of the steps that are tried."""
    steps, real = itertools.count(), loop._Run.take_step

    def interrupted(self, *arguments):
        if next(steps) == step:
            raise KeyboardInterrupt
        real(self, *arguments)

    monkeypatch.setattr(loop, "SAVE_SECONDS", 0)
    monkeypatch.setattr(loop._Run, "take_step", interrupted)
    return steps
