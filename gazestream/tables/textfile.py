"""Reads a text file, gzipped or not, in blocks of whole lines, so that it is never all in memory."""

import gzip
import unicodedata
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path

from gazestream.core.errors import InputError

BLOCK_BYTES = 1 << 22
HEAD_BYTES = 1 << 18
MAX_LINE_BYTES = 1 << 20
MAX_TEXT_BYTES = 16 << 30

_LOOKALIKES = str.maketrans("\u00a0\u202f", "  ", "\u200b\ufeff") | {
    0xFF10 + n: ord("0") + n for n in range(10)
}


def plain(name: str) -> str:
    """One spelling for names that look alike, so that they match from one file to another."""
    return (name if name.isascii() else unicodedata.normalize("NFC", name).translate(_LOOKALIKES)).strip()


@contextmanager
def _opened(path: Path) -> Iterator[BufferedIOBase]:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            yield file
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is not a whole gzip file ({error}); copy or compress it again") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def head(path: Path, size: int = HEAD_BYTES) -> bytes:
    """The file's first bytes, which tell what kind of file it is."""
    with _opened(path) as file:
        return file.read(size).removeprefix(BOM_UTF8)


def read_text(path: Path, limit_bytes: int) -> str:
    """The whole of a file that should be small."""
    data = head(path, limit_bytes + 4)
    if len(data) > limit_bytes:
        raise InputError(f"{path} is larger than the limit of {limit_bytes >> 20} MB")
    return data.decode(errors="replace")


def blocks(path: Path) -> Iterator[bytes]:
    """Each block ends in a line feed, except the last of a file that does not."""
    with _opened(path) as file:
        start = file.read(HEAD_BYTES)
        line_end = b"\r" if b"\r" in start and b"\n" not in start else b"\n"
        rest, more = b"", start.removeprefix(BOM_UTF8)
        while more:
            cut = more.rfind(line_end) + 1
            if cut:
                block = b"".join((rest, memoryview(more)[:cut]))
                yield block if line_end == b"\n" else block.replace(line_end, b"\n")
            rest = more[cut:] if cut else rest + more
            if len(rest) > MAX_LINE_BYTES:
                raise InputError(f"{path} has a line of over {MAX_LINE_BYTES >> 20} MB; is it a text file?")
            if file.tell() > MAX_TEXT_BYTES:
                raise InputError(f"{path} holds over {MAX_TEXT_BYTES >> 30} GB of text; split it")
            more = file.read(BLOCK_BYTES)
        if rest:
            yield rest
