"""Text to token ids and back: from tokenizer.json where that says it all, which spares importing transformers."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import tokenizers

from emocause.extract.pretrained.checkpoints import Checkpoint
from emocause.runtime.errors import InputError

_FULLY_DESCRIBED = ("bert", "roberta")  # for other models, transformers adds rules of its own
type Spelling = Callable[[list[int]], str]


@dataclass(frozen=True)
class Tokenized:
    ids: list[int]
    special: list[int]  # 1 for each token that the model adds around a text
    offsets: list[tuple[int, int]]  # each token's characters; empty if they were not asked for


class Tokenizer(Protocol):
    vocabulary_size: int

    def __call__(self, texts: Sequence[str], offsets: bool = False) -> list[Tokenized]: ...


class _FromFile:
    def __init__(self, tokenizer: tokenizers.Tokenizer) -> None:
        tokenizer.no_padding()
        tokenizer.no_truncation()
        self._tokenizer, self.vocabulary_size = tokenizer, tokenizer.get_vocab_size()

    def __call__(self, texts: Sequence[str], offsets: bool = False) -> list[Tokenized]:
        encoded = self._tokenizer.encode_batch(texts)
        return [Tokenized(text.ids, text.special_tokens_mask, text.offsets if offsets else []) for text in encoded]


class _FromLibrary:
    def __init__(self, checkpoint: Checkpoint) -> None:
        from emocause.extract.pretrained.library import load_tokenizer

        self._name, self._tokenizer = checkpoint.name, load_tokenizer(checkpoint)
        self._in_use = threading.Lock()  # its settings are shared state
        self.vocabulary_size = len(self._tokenizer)

    def __call__(self, texts: Sequence[str], offsets: bool = False) -> list[Tokenized]:
        if offsets and not getattr(self._tokenizer, "is_fast", False):
            raise InputError(
                f"The tokenizer of {self._name} does not say which words its tokens come from, so it cannot read "
                "utterances in context. Add --preset lastresort to encode each alone, or choose another --encoder."
            )
        with self._in_use:
            found = self._tokenizer(list(texts), return_offsets_mapping=offsets, return_special_tokens_mask=True)
        places = found["offset_mapping"] if offsets else [[] for _ in texts]
        return list(map(Tokenized, found["input_ids"], found["special_tokens_mask"], places))


def open_tokenizer(checkpoint: Checkpoint) -> Tokenizer:
    tokenizer = _from_file(checkpoint) if checkpoint.settings().get("model_type") in _FULLY_DESCRIBED else None
    return _FromFile(tokenizer) if tokenizer and not _is_overruled(tokenizer, checkpoint) else _FromLibrary(checkpoint)


def open_spelling(checkpoint: Checkpoint) -> Spelling:
    if tokenizer := _from_file(checkpoint):
        return tokenizer.decode
    from emocause.extract.pretrained.library import load_tokenizer

    return load_tokenizer(checkpoint).backend_tokenizer.decode


def _from_file(checkpoint: Checkpoint) -> tokenizers.Tokenizer | None:
    try:
        return tokenizers.Tokenizer.from_file(str(checkpoint.folder / "tokenizer.json"))
    except Exception:  # it raises nothing narrower, and transformers will say what is wrong
        return None


def _is_overruled(tokenizer: tokenizers.Tokenizer, checkpoint: Checkpoint) -> bool:
    """tokenizer_config.json wins where the two files disagree."""
    settings = checkpoint.settings("tokenizer_config.json") if checkpoint.has("tokenizer_config.json") else {}
    own = {
        "do_lower_case": getattr(tokenizer.normalizer, "lowercase", False),
        "strip_accents": getattr(tokenizer.normalizer, "strip_accents", None),
        "add_prefix_space": getattr(tokenizer.pre_tokenizer, "add_prefix_space", False),
    }
    return any(settings.get(name, value) != value for name, value in own.items())
