"""Names each input, and finds its folder of results again in a later run."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

import msgspec

from gazestream.recordings.files import stem

_FINGERPRINT_BYTES = 2**20


class InputFile(NamedTuple):
    """A file to analyse.

    `label` is its name in the `file` column, and `name` stands in for its participant. Its two ids tell it
    from other files without putting the user's folder names into results that get shared.
    """

    path: Path
    label: str
    name: str
    file_id: str
    content_id: str | None


def describe(paths: Sequence[Path]) -> list[InputFile]:
    """Files that share a name are told apart by their folders or, failing that, by their suffixes."""
    namesakes: dict[str, list[Path]] = {}
    for path in paths:
        namesakes.setdefault(stem(path), []).append(_absolute(path))
    labels: dict[Path, Path] = {}
    for group in namesakes.values():
        try:
            top = Path(os.path.commonpath([path.parent for path in group]))
            labels |= {path: path.relative_to(top) for path in group}
        except ValueError:  # They are on different drives.
            labels |= {path: path for path in group}
    names = {path: (label.parent / stem(label)).as_posix() for path, label in labels.items()}
    uses = Counter(names.values())
    files = []
    for path in paths:
        label, name = labels[_absolute(path)].as_posix(), names[_absolute(path)]
        ids = digest(bytes(path.resolve())), _fingerprint(path)
        files.append(InputFile(path, label, name if uses[name] == 1 else label, *ids))
    return files


def folders_for(files: Sequence[InputFile], out: Path) -> list[Path]:
    """A folder for each input. Inputs that share a name, in this run or an earlier one, are numbered.

    A file has its earlier folder again if it is where it was or, having moved, holds what it held.
    """
    earlier = {folder.name: ids for folder in sorted(out.glob("*")) if (ids := _ids_in(folder))}
    folders: dict[InputFile, str] = {}
    for wanted_ids in [file.file_id for file in files], [file.content_id for file in files]:
        for file, wanted in zip(files, wanted_ids, strict=True):
            for name, found in earlier.items():
                is_free = wanted in found and file not in folders and name not in folders.values()
                if is_free and re.fullmatch(rf"{re.escape(_base(file))}(-\d+)?", name):
                    folders[file] = name
    taken = {name.casefold() for name in earlier}
    for file in files:
        if file not in folders:
            names = (f"{_base(file)}-{number}" if number > 1 else _base(file) for number in count(1))
            folders[file] = next(name for name in names if name.casefold() not in taken)
            taken.add(folders[file].casefold())
    return [out / folders[file] for file in files]


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _absolute(path: Path) -> Path:
    return path.parent.resolve() / path.name


def _base(file: InputFile) -> str:
    return stem(file.path).strip(". ") or "recording"


def _fingerprint(path: Path) -> str | None:
    """Of the size and both ends, which is as telling for a recording as all of it."""
    if not path.is_file():
        return None
    try:
        with path.open("rb") as file:
            start, size = file.read(_FINGERPRINT_BYTES), file.seek(0, os.SEEK_END)
            file.seek(max(size - _FINGERPRINT_BYTES, 0))
            return digest(b"%d %b%b" % (size, start, file.read()))
    except OSError:  # The reader will say why.
        return None


def _ids_in(folder: Path) -> set[str]:
    """The ids of the file whose results a folder holds. Empty if it holds none."""
    try:
        summary = msgspec.json.decode((folder / "summary.json").read_bytes(), type=dict)
    except (FileNotFoundError, NotADirectoryError):
        return set()
    except (OSError, msgspec.DecodeError):
        return {"unknown"}
    return {str(summary.get(name, "unknown")) for name in ("file_id", "content_id")}
