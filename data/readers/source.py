"""A corpus file and how to read it: its text, its JSON, and messages about places in it."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import ftfy

from emocause.data.corpus import split_in_name
from emocause.data.readers import office
from emocause.runtime.arguments import USUAL_ENCODING
from emocause.runtime.errors import InputError, printable

MAX_FILE_BYTES = 512 * 2**20  # ECF is 4 MiB
MAX_UTTERANCE_CHARACTERS = 20_000  # ECF's longest has about 400
MAX_LISTED = 50  # faults in one message
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_REPAIRS = ftfy.TextFixerConfig(
    unescape_html=False, fix_latin_ligatures=False, fix_character_width=False, uncurl_quotes=False
)
_INVISIBLE = re.compile("[\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_JSON_START = re.compile(r'\s*(\{\s*"|\[\s*\{)')
_NOT_SPACE = re.compile(r"\S")


@dataclass(frozen=True)
class Source:
    """`split` overrides what the file says. `notes` gathers what a reader left out, to be told to the user."""

    path: Path
    split: str | None = None
    encoding: str = USUAL_ENCODING
    pause: float | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    emotions: Mapping[str, str] = field(default_factory=dict)
    folder_split: str | None = None  # that a sub-folder's name stands for
    notes: list[str] = field(default_factory=list)

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @property
    def name(self) -> str:
        return clean(self.path.stem)

    @property
    def labelled_split(self) -> str:
        """For labels and benchmarks. In the name of any other file, "test" is just a word."""
        return self.split or split_in_name(self.path.stem) or self.folder_split or "train"

    @property
    def unlabelled_split(self) -> str:
        return self.split or "train"

    def message(self, place: str, problem: str) -> str:
        return printable(f"{self.path}{', ' if place else ''}{place}: {problem}".replace("\t", " "))

    def error(self, place: str, problem: str) -> InputError:
        return InputError(self.message(place, problem))

    def text(self) -> str:
        return self._text

    @cached_property
    def lines(self) -> list[str]:
        """With their indentation, and without the marks that cannot be seen."""
        return [visible(line).rstrip() for line in self.text().split("\n")]

    @cached_property
    def sheets(self) -> dict[str, list[list[str]]]:
        with self._office_file():
            shown, hidden = office.sheets(self.path, MAX_FILE_BYTES)
        if hidden:
            self.notes.append(f"left out the hidden sheets: {', '.join(hidden)}")
        return shown

    @cached_property
    def documents(self) -> dict[int, Any]:
        """The JSON value that the file holds, or one for each of its lines, by line. Empty for other files."""
        if self.suffix not in JSON_SUFFIXES and not _JSON_START.match(self.text()):
            return {}
        text, decoder = self.text(), json.JSONDecoder()
        documents: dict[int, Any] = {}
        line, start, end = 1, 0, 0
        while following := _NOT_SPACE.search(text, end):
            line += text.count("\n", start, following.start())
            start = following.start()
            if line in documents:
                raise self.error(f"line {line}", "there is more after its JSON value. Put each on a line of its own.")
            with self._json_errors():
                documents[line], end = decoder.raw_decode(text, start)
        return documents

    @property
    def document(self) -> Any:
        """The file's JSON, if it is one value."""
        return next(iter(self.documents.values())) if len(self.documents) == 1 else None

    @cached_property
    def items(self) -> list[tuple[str, Any]]:
        """The members of its JSON list, or its JSON lines, each with its place."""
        if isinstance(self.document, list):
            return [(f"item {number}", item) for number, item in enumerate(self.document, 1)]
        return [(f"line {line}", item) for line, item in self.documents.items()]

    def json(self, text: str) -> Any:
        with self._json_errors():
            return json.loads(text)

    @cached_property
    def _text(self) -> str:
        if self.suffix == ".docx":
            with self._office_file():
                return office.document_text(self.path, MAX_FILE_BYTES)
        self._check_file()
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
        return ftfy.fixes.remove_terminal_escapes(text)

    def _check_file(self) -> None:
        if not self.path.is_file():
            raise self.error("", "there is no such file. Check the path.")
        if self.path.stat().st_size > MAX_FILE_BYTES:
            raise self.error("", f"it is over the limit of {MAX_FILE_BYTES // 2**20} MiB. Split it up.")

    @contextmanager
    def _office_file(self) -> Iterator[None]:
        self._check_file()
        try:
            yield
        except ValueError as error:
            raise self.error("", str(error)) from None

    @contextmanager
    def _json_errors(self) -> Iterator[None]:
        try:
            yield
        except json.JSONDecodeError as error:
            place = f"line {error.lineno}, column {error.colno}"
            raise self.error(place, f"this is not valid JSON ({error.msg}). Mend it there.") from None
        except RecursionError, ValueError:
            raise self.error("", "its JSON is nested too deeply, or has a number too long, for a corpus.") from None


class Faults:
    """Gathers the ValueErrors of a file's rows, so that one run shows them all."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._messages: list[str] = []

    def add(self, place: str, problem: str) -> None:
        self._messages.append(self._source.message(place, problem))

    @contextmanager
    def at(self, place: str) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            self.add(place, str(error))

    def check(self) -> None:
        refuse_all(self._messages)


def refuse_all(messages: list[str]) -> None:
    if len(messages) > MAX_LISTED:
        messages = [*messages[:MAX_LISTED], f"There are {len(messages) - MAX_LISTED:,} more."]
    if messages:
        raise InputError("\n".join(messages))


def visible(text: str) -> str:
    return text if text.isascii() else _INVISIBLE.sub("", text).replace("\xa0", " ").replace("\u202f", " ")


def clean(value: object) -> str:
    """A cell as text: repaired, with single spaces. Raises ValueError, as the parsers of all values do."""
    if value is None:
        return ""
    if isinstance(value, (dict, list)):
        raise ValueError(f"expected text, found a JSON {'list' if isinstance(value, list) else 'object'}.")
    text = str(value)
    if len(text) > MAX_UTTERANCE_CHARACTERS:
        raise ValueError(
            f"{len(text):,} characters are over the limit of {MAX_UTTERANCE_CHARACTERS:,}. "
            "Split the utterance, or close its quotation mark."
        )
    return repaired(text)


def repaired(text: str) -> str:
    """With single spaces, and with neither mojibake nor control characters."""
    if not (text.isascii() and text.isprintable()):
        text = _CONTROL.sub(" ", visible(ftfy.fix_text(text, _REPAIRS)))
    return " ".join(text.split())
