"""Which emotions count as negative. Their names are the user's own, so this goes by the name."""

import logging
from collections.abc import Sequence

from emocause.runtime.arguments import listed

log = logging.getLogger("emocause")
# The names that corpora commonly give them, and everyday words for the same.
_NAMES = """
    afraid anger angry annoyance annoyed anxiety anxious ashamed contempt cross disappointed disappointment disapproval
    disgust disgusted dissatisfied embarrassed embarrassment fear fearful frustrated frustration furious grief guilt
    guilty hurt irritated irritation jealous jealousy lonely mad negative nervous nervousness rage regret remorse sad
    sadness scared shame stress stressed terrified unhappy upset worried worry
"""


def negative_emotions(emotions: Sequence[str], named: Sequence[str] = ()) -> tuple[str, ...]:
    """Those of `emotions` that are `named`; with none named, those whose names are known to be negative."""
    wanted = {name.casefold() for name in listed(named)}
    for name in sorted(wanted - {emotion.casefold() for emotion in emotions}):
        log.warning('"%s" is to count as negative, but the emotions are: %s.', name, ", ".join(emotions))
    wanted = wanted or set(_NAMES.split())
    return tuple(emotion for emotion in emotions if emotion.casefold() in wanted)
