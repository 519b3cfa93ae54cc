"""Downloading RECCON's DailyDialog part (Poria et al., 2021; CC BY-NC-SA 4.0)."""

from pathlib import Path

from emocause.data.corpora.download import Pinned, download, on_github

_HOME = on_github("declare-lab/RECCON", "579ea8a726f6705f7a3a02f7535b8f5595ec35aa", "data/original_annotation")
FILES = {
    "dailydialog_train.json": Pinned(_HOME, "b05bdc8363a57ecb6f8e7ab5f9e0eba227f0fe24cb9eb70d9e78f96e4a45457a"),
    "dailydialog_valid.json": Pinned(_HOME, "e2fdbec102c2463ee86ccc2088d50fdcfe2eba5c6129bf6071476908bf453b1e"),
    "dailydialog_test.json": Pinned(_HOME, "0356f0bd2eb8097ff983ff23d9cab5dced525406f3e633d4b24f925f4507c800"),
}


def fetch_reccon(folder: Path, mirror: str | None = None) -> list[Path]:
    """Its train, valid and test files, as they are published."""
    return [download(name, pinned, folder / name, mirror) for name, pinned in FILES.items()]
