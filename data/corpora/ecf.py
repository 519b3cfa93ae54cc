"""Downloading ECF (Wang, Ding, Xia, Li and Yu, 2023; GPL-3.0, research use only) and arranging it by split."""

import json
import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from emocause.data import official
from emocause.data.corpora.download import Pinned, download, download_if_there, on_github
from emocause.data.merge import merge
from emocause.data.readers import read_corpus
from emocause.runtime.errors import InputError
from emocause.runtime.files import write_file

log = logging.getLogger("emocause")

_MECPE = on_github("NUSTM/MECPE", "359c97c74416aecd6b9e62738db10a37b4aa0104", "data")
_ECAC = on_github("NUSTM/SemEval-2024_ECAC", "f6054366e358a9803fcd1ab92ae9921132816eb5", "data")
MELD_MAP = "all_data_pair_ECFvsMELD.txt"
SPANS = "Subtask_1_train.json"
OFFICIAL = ("Subtask_1_test.json", "Subtask_2_test.json")
FILES = {
    "train.txt": Pinned(_MECPE, "67b69faf38d67fb1a794aa44b564b371bdfcc338e7bead845668dbacab0cc1e1"),
    "dev.txt": Pinned(_MECPE, "59a4e7a8b765438cc2006e594b901abf9c26dc76c758a9ba7aa9ab14e0130c7e"),
    "test.txt": Pinned(_MECPE, "4ae44852e3136f8b973ea818c4fc0ef162d855421124c611e56dd2c9280b2677"),
    MELD_MAP: Pinned(_MECPE, "a25fca642936dabd2a8f8d4b20863dc3917e08f1ff6d639a436b7386c8c0fce2"),
    SPANS: Pinned(_ECAC, "6b227b7fada28a194e63d8a8df6555956551eeda5432b49f45453e5d0f6b14f0"),
    OFFICIAL[0]: Pinned(_ECAC, "3ef0461247483bfb173616177ead69cb9017032ae752d35c7cc246fb01394551"),
    OFFICIAL[1]: Pinned(_ECAC, "d96afa90a1badcd56adbf9793d5ca11747fd2362a5f207b674b7c1a421663417"),
}


def fetch_ecf(folder: Path, mirror: str | None = None, files: Mapping[str, Pinned] = FILES) -> list[str]:
    """Leave `Subtask_{1,2}_{split}.json` in `folder`, and return the splits.

    `mirror` is a URL or folder that holds the files side by side. It may lack the official test set.
    """
    downloads = folder / "downloads"
    missing = []
    for name, pinned in files.items():
        if not (mirror and name in OFFICIAL):
            download(name, pinned, downloads / name, mirror)
        elif not download_if_there(name, pinned, downloads / name, mirror):
            missing.append(name)

    spans = {str(item["conversation_ID"]): item for item in json.loads((downloads / SPANS).read_bytes())}
    clips = {c.id: c for c in read_corpus([downloads / MELD_MAP])}
    spelled = {c.id: c for c in read_corpus([downloads / SPANS])}
    for split in ("train", "dev", "test"):
        path = downloads / f"{split}.txt"
        merged = merge(
            replace(version, split=split)
            for conversation in read_corpus([path])
            for version in (
                spelled[conversation.id],
                conversation,
                replace(clips[conversation.id], pairs=None),
            )
        )
        items = ",\n".join(json.dumps(spans[c.id], ensure_ascii=False) for c in merged)
        _write_once(folder / f"Subtask_1_{split}.json", f"[\n{items}\n]\n".encode())
        _write_once(folder / f"Subtask_2_{split}.json", official.dumps(merged, subtask=2, gold=True).encode())
    if missing:
        log.warning('Leaving out the "official" split: %s lacks %s.', mirror, " and ".join(missing))
        return ["train", "dev", "test"]
    for name in OFFICIAL:
        _write_once(folder / name.replace("test", "official"), (downloads / name).read_bytes())
    return ["train", "dev", "test", "official"]


def _write_once(path: Path, content: bytes) -> None:
    if path.exists() and path.read_bytes() != content:
        raise InputError(f"{path} is not as fetch-ecf writes it, and would be lost. Move it, or name another folder.")
    write_file(path, content)
