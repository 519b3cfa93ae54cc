"""Commands that take either an index or corpus files."""

from pathlib import Path

from emocause.data.readers import ReadOptions
from emocause.data.storage.index import Index, is_index, read_index
from emocause.runtime.arguments import USUAL_ENCODING, Places, listed
from emocause.runtime.errors import InputError


def named_index(source: Places, reading: ReadOptions, media: Places = ()) -> Index | None:
    """None for corpus files. An index has been read already, so options for reading it would do nothing."""
    names = listed(source)
    if not any(is_index(Path(name)) for name in names):
        return None
    if len(names) > 1:
        raise InputError("An index must be named alone. Add the other files to it with extract-features.")
    given = [name for name, value in {**reading, "media": media}.items() if value and value != USUAL_ENCODING]
    if given:
        option = given[0].removesuffix("s")
        raise InputError(f"{names[0]} is an index, so --{option} has no use here. Give it to extract-features.")
    return read_index(Path(names[0]))
