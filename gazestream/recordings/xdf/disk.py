"""What recordings ask of the file system, the same on every system."""

import itertools
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from gazestream.core.errors import ServiceError

MIN_FREE_BYTES = 100 * 2**20
_MAX_NAME_BYTES = 60
_COPY_BYTES = 2**20


def check_folder(folder: Path) -> None:
    """Refuse a folder that could not take a session."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
            probe.write(b"probe")
        free = shutil.disk_usage(folder).free
    except OSError as error:
        problem = error.strerror
    else:
        if free >= MIN_FREE_BYTES:
            return
        problem = f"the disk is full, with {free >> 20} MB free and {MIN_FREE_BYTES >> 20} MB needed"
    raise ServiceError(
        f"cannot record to {folder}: {problem}; choose another with --record, or use --no-record"
    )


def safe_name(name: str) -> str:
    """Letters, digits and hyphens, few enough for any file system."""
    plain = re.sub(r"[^\w-]+", "_", name).strip("_")
    return plain.encode()[:_MAX_NAME_BYTES].decode(errors="ignore") or "unnamed"


def free_paths(folder: Path, stem: str) -> Iterator[Path]:
    """Paths for a new recording. None has the name of an earlier one, or of the results left from one."""
    for attempt in itertools.count(1):
        name = stem if attempt == 1 else f"{stem}_{attempt}"
        if not any(folder.glob(f"{name}.*")):
            yield folder / f"{name}.xdf"


def create(folder: Path, stem: str) -> tuple[Path, BinaryIO]:
    """A new, unbuffered file that the user can move or delete while it is open."""
    folder.mkdir(parents=True, exist_ok=True)
    for path in free_paths(folder, stem):
        with suppress(FileExistsError):
            return path, open(path, "xb+", buffering=0, opener=_open_movable)
    raise AssertionError


if sys.platform == "win32":
    import ctypes
    import msvcrt
    from ctypes import wintypes

    _READ_AND_WRITE, _SHARE_EVERYTHING, _CREATE_NEW, _NORMAL = 0xC0000000, 7, 1, 0x80

    def _open_movable(path: str, flags: int) -> int:
        """Python's own `open` would keep the file from being moved."""
        create_file = ctypes.WinDLL("kernel32", use_last_error=True).CreateFileW
        number, pointer = wintypes.DWORD, wintypes.LPVOID
        create_file.argtypes = wintypes.LPCWSTR, number, number, pointer, number, number, wintypes.HANDLE
        create_file.restype = ctypes.c_ssize_t
        handle = create_file(str(path), _READ_AND_WRITE, _SHARE_EVERYTHING, None, _CREATE_NEW, _NORMAL, None)
        if handle == -1:
            raise ctypes.WinError(ctypes.get_last_error())
        return msvcrt.open_osfhandle(handle, os.O_RDWR | os.O_NOINHERIT)

else:

    def _open_movable(path: str, flags: int) -> int:
        return os.open(path, flags, 0o666)


def is_at(file: BinaryIO, path: Path) -> bool:
    """Whether an open file can still be found under its name."""
    try:
        held, named = os.fstat(file.fileno()), path.stat()
    except OSError:
        return False
    return held.st_ino == named.st_ino and held.st_dev in (named.st_dev, 0)  # 0: the drive is not known.


def append(file: BinaryIO, data: bytes) -> None:
    """Add all of the data to an unbuffered file, or none."""
    size, rest = file.seek(0, os.SEEK_END), memoryview(data)
    try:
        while rest:
            rest = rest[file.write(rest) :]
    except OSError:
        file.truncate(size)
        raise


def copy(source: BinaryIO, start: int, stop: int, target: BinaryIO) -> None:
    """Add a stretch of one file to another."""
    source.seek(start)
    while start < stop and (data := source.read(min(stop - start, _COPY_BYTES))):
        append(target, data)
        start += len(data)


def sync(file: BinaryIO) -> None:
    """Make what was written survive a power cut. On macOS, `fsync` leaves it in the drive's cache."""
    if sys.platform == "darwin":
        import fcntl

        with suppress(OSError):  # Network drives cannot do this.
            fcntl.fcntl(file.fileno(), fcntl.F_FULLFSYNC)
            return
    os.fsync(file.fileno())
