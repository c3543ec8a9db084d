"""Reads a text file, gzipped or not and in any usual encoding, in blocks of whole lines."""

import codecs
import gzip
import locale
import math
import re
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path

from gazestream.core.errors import InputError

BLOCK_BYTES = 1 << 22
HEAD_BYTES = 1 << 18
MAX_LINE_BYTES = 1 << 20
MAX_TEXT_BYTES = 16 << 30

# Windows saves "ANSI" text in the code page of its language. Elsewhere, Western Europe's is assumed.
_OWN_ENCODING = locale.getpreferredencoding(do_setlocale=False).lower()
_CODE_PAGE = _OWN_ENCODING if _OWN_ENCODING.startswith(("cp125", "cp9", "cp874")) else "cp1252"
_ENCODINGS = ["utf_8", "utf_16", _CODE_PAGE, "latin_1"]

_LOOKALIKES = str.maketrans("\u00a0\u202f", "  ", "\u200b\ufeff") | {
    0xFF10 + n: ord("0") + n for n in range(10)
}
# Western words never have five such signs in a row. Cyrillic, Greek, Hebrew, Arabic and East Asian words do,
# when they are read as Windows-1252. Of Japanese kana, every other sign is one of two.
_GARBLED = re.compile(
    "[\x80-\x9f\xa1-\xff\u0152-\u0192\u02c6\u02dc\u2020\u2021\u2030]{5}|(?:[\u0192\u201a].){3}"
)


def looks_garbled(text: str) -> bool:
    """Whether this seems to be another alphabet's "ANSI" text, read as Western."""
    return not text.isascii() and bool(_GARBLED.search(text))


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


def encoding_of(data: bytes) -> str:
    """UTF-8, UTF-16 or Windows' code page: the first that fits all the bytes.

    The library's weighing of languages is turned off, as it goes wrong on a few accents among numbers.
    """
    from charset_normalizer import from_bytes

    match = from_bytes(
        data, steps=1, chunk_size=1, threshold=math.inf, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    assert match is not None, "any bytes are Latin-1"
    return match.encoding


def _as_utf8(path: Path, first_bytes: int) -> Iterator[bytes]:
    """The file in pieces. The first piece that is not ASCII tells the encoding."""
    encoding, decoder = None, None
    with _opened(path) as file:
        piece = file.read(first_bytes) + file.readline(MAX_LINE_BYTES)
        while piece:
            if encoding is None and not piece.isascii():
                # In UTF-16, the byte that ended the line may be half a character.
                encoding = encoding_of(piece.removesuffix(b"\n") if len(piece) % 2 else piece)
                decoder = None if encoding == "utf_8" else codecs.getincrementaldecoder(encoding)("replace")
            yield decoder.decode(piece).encode() if decoder else piece.removeprefix(codecs.BOM_UTF8)
            if file.tell() > MAX_TEXT_BYTES:
                raise InputError(f"{path} holds over {MAX_TEXT_BYTES >> 30} GB of text; split it")
            piece = file.read(BLOCK_BYTES) + file.readline(MAX_LINE_BYTES)


def head(path: Path, size: int = HEAD_BYTES) -> bytes:
    """The file's first lines, of at least `size` bytes, in UTF-8. They tell what kind of file it is."""
    return next(_as_utf8(path, size), b"")


def read_text(path: Path, limit_bytes: int) -> str:
    """The whole of a file that should be small."""
    text = bytearray()
    for piece in _as_utf8(path, BLOCK_BYTES):
        text += piece
        if len(text) > limit_bytes:
            raise InputError(f"{path} is larger than the limit of {limit_bytes >> 20} MB")
    return text.decode(errors="replace")


def blocks(path: Path) -> Iterator[bytes]:
    """The file in UTF-8. Each block ends in a line feed, except the last of a file that does not."""
    rest, line_end = b"", b""
    for piece in _as_utf8(path, HEAD_BYTES):
        line_end = line_end or (b"\r" if b"\r" in piece and b"\n" not in piece else b"\n")
        cut = piece.rfind(line_end) + 1
        if cut:
            block = rest + piece[:cut]
            yield block if line_end == b"\n" else block.replace(line_end, b"\n")
        rest = piece[cut:] if cut else rest + piece
        if len(rest) > MAX_LINE_BYTES:
            raise InputError(f"{path} has a line of over {MAX_LINE_BYTES >> 20} MB; is it a text file?")
    if rest:
        yield rest
