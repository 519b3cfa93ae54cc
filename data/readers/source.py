"""A corpus file's text, and the values that every format spells alike: ids, dialogue, times, spans."""

import json
import re
import string
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ftfy

from emocause.data.corpus import Conversation, Utterance, split_in_name
from emocause.runtime.errors import InputError

MAX_FILE_BYTES = 512 * 2**20  # ECF is 4 MiB
MAX_UTTERANCE_CHARACTERS = 20_000  # ECF's longest has about 400
PAUSE = 10.0  # seconds of silence that end a conversation
_REPAIRS = ftfy.TextFixerConfig(
    unescape_html=False, fix_latin_ligatures=False, fix_character_width=False, uncurl_quotes=False
)
_EDGES = string.punctuation + string.whitespace


@dataclass(frozen=True)
class Source:
    """A corpus file and how to read it. `split` overrides what the file says."""

    path: Path
    split: str | None = None
    encoding: str = "utf-8"
    pause: float = PAUSE

    @property
    def default_split(self) -> str:
        return self.split or split_in_name(self.path.stem) or "train"

    def error(self, place: str, problem: str) -> InputError:
        return InputError(f"{self.path}{', ' if place else ''}{place}: {problem}")

    def text(self) -> str:
        if not self.path.is_file():
            raise self.error("", "there is no such file. Check the path.")
        if self.path.stat().st_size > MAX_FILE_BYTES:
            raise self.error("", f"it is over the limit of {MAX_FILE_BYTES // 2**20} MiB. Split it up.")
        advice = "Save it as UTF-8, or set --encoding (for example cp1252 or utf-16)."
        try:
            text = self.path.read_text(self.encoding).removeprefix("\ufeff")
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise self.error(f"line {line}", f"this is not {self.encoding} text. {advice}") from None
        except (LookupError, UnicodeError) as error:
            raise self.error("", f"{error}. {advice}") from None
        if "\0" in text:
            raise self.error("", f"it holds NUL bytes, so it is not {self.encoding} text. {advice}")
        return text

    def json(self, text: str, line: int = 1) -> Any:
        try:
            return json.loads(text)
        except json.JSONDecodeError as error:
            place = f"line {line + error.lineno - 1}, column {error.colno}"
            raise self.error(place, f"this is not valid JSON ({error.msg}). Mend it there.") from None
        except (RecursionError, ValueError):
            raise self.error("", "its JSON is nested too deeply, or has a number too long, for a corpus.") from None

    def at_pauses(self, split: str, utterances: Sequence[Utterance]) -> list[Conversation]:
        """A recording with no conversation ids, as conversations named after the file."""
        groups: list[list[Utterance]] = []
        last_end: float | None = None
        for utterance in utterances:
            start = utterance.media.start
            if not groups or (start is not None and last_end is not None and start - last_end > self.pause):
                groups.append([])
            groups[-1].append(utterance)
            if utterance.media.end is not None:  # speakers may overlap, and a new file starts a new clock
                same_file = len(groups[-1]) > 1 and groups[-1][-2].media.file == utterance.media.file
                last_end = max(last_end or 0, utterance.media.end) if same_file else utterance.media.end
        stem = clean(self.path.stem)
        names = [stem] if len(groups) == 1 else [f"{stem}-{n + 1}" for n in range(len(groups))]
        return [Conversation(split, name, tuple(group)) for name, group in zip(names, groups)]


def clean(value: object) -> str:
    """A cell as text: repaired, with single spaces. Raises ValueError, as all the parsers below do."""
    if isinstance(value, dict | list):
        raise ValueError(f"expected text, found a JSON {'list' if isinstance(value, list) else 'object'}.")
    text = "" if value is None else str(value)
    if len(text) > MAX_UTTERANCE_CHARACTERS:
        raise ValueError(
            f"{len(text):,} characters are over the limit of {MAX_UTTERANCE_CHARACTERS:,}. "
            "Split the utterance, or close its quotation mark."
        )
    if not (text.isascii() and text.isprintable()):
        text = ftfy.fix_text(text, _REPAIRS)
    return " ".join(text.split())


def identifier(value: object) -> str:
    """Spreadsheets and pandas write the id 3 as 3.0."""
    return re.sub(r"^(\d+)\.0$", r"\1", clean(value))


def label(value: object) -> str | None:
    return clean(value).lower() or None


def seconds(value: object) -> float | None:
    """12.5, 12,5, 0:15:52,368 or 15:52.368."""
    text = clean(value)
    if not text:
        return None
    if not re.fullmatch(r"(\d{1,9}:){0,2}(\d{1,9}([.,]\d*)?|[.,]\d+)([eE][-+]?\d\d?)?", text):
        raise ValueError(f'"{text}" is not a time. Write seconds (12.5) or hours:minutes:seconds (0:00:12.5).')
    parts = reversed(text.replace(",", ".").split(":"))
    return round(sum(float(part) * 60**power for power, part in enumerate(parts)), 6)


def find_span(words: str, text: str, attached_punctuation: bool = False) -> tuple[int, int]:
    """Where `words` first stand in `text`, by the official rule; (0, 0) if they do not.

    That rule assumes that punctuation is set apart. `attached_punctuation` lets `lunch` match `lunch.`.
    """
    wanted, present = words.strip(_EDGES).split(), text.split()
    if attached_punctuation:
        wanted, present = ([word.strip(_EDGES + "“”‘’…") for word in some] for some in (wanted, present))
    for start in range(len(present) - len(wanted) + 1):
        if present[start : start + len(wanted)] == wanted:
            return start, start + len(wanted)
    return 0, 0
