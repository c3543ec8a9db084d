"""Reads the rows under a header, a block at a time."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

from gazestream.core.errors import InputError
from gazestream.tables.header import Header, Required, Top, cells
from gazestream.tables.table import LINE, Table
from gazestream.tables.textfile import BLOCK_BYTES, blocks

_TOTALS = re.compile(r"(grand )?(total|sum|mean|average)s?:?", re.I)
_QUOTED_CELL = re.compile(rb'"(?<![^\t\n]")[^"\n]*(?:""[^"\n]*)*"(?![^\t\r\n])')


def read_table(path: Path, required: Required) -> Table:
    """The table whose header has the required names, whatever their case, spaces and punctuation."""
    top = Top(Path(path))
    parts = list(read_parts(top, top.find(required)))
    if not sum(map(len, parts)):
        raise InputError(f"{path} has a header but no rows")
    return replace(parts[0], frame=pl.concat(part.frame for part in parts))


def read_parts(
    top: Top, header: Header, names: Iterable[str] | None = None, notes: list[str] | None = None
) -> Iterator[Table]:
    """The named columns in consecutive parts, less the rows that are empty in all of them.

    Given `notes`, the file is one that a program wrote as it ran: a cut-off last line is dropped and noted.
    """
    width = len(header.names)
    places = sorted(set(range(width) if names is None else map(header.place, names)))
    decimal_mark = top.decimal_mark(header)
    line, ending = header.line + 1, b""
    for block in _body(header):
        cut_off = not block.endswith(b"\n") and block.count(header.separator.encode()) < _separators(header)
        if cut_off and notes is not None:
            notes.append(f"line {line}, the last, is cut off and was skipped")
            break
        frame = _parse(block, header, places, line)
        line += frame.height
        ending = (ending + block[-BLOCK_BYTES // 64 :]).rstrip(b"\r\n\t,; ")[-BLOCK_BYTES // 64 :]
        yield Table(header, _without_empty_rows(frame), decimal_mark)
    _refuse_totals(header, ending)


def _separators(header: Header) -> int:
    return max((place for place, name in enumerate(header.names) if name), default=0)


def _body(header: Header) -> Iterator[bytes]:
    """The blocks below the header, joined where a quoted cell runs over from one to the next."""
    skip, held = header.line, b""
    for block in blocks(header.path):
        if skip:
            *above, block = block.split(b"\n", skip)
            skip -= len(above)
            if skip:
                continue
        block, held = held + block, b""
        if (
            header.separator != "\t"
            and b'"' in block
            and block.count(b'"') % 2
            and len(block) < 2 * BLOCK_BYTES
        ):
            held = block
        elif block:
            yield block
    if held:
        yield held


def _parse(block: bytes, header: Header, places: list[int], line: int) -> pl.DataFrame:
    """One column more than the header has is read, to catch rows that are too long."""
    beyond = len(header.names)
    text = header.separator.join(map(str, range(beyond + 1))).encode() + b"\n" + block

    def split(quote: str | None) -> pl.DataFrame:
        return pl.read_csv(
            text,
            columns=[*places, beyond],
            separator=header.separator,
            quote_char=quote,
            infer_schema=False,
            encoding="utf8-lossy",
            truncate_ragged_lines=True,
        )

    # Trackers write tab-separated files without quoting, so there a stray quotation mark is a character.
    lone = header.separator == "\t" and b'"' in block and b'"' in _QUOTED_CELL.sub(b"", block)
    try:
        frame = split(None if lone else '"').with_row_index(LINE, line)
    except pl.exceptions.PolarsError:
        rows = enumerate(block.split(b"\n"), line)
        quoted = [(row.count(b'"') % 2 == 0, number) for number, row in rows if b'"' in row]
        raise InputError(
            f"{header.path}, line {min(quoted, default=(True, line))[1]}: a quotation mark is out of place; "
            "put the whole cell in quotes and double the marks inside it"
        ) from None
    extra = frame[str(beyond)]
    if extra.null_count() < len(extra) and (long := extra.str.strip_chars() != "").any():
        raise InputError(
            f"{header.path}, line {frame[LINE][long.arg_true()[0]]} has more cells than the header; "
            f"put quotes around cells that hold {header.separator!r}"
        )
    return frame.drop(str(beyond))


def _without_empty_rows(frame: pl.DataFrame) -> pl.DataFrame:
    """Also without what is no data in any cell: a code fence, or dashes that stand for no unit."""
    empty = frame
    for name in frame.columns[1:]:
        empty = empty.filter(pl.col(name).str.strip_chars(" \t\r\u00a0`-").fill_null("") == "")
        if empty.is_empty():
            return frame
    return frame.join(empty.select(LINE), on=LINE, how="anti", maintain_order="left")


def _refuse_totals(header: Header, ending: bytes) -> None:
    """A spreadsheet's row of totals would pass for one more trial or participant."""
    *above, last = (
        next(filter(None, cells(row, header.separator)), "")
        for row in ending.decode(errors="replace").rsplit("\n", 2)[-2:]
    )
    if _TOTALS.fullmatch(last) and above != [last]:
        raise InputError(f"{header.path} ends with a row of totals ({last!r}); delete that row")
