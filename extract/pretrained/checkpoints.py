"""Pretrained checkpoints, by hub id or folder, pinned to one revision."""

import itertools
import json
import os
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from emocause.runtime.errors import InputError
from emocause.runtime.files import digest, file_digest

_SETTINGS = ["*.json", "*.txt", "*.model", "*.jinja"]
_WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")  # the second only where the first is lacking


@dataclass(frozen=True)
class Checkpoint:
    name: str  # the hub id, or the folder's absolute path
    folder: Path
    revision: str

    def settings(self, file: str = "config.json") -> dict[str, Any]:
        try:
            return json.loads((self.folder / file).read_bytes())
        except (FileNotFoundError, ValueError):
            raise InputError(f"{self.name} has no valid {file}, so it is no Hugging Face or timm model.") from None


def fetch(name: str, revision: str = "", weights: bool = True) -> Checkpoint:
    """Find or download a checkpoint. Offline, the cached copy serves."""
    if os.path.isdir(name):
        folder = Path(os.path.abspath(name))
        files = sorted(f for pattern in (*_SETTINGS, "*.safetensors", "*.bin") for f in folder.glob(pattern))
        found = digest([(file.name, file_digest(file)) for file in files])
        if revision and found != revision:
            raise InputError(
                f"{folder} has changed since features were made with it. "
                "Restore it, or extract again with --encoder and --overwrite."
            )
        return Checkpoint(str(folder), folder, found)
    if name.startswith((".", "/", "~")) or name.count("/") > 1:
        raise InputError(f"{name}: there is no such model folder. Give its present path, or a hub id.")
    folder = _download(name, revision or None, weights)
    return Checkpoint(name, folder, folder.name)


def _download(name: str, revision: str | None, with_weights: bool) -> Path:
    from huggingface_hub import snapshot_download

    try:
        # A pinned revision that is in the cache needs no network, which a compute node would wait for in vain.
        for offline, weights in itertools.product((True, False) if revision else (False,), _WEIGHTS):
            patterns = [*_SETTINGS, weights] if with_weights else _SETTINGS
            options: dict[str, Any] = {
                "allow_patterns": patterns,
                "ignore_patterns": "*/*",
                "local_files_only": offline,
            }
            with suppress(FileNotFoundError) if offline else nullcontext():
                folder = Path(snapshot_download(name, revision=revision, **options))
                if not with_weights or any(folder.glob(weights)):
                    return folder
    except Exception as error:  # the hub's client raises its own, its HTTP library's and the system's errors
        raise InputError(
            f'Could not get the model "{name}" ({type(error).__name__}). Check the name, or give a folder. '
            "For a machine with no internet, first run extract-features --prepare on one that shares HF_HOME."
        ) from None
    raise InputError(f'"{name}" has no PyTorch or safetensors weights. Choose another model.')
