"""Pretrained checkpoints, by hub id or folder, pinned to one revision."""

import json
import os
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from emocause.runtime.errors import InputError
from emocause.runtime.files import digest, file_digest

SETTINGS_FILES = ("*.json", "*.txt", "*.model", "*.jinja")
# Named in full, since some models offer variants such as model.fp32-*.safetensors, at twice the size.
_SAFETENSORS = ("model.safetensors", "model-*.safetensors", "model.safetensors-*.safetensors")
_PYTORCH = ("pytorch_model.bin", "pytorch_model-*.bin")
_LONGEST_WAIT = 24 * 3600  # seconds


@dataclass(frozen=True)
class Checkpoint:
    name: str  # the hub id, or the folder's absolute path
    folder: Path
    revision: str

    def has(self, file: str) -> bool:
        return (self.folder / file).is_file()

    def settings(self, file: str = "config.json") -> dict[str, Any]:
        try:
            return json.loads((self.folder / file).read_bytes())
        except FileNotFoundError, ValueError:
            raise InputError(f"{self.name} has no valid {file}, so it is no Hugging Face or timm model.") from None

    def processor_settings(self) -> dict[str, Any]:
        """How sound or pictures are prepared; empty for a text model. transformers 5 nests them in another file."""
        nested = self.settings("processor_config.json") if self.has("processor_config.json") else {}
        for part in ("feature_extractor", "audio_processor", "image_processor"):
            if part in nested:
                return nested[part]
        return self.settings("preprocessor_config.json") if self.has("preprocessor_config.json") else {}

    def weight_files(self) -> list[Path]:
        return _matching(self.folder, _SAFETENSORS) or _matching(self.folder, _PYTORCH)

    def has_all_weights(self) -> bool:
        """A download that was cut off may have left some shards of several."""
        files = self.weight_files()
        shards = re.search(r"-of-(\d+)\.", files[0].name) if files else None
        return len(files) >= (int(shards[1]) if shards else 1)


def fetch(name: str, revision: str = "", weights: bool = True) -> Checkpoint:
    """Find or download a checkpoint. Offline, the cached copy serves."""
    if os.path.isdir(name):
        return _in_folder(Path(os.path.abspath(name)), revision)
    if name.startswith((".", "/", "~")) or name.count("/") > 1:
        raise InputError(f"{name}: there is no such model folder. Give its present path, or a hub id.")
    folder = _in_cache(name, revision, weights) or _from_hub(name, revision, weights)
    if folder is None:
        raise InputError(f'"{name}" has no PyTorch or safetensors weights. Choose another model.')
    return Checkpoint(name, folder, folder.name)


def _matching(folder: Path, patterns: tuple[str, ...]) -> list[Path]:
    return sorted(file for pattern in patterns for file in folder.glob(pattern))


def _in_folder(folder: Path, revision: str) -> Checkpoint:
    files = _matching(folder, (*SETTINGS_FILES, "*.safetensors", "*.bin"))
    found = digest([(file.name, _digest_at(file, file.stat().st_size, file.stat().st_ctime_ns)) for file in files])
    if revision and found != revision:
        raise InputError(
            f"{folder} has changed since features were made with it. "
            "Restore it, or extract again with --encoder and --overwrite."
        )
    return Checkpoint(str(folder), folder, found)


@cache
def _digest_at(file: Path, size: int, changed: int) -> str:
    """A run asks for one folder several times, and its weights take seconds to hash."""
    return file_digest(file)


def _in_cache(name: str, revision: str, with_weights: bool) -> Path | None:
    """A pinned revision needs no network, which a compute node would wait for in vain."""
    from huggingface_hub import try_to_load_from_cache

    config = try_to_load_from_cache(name, "config.json", revision=revision) if revision else None
    if not isinstance(config, str):
        return None
    checkpoint = Checkpoint(name, Path(config).parent, revision)
    return checkpoint.folder if not with_weights or checkpoint.has_all_weights() else None


def bound_hub_timeout() -> None:
    """A site with a mirror may set HF_HUB_ETAG_TIMEOUT to years. Past 24 days, the hub's HTTP library overflows."""
    from huggingface_hub import constants

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT)


def _from_hub(name: str, revision: str, with_weights: bool) -> Path | None:
    from huggingface_hub import snapshot_download

    bound_hub_timeout()
    for weights in (_SAFETENSORS, _PYTORCH) if with_weights else ((),):
        wanted = [*SETTINGS_FILES, *weights]
        try:
            place = snapshot_download(name, revision=revision or None, allow_patterns=wanted, ignore_patterns="*/*")
        except Exception as error:  # the hub's client raises its own, its HTTP library's and the system's errors
            raise InputError(f'Could not get the model "{name}"{_advice(name, error)}') from None
        if not with_weights or _matching(Path(place), weights):
            return Path(place)
    return None


def _advice(name: str, error: Exception) -> str:
    from huggingface_hub.errors import GatedRepoError

    if isinstance(error, GatedRepoError) or isinstance(error.__cause__, GatedRepoError):
        return f": it is gated. Accept its terms at https://huggingface.co/{name}, and log in with `hf auth login`."
    return (
        f" ({type(error).__name__}). Check the name, or give a folder. "
        "For a machine with no internet, first run extract-features --prepare on one that shares HF_HOME."
    )
