"""Arrays by name, from the files in which researchers keep features. Nothing is unpickled."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import h5py
import numpy as np

from emocause.data.storage.guarded_file import GuardedFile
from emocause.runtime.errors import InputError, brief

_TABLES = (".txt", ".csv", ".tsv")
_FORMS = "an .npz or HDF5 file of named arrays, a folder of .npy files, a text table, or one .npy array"


@dataclass(frozen=True)
class NamedArray:
    name: str  # empty for one array that holds every row
    values: np.ndarray
    file: Path


def read_arrays(paths: Sequence[Path]) -> list[NamedArray]:
    """Among several files, a .npy file is named as it would be in a folder."""
    arrays = [array for path in paths for array in _read(path)]
    if len(paths) == 1:
        return arrays
    return [replace(a, name=a.file.stem) if not a.name and a.file.suffix == ".npy" else a for a in arrays]


def _read(path: Path) -> list[NamedArray]:
    if not path.exists():
        raise InputError(f"{path}: there is no such file or folder. Check the path.")
    if path.is_dir():
        files = [file for file in sorted(path.rglob("*.npy")) if not file.name.startswith(".")]
        found = [
            NamedArray(file.relative_to(path).with_suffix("").as_posix(), _arrays_in(file)[""], file) for file in files
        ]
    else:
        found = [NamedArray(name, values, path) for name, values in _arrays_in(path).items()]
    if not found:
        raise InputError(f"{path} holds no arrays. Give {_FORMS}.")
    for array in found:
        if array.values.dtype.kind not in "fiub":
            raise InputError(
                f'{array.file}: "{array.name or path.name}" does not hold numbers. Keep only features in it.'
            )
    return found


def _arrays_in(file: Path) -> dict[str, np.ndarray]:
    suffix = file.suffix.lower()
    try:
        if suffix == ".npy":
            return {"": np.load(file, allow_pickle=False)}
        if suffix == ".npz":
            with np.load(file, allow_pickle=False) as archive:
                return dict(archive)
        if suffix in (".h5", ".hdf5"):
            with GuardedFile(file) as source, h5py.File(source, "r") as opened:
                return dict(_datasets(opened))
        if suffix in _TABLES:
            return _table(file)
    except (ValueError, EOFError, KeyError, RuntimeError, OSError, zipfile.BadZipFile) as error:
        if getattr(error, "errno", None):
            raise
        if "pickle" in str(error):
            raise InputError(
                f"{file} holds pickled objects, which are never loaded. Save plain arrays of numbers."
            ) from None
        raise InputError(f"{file} cannot be read ({brief(error)}). Save it again.") from None
    raise InputError(f"{file} is no form of features that is read, and pickles never are. Save {_FORMS}.")


def _datasets(group: h5py.Group, prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    for name in group:
        if isinstance(group.get(name, getlink=True), h5py.HardLink):  # other links may lead to other files
            item = group[name]
            if isinstance(item, h5py.Group):
                yield from _datasets(item, f"{prefix}{name}/")
            else:
                yield prefix + name, np.asarray(item[()])


def _table(file: Path) -> dict[str, np.ndarray]:
    """A line is a name and its numbers, or numbers alone. A first line that is not is a header."""
    lines = [(number, line.strip()) for number, line in enumerate(file.read_text("utf-8-sig").splitlines(), 1)]
    rows = [(number, _cells(line)) for number, line in lines if line.strip(",;")]
    if rows and _is_header(rows[0][1]):
        rows = rows[1:]
    firsts = [cells[0] for _, cells in rows]
    are_numbered_clips = all(map(str.isdigit, firsts)) and len(set(firsts)) == len(firsts)
    has_names = are_numbered_clips or not all(map(_is_number, firsts))
    found: dict[str, np.ndarray] = {}
    for number, cells in rows:
        name, numbers = (cells[0], cells[1:]) if has_names else (str(number), cells)
        if wrong := [cell for cell in numbers if not _is_number(cell)]:
            raise InputError(f'{file}, line {number}: "{wrong[0]}" is not a number. Write a name, then only numbers.')
        if name in found:
            raise InputError(f'{file}, line {number}: "{name}" has a row already. Keep one.')
        if len(cells) != len(rows[0][1]):
            raise InputError(
                f"{file}, line {number}: it has {len(cells)} cells, and line {rows[0][0]} has {len(rows[0][1])}."
            )
        found[name] = np.array([float(cell or "nan") for cell in numbers])
    return found if has_names or not found else {"": np.stack(list(found.values()))}


def _is_header(cells: Sequence[str]) -> bool:
    """pandas numbers unnamed columns from 0, with or without a cell above the rows' names."""
    numbers = [str(number) for number in range(len(cells))]
    is_from_pandas = len(cells) > 2 and list(cells) in (numbers, ["", *numbers[:-1]])
    return is_from_pandas or not all(map(_is_number, cells[1:]))


def _cells(line: str) -> list[str]:
    """Where tabs or semicolons part the cells, a comma is a decimal one."""
    if "\t" in line or ";" in line:
        name, *numbers = (cell.strip('" ') for cell in re.split(r"[\t;]", line))
        return [
            name.replace(",", ".") if _is_number(name.replace(",", ".")) else name,
            *(n.replace(",", ".") for n in numbers),
        ]
    return [cell.strip('" ') for cell in line.split("," if "," in line else None)]


def _is_number(cell: str) -> bool:
    try:
        float(cell or "nan")
    except ValueError:
        return False
    return "_" not in cell
