"""Real speech with its known words: Asterisk's telephone prompts (CC BY-SA 3.0), as Debian packages them.

apt install asterisk-core-sounds-{en,es,fr,ru}-wav asterisk-core-sounds-{en,es,fr,ru}
"""

import gzip
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from emocause.data.corpus import Clip
from emocause.data.storage.preprocessing import SAMPLE_RATE
from emocause.extract.media.clips import ClipReader

SHARE = Path("/usr/share")
SECONDS = 120
NOISE_DB = -5  # beside the speech
_PLAIN_SENTENCE = re.compile(r"^([\w-]+): *((?:[^\s\d\[(<*#]+ +){4,39}[^\s\d\[(<*#]+) *$", re.MULTILINE)


def recordings() -> Iterator[tuple[str, np.ndarray, str]]:
    """The title, samples and text of one for each language that is installed, and of the English in white noise."""
    for script in sorted(SHARE.glob("doc/asterisk-core-sounds-*/core-sounds-*.txt.gz")):
        language = script.parent.name.rpartition("-")[2]
        samples, text = _in_a_row(script, SHARE / "asterisk/sounds" / language)
        yield language, samples, text
        if language == "en":
            noise = np.random.default_rng(0).standard_normal(len(samples), np.float32)
            yield "en, in noise", samples + noise * samples.std() * 10 ** (NOISE_DB / 20), text


def _in_a_row(script: Path, folder: Path) -> tuple[np.ndarray, str]:
    """Every other prompt, since neighbours are often nearly the same."""
    sounds: list[np.ndarray] = []
    texts = []
    for name, text in _PLAIN_SENTENCE.findall(gzip.decompress(script.read_bytes()).decode())[::2]:
        if (folder / f"{name}.wav").exists() and sum(map(len, sounds)) < SECONDS * SAMPLE_RATE:
            sounds.append(np.pad(np.asarray(ClipReader()(Clip(str(folder / f"{name}.wav")))), (0, SAMPLE_RATE // 4)))
            texts.append(text)
    return np.concatenate(sounds), " ".join(texts)
