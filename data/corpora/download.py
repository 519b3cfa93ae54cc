"""Fetching a published file, pinned by commit and by hash."""

import hashlib
import logging
from dataclasses import dataclass
from pathlib import Path

import requests

from emocause.runtime.errors import InputError
from emocause.runtime.files import write_file

log = logging.getLogger("emocause")


@dataclass(frozen=True)
class Pinned:
    home: str  # the URL of its folder
    sha256: str


def on_github(repository: str, commit: str, folder: str) -> str:
    return f"https://raw.githubusercontent.com/{repository}/{commit}/{folder}"


def is_url(place: str) -> bool:
    return place.startswith(("http://", "https://"))


def download(name: str, pinned: Pinned, target: Path, mirror: str | None = None) -> Path:
    """Put a verified copy at `target`. `mirror` is a URL or folder that holds the file."""
    if not download_if_there(name, pinned, target, mirror):
        raise InputError(f"{mirror or pinned.home} has no {name}. Set --from to a copy that does.")
    return target


def download_if_there(name: str, pinned: Pinned, target: Path, mirror: str | None = None) -> bool:
    if target.is_file() and hashlib.sha256(target.read_bytes()).hexdigest() == pinned.sha256:
        return True
    if mirror and not is_url(mirror) and not Path(mirror).is_dir():
        raise InputError(f"--from {mirror}: this is neither a folder nor an http(s) URL.")
    origin = f"{(mirror or pinned.home).rstrip('/')}/{name}"
    content = _content(origin)
    if content is None:
        return False
    if (found := hashlib.sha256(content).hexdigest()) != pinned.sha256:
        raise InputError(f"{origin} has SHA-256 {found}, not {pinned.sha256}. Fetch it from another copy (--from).")
    write_file(target, content)
    log.info("Fetched %s", name)
    return True


def _content(origin: str) -> bytes | None:
    if not is_url(origin):
        return Path(origin).read_bytes() if Path(origin).is_file() else None
    try:
        response = requests.get(origin, timeout=60)
        if response.status_code == 404:
            return None
        response.raise_for_status()
    except requests.RequestException as error:
        raise InputError(
            f"Could not download {origin} ({type(error).__name__}). "
            "Check the network, or give --from a folder that holds the files."
        ) from None
    return response.content
