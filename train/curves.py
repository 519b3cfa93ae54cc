"""The learning-curve plot of a model folder."""

import io
from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure


def learning_curves(history: Mapping[str, Sequence[Mapping[str, float]]]) -> bytes:
    """A PNG: each stage's training loss, and the dev score by which its epoch was chosen."""
    figure = Figure(figsize=(10, 4))
    figure.subplots_adjust(0.06, 0.13, 0.98, 0.9)
    panels = figure.subplots(1, 2)
    for panel, key, title in zip(panels, ("loss", "dev"), ("Training loss", "Dev score (F1, or minus the loss)")):
        for stage, epochs in history.items():
            panel.plot([epoch["epoch"] for epoch in epochs], [epoch[key] for epoch in epochs], ".-", label=stage)
        panel.set(title=title, xlabel="epoch")
    if history:
        panels[0].legend(fontsize="small", loc="upper right")
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=80)
    return buffer.getvalue()
